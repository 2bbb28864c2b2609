"""One step of the inverters: measure, control, switch."""

from collections.abc import Sequence

from ...network.modes import space_vector
from ...simd.compiling import Kernel, in_turn
from ...simd.rows import table_reader
from ...simd.values import conjugate, kernel
from ...solver.state import NONE, SolverState
from .bridge import at_bridge, bridge_emf
from .controls.law import VOLTAGE_FILTER_S, ControlLaw, Feedback, wanted_power
from .state import InverterState, InverterTables


@kernel
def _measure(state: SolverState, unit: InverterState) -> None:
    v, i = at_bridge(state, unit)
    i_out = i
    if unit.capacitor != NONE:
        capacitor = state.branches[unit.capacitor]
        i_out = i - (capacitor.g * v + capacitor.h)
    to_frame = conjugate(unit.rotor)
    unit.v_dq = v_dq = space_vector(v) * (to_frame * unit.per_volt)
    unit.i_dq = space_vector(i) * (to_frame * unit.per_amp)
    i_out_dq = space_vector(i_out) * (to_frame * unit.per_amp)
    unit.v_slow += state.step_s * (1 / VOLTAGE_FILTER_S) * (v_dq - unit.v_slow)
    unit.v_bus = v_bus = v_dq - unit.z_transformer * i_out_dq
    unit.power_pu = v_bus * conjugate(i_out_dq)


def _controller(law: type[ControlLaw]) -> Kernel:
    """Return the kernel that runs a law for each inverter that has it."""
    rows, step = table_reader(law.State), kernel(law.step)

    def control(state: InverterTables) -> None:
        for own in rows(state):
            unit = state.inverters[own.inverter]
            fed = Feedback(unit.v_dq, unit.i_dq, unit.v_bus, unit.power_pu, wanted_power(unit))
            unit.reference = step(state, unit, own, fed)

    return kernel(control)


def inverter_driver(laws: Sequence[type[ControlLaw]]) -> Kernel:
    control = in_turn([_controller(law) for law in laws], "state")

    def drive(state: InverterTables) -> None:
        """Each stage has its own loop: the processor overlaps short ones of different units."""
        for unit in state.inverters:
            _measure(state, unit)
        control(state)
        for unit in state.inverters:
            state.sources[unit.source].emf = bridge_emf(state, unit)

    return kernel(drive)
