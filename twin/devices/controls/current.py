"""The inner current loop and the current limit, shared by the closed-loop laws."""

from typing import Any

from ...simd.values import (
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
from ...solver.modes import three_wire, to_phases
from ...solver.state import Inverter, State
from ..rotation import turned
from .law import Feedback, OperatingPoint

_BANDWIDTH = 4000.0  # rad/s
_INTEGRAL_CORNER = 200.0  # rad/s
_INTEGRAL_LIMIT_PU = 0.25
# Feeding all of the voltage forward at once oscillates on weak grids, so the rest goes slowly.
_DIRECT_FEED_FORWARD = 0.7


@kernel
def limited(current: Phasor, limit: Real) -> Phasor:
    """Shorten a phasor to `limit`, keeping its angle."""
    size = norm_squared(current)
    is_over = size > limit * limit
    if seldom(any_lane(is_over)):
        return where(is_over, current * (limit / sqrt(size)), current)
    return current


@kernel
def track_current(state: State, unit: Inverter, fed: Feedback, wanted: Phasor) -> Triple:
    """Turn the rotor, and return the legs' references that bring the current to `wanted`."""
    dt = state.step_s
    push = (dt * _BANDWIDTH * unit.x_step) * (wanted - fed.i)
    integral = unit.integral + dt * _INTEGRAL_CORNER * push
    unit.integral = clip(integral, -_INTEGRAL_LIMIT_PU, _INTEGRAL_LIMIT_PU)
    push += unit.integral + (1.0 - _DIRECT_FEED_FORWARD) * (unit.v_slow - fed.v)
    # The loop alone overshoots when the voltage collapses, so also limit the current it would give.
    expected = fed.i + push * (1.0 / unit.x_step)
    push += unit.x_step * (limited(expected, unit.limit_pu) - expected)
    unit.rotor = turned(state, unit.rotor, unit.speed + unit.slip)
    reference = (fed.v + unit.z_filter * fed.i + push) * (unit.rated_v / unit.half_dc_v)
    return to_phases(three_wire(reference * unit.rotor))


def settle_current_loop(point: OperatingPoint, rotor: Any) -> dict[str, Any]:
    return {"rotor": rotor, "v_slow": point.v / rotor, "i_wanted": point.i / rotor}
