"""What grid-following laws share: a phase-locked loop, and a current that follows the power."""

from typing import Any

import numpy as np

from ....simd.values import conjugate, kernel, norm_squared, parts, where
from ....solver.rotation import lock_phase_with
from ....solver.state import SolverState
from ..state import InverterState
from .current_loop import GridFollowingState, limited
from .law import ControlLaw, Feedback, OperatingPoint

_LOCKED_ABOVE_PU = 0.4
_POWER_BANDWIDTH = ControlLaw.power_bandwidth


def start_following(point: OperatingPoint) -> dict[Any, Any]:
    rotor, own = point.v / np.abs(point.v), GridFollowingState
    return {
        InverterState.rotor: rotor,
        own.i_wanted: point.i / rotor,
        own.pll_integral: point.speed,
        own.pll_kp: point.setting("pll_kp_per_s"),
        own.pll_ki: point.setting("pll_ki_per_s2"),
    }


@kernel
def follow_set_point(
    state: SolverState, unit: InverterState, own: GridFollowingState, fed: Feedback
) -> None:
    """Find the unit's speed, and the current that it wants."""
    # In a deep fault the unit sees mostly its own voltage drop, so it coasts instead.
    is_live = where(norm_squared(unit.v_slow) > _LOCKED_ABOVE_PU**2, 1.0, 0.0)
    own.pll_integral, unit.speed = lock_phase_with(
        state, own.pll_integral, is_live * parts(fed.v)[1], own.pll_kp, own.pll_ki
    )
    error = conjugate(fed.wanted - fed.power)
    wanted = own.i_wanted + (state.step_s * _POWER_BANDWIDTH * is_live) * error
    own.i_wanted = limited(wanted, unit.limit_pu * unit.is_gated)
