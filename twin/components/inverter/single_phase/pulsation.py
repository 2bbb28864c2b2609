"""The power of one phase pulsates at twice the frequency, and the DC capacitor takes that.

The energy management sees the bus without it, as a real one does through a notch filter.
"""

from ....simd.values import Phasor, Real, clip, conjugate, phasor, rare_kernel, sqrt
from ....solver.rotation import turned
from ....solver.state import NONE
from ..state import InverterState
from .law import wave
from .state import SinglePhaseState, SinglePhaseTables

_DEEPEST = 0.75  # share of the capacitor's energy


@rare_kernel
def draw(
    state: SinglePhaseTables,
    unit: InverterState,
    own: SinglePhaseState,
    rotor: Phasor,
    v: Real,
    i: Real,
) -> None:
    """Split the last step's power into its mean and its pulsation, and keep their energy whole."""
    bus = state.dc_buses[own.dc_bus]
    r = bus.filter_ohm * unit.per_volt / unit.per_amp
    power = 2.0 * (v + r * i) * i + unit.x_step * (i * i - own.i_before * own.i_before)
    summing = phasor(0.5, -0.5 * state.turn_cos / (state.turn_sin * (1.0 + unit.speed)))
    passed = (own.v + r * own.i) * summing + (0.5 * unit.x_step) * own.i
    swing = wave(passed * own.i, rotor * rotor)
    own.dc_w, bus.mean_w = power / unit.per_va, (power - swing + own.swing) / unit.per_va
    own.i_before, own.swing = i, swing
    share = 2.0 * state.step_s * swing / (unit.per_va * bus.farad * bus.v * bus.v)
    own.dc_v = bus.v * sqrt(1.0 - clip(share, -_DEEPEST, _DEEPEST))
    unit.half_dc_v = 0.5 * own.dc_v


@rare_kernel
def start_pulsations(state: SinglePhaseTables) -> None:
    """Go through the two steps before t = 0, because `draw` remembers one."""
    for own in state.single_phases:
        if own.dc_bus != NONE:
            unit = state.inverters[own.inverter]
            turn = turned(state, phasor(1.0, 0.0), unit.speed)
            rotor = unit.rotor * conjugate(turn * turn * turn)
            for _ in range(2):
                rotor = rotor * turn
                draw(state, unit, own, rotor, wave(own.v, rotor), wave(own.i, rotor))
