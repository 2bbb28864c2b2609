"""Grid-following control."""

import math
from collections.abc import Mapping
from typing import Any

from ....simd.values import Triple
from ....solver.state import SolverState
from ..state import InverterState
from .current_loop import GridFollowingState, track_current
from .following import follow_set_point, start_following
from .law import ControlLaw, Feedback, OperatingPoint, register_control_law
from .ripple import Reaction, Ripples, conjugated, imaginary_part, summed


@register_control_law
class GridFollowing(ControlLaw):
    """A phase-locked loop (PLL), and a current that integrates the error in power.

    In pu of the rating: di/dt = 40/s (S_set - S)*, where S = P + jQ. Below 0.4 pu of voltage both
    coast. It gives no voltage support.
    """

    name, State = "grid_following", GridFollowingState
    takes_grid_code = True
    is_plain_following = True

    @staticmethod
    def start(point: OperatingPoint) -> Mapping[Any, Any]:
        return start_following(point)

    @staticmethod
    def step(
        state: SolverState, unit: InverterState, own: GridFollowingState, fed: Feedback
    ) -> Triple:
        follow_set_point(state, unit, own, fed)
        return track_current(state, unit, own, fed, own.i_wanted, unit.speed)

    @staticmethod
    def react(point: OperatingPoint, fed: Ripples) -> Reaction:
        error = imaginary_part(fed.v) / (math.tau * point.f_hz)
        integral = summed(point.step_s * point.setting("pll_ki_per_s2") * error, fed.z)
        wanted = summed(-point.step_s * ControlLaw.power_bandwidth * conjugated(fed.power), fed.z)
        speed = integral + point.setting("pll_kp_per_s") * error
        return Reaction(wanted, speed, {GridFollowingState.pll_integral: integral / fed.z})
