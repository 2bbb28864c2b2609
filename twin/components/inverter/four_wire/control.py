"""One step after the law's: balance the voltages, control the neutral, and limit each phase."""

from collections.abc import Sequence

from ....network.modes import PEAK_PER_RMS, space_vector, three_wire, to_modes, to_phases
from ....simd.compiling import Kernel, in_turn
from ....simd.rows import table_reader
from ....simd.values import (
    Real,
    Triple,
    clip,
    conjugate,
    kernel,
    larger,
    norm_squared,
    parts,
    phasor,
    rare_kernel,
    smaller,
    triple,
    where,
)
from ....solver.rotation import turned
from ..bridge import at_last_step, idle_legs
from ..controls.current_loop import DIRECT_FEED_FORWARD, CurrentLoopState, limited
from ..controls.law import ControlLaw
from ..controls.virtual_machine import VirtualMachineState
from ..state import InverterState
from .state import FourWireState, FourWireTables

BALANCING_GAIN = 3.0  # leaves a quarter of the virtual impedance in negative and zero sequence
_BALANCING_RATE = 10.0  # 1/s
_TRACKING_RATE = 150.0  # 1/s
_YIELDS_OVER = 0.1  # share of the limit, beyond it, at which balancing has stopped
_PEAK_MEMORY_S = 0.06


def shares_current(law: type[ControlLaw]) -> bool:
    """Say whether a law forms its voltage through the shared current loop."""
    return law.is_forming and issubclass(law.State, CurrentLoopState)


@kernel
def _largest(phases: Triple) -> Real:
    a, b, c = parts(phases)
    return larger(larger(a, b), c)


@kernel
def _balance(state: FourWireTables, unit: InverterState, own: FourWireState, v: Triple) -> None:
    """Drive a current through the virtual impedance, against the unbalance of the voltage.

    At the limit the EMFs fade, or they would pull the healthy phases down to a faulted one.
    """
    v_zero, tracking = parts(v)[2], state.step_s * _TRACKING_RATE
    missed = tracking * (space_vector(v) - own.positive - own.negative)
    negative = own.negative + missed
    zero = own.zero + phasor(2.0 * tracking * (v_zero - parts(own.zero)[0]), 0.0)
    over = _largest(own.peak) / (unit.limit_pu * PEAK_PER_RMS) - 1.0
    share = clip(1.0 - over * (1 / _YIELDS_OVER), 0.0, unit.is_gated)
    rate = state.step_s * _BALANCING_RATE
    negative_emf = own.negative_emf * (1.0 - rate) - rate * share * own.negative_gain * negative
    zero_emf = own.zero_emf * (1.0 - rate) - rate * share * BALANCING_GAIN * zero
    alpha, beta = parts(negative_emf)
    across = triple(alpha, beta, parts(zero_emf)[0] - v_zero)
    own.added = (own.added + own.virtual_gain * across) * (own.virtual_decay * unit.is_gated)

    turn = turned(state, phasor(1.0, 0.0), unit.speed)
    own.positive = (own.positive + missed) * turn
    own.negative, own.negative_emf = negative * conjugate(turn), negative_emf * conjugate(turn)
    own.zero, own.zero_emf = zero * turn, zero_emf * turn


@kernel
def _within_limit(state: FourWireTables, unit: InverterState, own: FourWireState) -> Triple:
    """Return what to add to the current that the law tracks, by mode.

    The law's circular limit would let a fault on one phase starve the others. So each phase is
    scaled by its own recent peak, which also keeps it near a sinusoid.
    """
    limit = unit.limit_pu * PEAK_PER_RMS
    wanted = to_phases(three_wire(own.law_current * unit.rotor) + own.added)
    faded = own.peak * (1.0 - state.step_s * (1 / _PEAK_MEMORY_S))
    own.peak = larger(larger(larger(wanted, -wanted), faded), limit)
    own.is_limited = where(_largest(own.peak) > limit, unit.is_gated, 0.0)
    tracked = limited(own.law_current, unit.limit_pu) * unit.rotor
    return (to_modes(wanted * limit / own.peak) - three_wire(tracked)) * unit.is_gated


@kernel
def _control(state: FourWireTables, unit: InverterState, own: FourWireState) -> None:
    v, i = at_last_step(state, unit)
    v_pu, i_pu = v * unit.per_volt, i * unit.per_amp
    _balance(state, unit, own, v_pu)
    change = _within_limit(state, unit, own)
    own.law_error = space_vector(change) * conjugate(unit.rotor)
    zero = DIRECT_FEED_FORWARD * parts(v_pu)[2] - unit.current_gain * parts(i_pu)[2]
    per_pu = unit.rated_v / unit.half_dc_v
    legs = unit.reference + to_phases(unit.current_gain * change + triple(0.0, 0.0, zero)) * per_pu
    # As in the law's loop, the current that the next step would give is limited too.
    idle = idle_legs(state, unit, v, unit.l_per_step_ohm * i)
    reach = unit.x_step * unit.limit_pu * PEAK_PER_RMS * per_pu
    unit.reference = clip(legs, idle - reach, idle + reach)


@kernel
def _hold_emf(own: FourWireState, machine: VirtualMachineState) -> None:
    """A sagging phase at its limit must not wind the EMF up, which would raise the others."""
    is_held = own.is_limited * (own.held_emf_pu * own.held_emf_pu - norm_squared(own.positive)) > 0
    own.held_emf_pu = where(is_held, own.held_emf_pu, machine.emf_pu)
    machine.emf_pu = smaller(machine.emf_pu, own.held_emf_pu)


@kernel
def _leave_emf(own: FourWireState, law: CurrentLoopState) -> None:
    pass


def _exchange_with(number: int, law: type[ControlLaw]) -> Kernel:
    rows = table_reader(law.State)
    mind_emf: Kernel = _hold_emf if issubclass(law.State, VirtualMachineState) else _leave_emf

    def exchange(state: FourWireTables, unit: InverterState, own: FourWireState) -> None:
        if own.law == number:
            loop = rows(state)[own.law_row]
            own.law_current = loop.i_wanted
            loop.integral += unit.integral_share * unit.current_gain * own.law_error
            mind_emf(own, loop)

    return kernel(exchange)


def four_wire_controller(laws: Sequence[type[ControlLaw]]) -> Kernel:
    exchanges = [_exchange_with(n, law) for n, law in enumerate(laws) if shares_current(law)]
    exchange = in_turn(exchanges, "state, unit, own")

    @rare_kernel
    def control_all(state: FourWireTables) -> None:
        for own in state.four_wires:
            unit = state.inverters[own.inverter]
            exchange(state, unit, own)
            _control(state, unit, own)

    def control(state: FourWireTables) -> None:
        if len(state.four_wires):
            control_all(state)

    return kernel(control)
