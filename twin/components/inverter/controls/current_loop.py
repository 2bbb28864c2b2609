"""The inner current loop and the current limit, shared by the closed-loop laws."""

from ....network.modes import three_wire, to_phases
from ....simd.values import (
    Phasor,
    Real,
    Triple,
    any_lane,
    clip,
    kernel,
    norm_squared,
    seldom,
    sqrt,
    where,
)
from ....solver.rotation import turned
from ....solver.state import SolverState
from ..state import InverterState
from .law import Feedback, LawState

INTEGRAL_LIMIT_PU = 0.25
# Feeding all of the voltage forward at once oscillates on weak grids, so the rest goes slowly.
DIRECT_FEED_FORWARD = 0.7


class CurrentLoopState(LawState):
    """The state of a law that has an inner current loop."""

    i_wanted: Phasor
    integral: Phasor


class GridFollowingState(CurrentLoopState):
    """A current loop, and its phase-locked loop."""

    pll_integral: Real
    pll_kp: Real
    pll_ki: Real


@kernel
def limited(current: Phasor, limit: Real) -> Phasor:
    """Shorten a phasor to `limit`, keeping its angle."""
    size = norm_squared(current)
    is_over = size > limit * limit
    if seldom(any_lane(is_over)):
        return where(is_over, current * (limit / sqrt(size)), current)
    return current


@kernel
def track_current(
    state: SolverState,
    unit: InverterState,
    own: CurrentLoopState,
    fed: Feedback,
    wanted: Phasor,
    speed: Real,
) -> Triple:
    """Turn the rotor at `speed`, and return the legs' references for a `wanted` current."""
    push = unit.current_gain * (wanted - fed.i)
    integral = own.integral + unit.integral_share * push
    own.integral = clip(integral, -INTEGRAL_LIMIT_PU, INTEGRAL_LIMIT_PU)
    push += own.integral + (1.0 - DIRECT_FEED_FORWARD) * (unit.v_slow - fed.v)
    # The loop alone overshoots when the voltage collapses, so also limit the current it would give.
    expected = fed.i + push * (1.0 / unit.x_step)
    push += unit.x_step * (limited(expected, unit.limit_pu) - expected)
    unit.rotor = turned(state, unit.rotor, speed)
    reference = (fed.v + unit.z_filter * fed.i + push) * (unit.rated_v / unit.half_dc_v)
    return to_phases(three_wire(reference * unit.rotor))
