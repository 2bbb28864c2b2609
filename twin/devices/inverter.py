"""One step of the inverters: measure, control, switch."""

from ..simd.values import clip, conjugate, kernel, phasor
from ..solver.modes import space_vector
from ..solver.state import NONE, Inverter, State
from .bridge import at_bridge, bridge_emf
from .controls import run_law
from .controls.law import Feedback

VOLTAGE_FILTER_S = 0.01


@kernel
def _measure(state: State, unit: Inverter) -> None:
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


@kernel
def _control(state: State, unit: Inverter) -> None:
    p = clip(unit.keep * unit.p_w * unit.per_va + unit.p_offset, unit.p_floor, unit.p_ceiling)
    wanted = phasor(p, unit.q_var * unit.per_va + unit.q_offset)
    fed = Feedback(unit.v_dq, unit.i_dq, unit.v_bus, unit.power_pu, wanted)
    unit.reference = run_law(state, unit, fed)


@kernel
def drive_inverters(state: State) -> None:
    """Each stage has its own loop: the processor overlaps short ones of different units."""
    for unit in state.inverters:
        _measure(state, unit)
    for unit in state.inverters:
        _control(state, unit)
    for unit in state.inverters:
        state.drives[unit.drive].emf = bridge_emf(state, unit)
