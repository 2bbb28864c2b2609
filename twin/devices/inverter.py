"""One step of an inverter: measure, control, switch."""

from ..lanes.values import clip, conjugate, kernel, phasor
from ..solver.modes import space_vector
from ..solver.state import NONE, Inverter, State
from .bridge import bridge_emf
from .controls import run_law
from .controls.law import Feedback

_VOLTAGE_FILTER_S = 0.01


@kernel
def drive_inverter(state: State, unit: Inverter) -> None:
    v = state.nodes[unit.node].v
    drive = state.drives[unit.drive]
    i = i_out = state.branches[unit.bridge].g * (drive.emf - v)
    if unit.capacitor != NONE:
        capacitor = state.branches[unit.capacitor]
        i_out = i - (capacitor.g * v + capacitor.h)
    to_frame = conjugate(unit.rotor)
    v_dq = space_vector(v) * (to_frame * unit.per_volt)
    i_dq = space_vector(i) * (to_frame * unit.per_amp)
    i_out_dq = space_vector(i_out) * (to_frame * unit.per_amp)
    unit.v_slow += state.step_s / _VOLTAGE_FILTER_S * (v_dq - unit.v_slow)
    v_bus = v_dq - unit.z_transformer * i_out_dq
    unit.power_pu = power = v_bus * conjugate(i_out_dq)
    p = clip(unit.keep * unit.p_w * unit.per_va + unit.p_offset, unit.p_floor, unit.p_ceiling)
    wanted = phasor(p, unit.q_var * unit.per_va + unit.q_offset)
    reference = run_law(state, unit, Feedback(v_dq, i_dq, v_bus, power, wanted))
    drive.emf = bridge_emf(state, unit, reference, v, i)
