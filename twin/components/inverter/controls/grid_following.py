"""Grid-following control."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ....simd.values import Triple, conjugate, norm_squared, parts, where
from ....solver.rotation import lock_phase_with
from ....solver.state import SolverState
from ..state import InverterState
from .current_loop import GridFollowingState, limited, track_current
from .law import ControlLaw, Feedback, OperatingPoint, register_control_law

_LOCKED_ABOVE_PU = 0.4
_POWER_BANDWIDTH = ControlLaw.power_bandwidth


@register_control_law
class GridFollowing(ControlLaw):
    """A phase-locked loop (PLL), and a current that integrates the error in power.

    In pu of the rating: di/dt = 40/s (S_set - S)*, where S = P + jQ. Below 0.4 pu of voltage both
    coast. It gives no voltage support.
    """

    name, State = "grid_following", GridFollowingState
    takes_grid_code = True

    @staticmethod
    def start(point: OperatingPoint) -> Mapping[Any, Any]:
        rotor, own = point.v / np.abs(point.v), GridFollowingState
        return {
            InverterState.rotor: rotor,
            own.i_wanted: point.i / rotor,
            own.pll_integral: point.speed,
            own.pll_kp: point.setting("pll_kp_per_s"),
            own.pll_ki: point.setting("pll_ki_per_s2"),
        }

    @staticmethod
    def step(
        state: SolverState, unit: InverterState, own: GridFollowingState, fed: Feedback
    ) -> Triple:
        # In a deep fault the unit sees mostly its own voltage drop, so it coasts instead.
        is_live = where(norm_squared(unit.v_slow) > _LOCKED_ABOVE_PU**2, 1.0, 0.0)
        own.pll_integral, unit.speed = lock_phase_with(
            state, own.pll_integral, is_live * parts(fed.v)[1], own.pll_kp, own.pll_ki
        )
        error = conjugate(fed.wanted - fed.power)
        wanted = own.i_wanted + (state.step_s * _POWER_BANDWIDTH * is_live) * error
        own.i_wanted = limited(wanted, unit.limit_pu * unit.is_gated)
        return track_current(state, unit, own, fed, own.i_wanted, unit.speed)
