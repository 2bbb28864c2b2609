"""The trapezoid's coefficients for a series R-L or R-C branch."""

import math
from typing import Any

import numpy as np

from ..core.arrays import Array
from ..network.phasors import reactive_parts
from .state import BranchState


def companion(y: Array, step_angle: float, is_inductive: Array | bool = False) -> dict[Any, Array]:
    """Return `BranchState` fields for admittances given at the nominal frequency.

    Prewarping makes the discrete branch exact at that frequency, whatever the step.
    """
    r, x, is_inductor = reactive_parts(y, is_inductive)
    warp = math.tan(0.5 * step_angle)
    stored = np.where(is_inductor, x / warp, -x * warp)
    sign = np.where(is_inductor, 1.0, -1.0)
    g = (y != 0) / (r + stored)
    h_from_h = sign * (2 * stored / (r + stored) - 1)
    return {
        BranchState.g_wanted: g,
        BranchState.h_from_h: h_from_h,
        BranchState.h_from_u: g * (sign + h_from_h),
    }
