"""Direct modulation: a fixed sinusoid, or the legs' references as commanded from outside."""

from typing import Any

import numpy as np

from ...simd.values import Phasor, Triple, kernel, phasor, total, triple, where
from ...solver.modes import PEAK_PER_RMS, three_wire, to_phases
from ...solver.state import Inverter, State
from ..rotation import turned
from .law import Feedback, Law, OperatingPoint

_BANDWIDTH_PU = 0.25


@kernel
def _fundamental(state: State, unit: Inverter, v: Phasor) -> Phasor:
    """Pass the nominal frequency unchanged, and nothing of a direct voltage."""
    change = _BANDWIDTH_PU * (v - unit.v_fundamental)
    unit.v_fundamental += state.step_angle * change
    return unit.v_fundamental + change * phasor(0.0, -1.0)


@kernel
def _step(state: State, unit: Inverter, fed: Feedback) -> Triple:
    unit.rotor = turned(state, unit.rotor, unit.speed)
    wanted = unit.heading * (unit.modulation_pu * (1 / PEAK_PER_RMS))
    # The inductor's backward-Euler step makes its current lead by half a step, and here no loop
    # removes that. Turning the voltage across it back by as much does.
    across = wanted - _fundamental(state, unit, fed.v) * (unit.rated_v / unit.half_dc_v)
    legs = triple(unit.ma_pu, unit.mb_pu, unit.mc_pu)
    is_sinusoid = where(total(legs * legs) > 0.0, 0.0, 1.0)  # commanded legs are left as they are
    sinusoid = unit.rotor * (wanted + unit.step_error * is_sinusoid * across)
    return to_phases(three_wire(sinusoid)) + legs


def _settle(point: OperatingPoint) -> dict[str, Any]:
    return {
        "rotor": np.ones_like(point.v),
        "v_slow": point.v,
        "v_fundamental": point.v,
        "modulation_pu": np.abs(point.modulation),
        "heading": np.exp(1j * np.angle(point.modulation)),
    }


_SET_POINTS = ("modulation_pu", "angle_deg", "ma_pu", "mb_pu", "mc_pu")
LAWS = {"modulation": Law(_step, _settle, is_forming=False, set_points=_SET_POINTS)}
