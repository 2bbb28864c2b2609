"""The grid-following law: a PLL, and a current that integrates the power error."""

from typing import Any

import numpy as np

from ...simd.values import Triple, conjugate, kernel, norm_squared, parts, where
from ...solver.state import Inverter, State
from ..rotation import lock_phase
from .current import limited, settle_current_loop, track_current
from .law import Feedback, Law, OperatingPoint

POWER_BANDWIDTH = 40.0  # rad/s
_LOCKED_ABOVE_PU = 0.4


@kernel
def _step(state: State, unit: Inverter, fed: Feedback) -> Triple:
    # In a deep fault the unit sees mostly its own voltage drop, so it coasts instead.
    is_live = where(norm_squared(unit.v_slow) > _LOCKED_ABOVE_PU**2, 1.0, 0.0)
    unit.slow, unit.speed = lock_phase(state, unit.slow, is_live * parts(fed.v)[1])
    error = conjugate(fed.wanted - fed.power)
    wanted = unit.i_wanted + (state.step_s * POWER_BANDWIDTH * is_live) * error
    unit.i_wanted = limited(wanted, unit.limit_pu * unit.is_gated)
    return track_current(state, unit, fed, unit.i_wanted)


def _settle(point: OperatingPoint) -> dict[str, Any]:
    return settle_current_loop(point, point.v / np.abs(point.v)) | {"slow": point.speed}


LAWS = {"grid_following": Law(_step, _settle, is_forming=False, set_points=("p_w", "q_var"))}
