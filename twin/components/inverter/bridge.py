"""The two-level bridge: from each leg's reference to its mean voltage over one step.

Voltages here are shares of half the DC voltage, from -1 to 1.
"""

from ...network.modes import space_vector, three_wire, to_modes, to_phases
from ...simd.values import (
    Real,
    Triple,
    any_lane,
    clip,
    kernel,
    larger,
    parts,
    smaller,
    total,
    triple,
    where,
)
from ...solver.rotation import nominal_turn
from ...solver.state import SolverState
from .state import InverterState

_SWEEPS = 3


@kernel
def _time_on(half_duty: Triple, position: Real) -> Triple:
    """Return how much of a carrier period, up to `position`, the upper switch is on."""
    return smaller(half_duty, position) + larger(half_duty + (position - 1.0), 0.0)


@kernel
def pulses(unit: InverterState, reference: Triple, start: Real) -> Triple:
    """Compare with a triangle that is -1 at position 0. Edges inside the step count exactly."""
    half_duty = 0.25 * reference + 0.25
    end = start + unit.carrier_step
    wraps = where(end < 1.0, 0.0, 1.0)
    on = 2.0 * wraps * half_duty + _time_on(half_duty, end - wraps) - _time_on(half_duty, start)
    return on * (2.0 / unit.carrier_step) - 1.0


@kernel
def with_open_switches(unit: InverterState, low: Triple, high: Triple) -> tuple[Triple, Triple]:
    """A leg stands at `low` while its current flows out, and at `high` while it flows in.

    Where the transistor for that direction is open, the opposite diode conducts instead.
    """
    return unit.upper * low + (unit.upper - 1.0), unit.lower * high + (1.0 - unit.lower)


@kernel
def idle_legs(state: SolverState, unit: InverterState, v: Triple, stored: Triple) -> Triple:
    """Return the legs' voltages that would bring every current to zero in this step."""
    alpha, beta = parts(space_vector(v) * nominal_turn(state))
    return to_phases(triple(alpha, beta, parts(v)[2]) - stored) * (1.0 / unit.half_dc_v)


@kernel
def floating_legs(low: Triple, high: Triple, idle: Triple) -> Triple:
    """Return a three-wire bridge's voltages. A leg with no current lies between its bounds."""
    low_a, low_b, low_c = parts(low)
    high_a, high_b, high_c = parts(high)
    idle_a, idle_b, idle_c = parts(idle)
    # If any common voltage lets all legs idle, this one does, so a blocked bridge cannot leak.
    common = 0.5 * (
        larger(larger(low_a - idle_a, low_b - idle_b), low_c - idle_c)
        + smaller(smaller(high_a - idle_a, high_b - idle_b), high_c - idle_c)
    )
    a, b, c = parts(clip(idle + common, low, high))
    for _ in range(_SWEEPS):  # projected Gauss-Seidel
        a = clip(1.5 * idle_a + 0.5 * (b + c), low_a, high_a)
        b = clip(1.5 * idle_b + 0.5 * (a + c), low_b, high_b)
        c = clip(1.5 * idle_c + 0.5 * (a + b), low_c, high_c)
    return triple(a, b, c)


@kernel
def at_bridge(state: SolverState, unit: InverterState) -> tuple[Triple, Triple]:
    """Return the voltage at the filter, and the current of the inductor."""
    v = state.nodes[unit.node].v
    return v, state.branches[unit.bridge].g * (state.sources[unit.source].emf - v)


@kernel
def at_last_step(state: SolverState, unit: InverterState) -> tuple[Triple, Triple]:
    """Like `at_bridge`, once the EMF for the coming step has been set."""
    branch, v = state.branches[unit.bridge], state.nodes[unit.node].v
    return v, branch.g * (state.nodes[branch.start].v - v)


@kernel
def bridge_emf(state: SolverState, unit: InverterState) -> Triple:
    """Return the EMF behind R + L/dt that stands for the bridge and its inductor.

    The inductor takes a backward-Euler step, which does not ring when the legs jump.
    """
    v, i = at_bridge(state, unit)
    legs = clip(unit.reference, -1.0, 1.0)
    if unit.is_switching:
        legs = pulses(unit, legs, unit.carrier)
        end = unit.carrier + unit.carrier_step
        unit.carrier = end - where(end < 1.0, 0.0, 1.0)
    stored = unit.l_per_step_ohm * i
    if any_lane(total(unit.upper * unit.lower) < 3.0):
        low, high = with_open_switches(unit, legs, legs)
        legs = floating_legs(low, high, idle_legs(state, unit, three_wire(space_vector(v)), stored))
    return three_wire(space_vector(to_modes(legs)) * unit.half_dc_v) + stored
