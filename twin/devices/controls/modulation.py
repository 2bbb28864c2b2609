"""Direct modulation: a fixed sinusoid, or the legs' references as commanded from outside."""

from typing import Any

import numpy as np

from ...lanes.values import Triple, kernel, triple
from ...solver.modes import PEAK_PER_RMS, three_wire, to_phases
from ...solver.state import Inverter, State
from ..rotation import turned
from .law import Feedback, Law, OperatingPoint


@kernel
def _step(state: State, unit: Inverter, fed: Feedback) -> Triple:
    unit.rotor = turned(state, unit.rotor, unit.speed)
    sinusoid = unit.rotor * unit.heading * (unit.modulation_pu * (1 / PEAK_PER_RMS))
    return to_phases(three_wire(sinusoid)) + triple(unit.ma_pu, unit.mb_pu, unit.mc_pu)


def _settle(point: OperatingPoint) -> dict[str, Any]:
    return {
        "rotor": np.ones_like(point.v),
        "v_slow": point.v,
        "modulation_pu": np.abs(point.modulation),
        "heading": np.exp(1j * np.angle(point.modulation)),
    }


_SET_POINTS = ("modulation_pu", "angle_deg", "ma_pu", "mb_pu", "mc_pu")
LAWS = {"modulation": Law(_step, _settle, is_forming=False, set_points=_SET_POINTS)}
