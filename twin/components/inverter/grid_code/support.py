"""The power that volt-var, volt-watt and frequency droop ask for."""

from ....network.modes import to_phases
from ....simd.values import (
    Real,
    clip,
    kernel,
    larger,
    parts,
    phasor,
    smaller,
    sqrt,
    total,
    where,
)
from ..ride_through_meter import TripMeter
from ..state import InverterState
from .state import GridCodeState


@kernel
def _mean_voltage(meter: TripMeter) -> Real:
    x, y = to_phases(meter.cosine), to_phases(meter.sine)
    a, b, c = parts((x * x + y * y) * 1.5)
    return (sqrt(a) + sqrt(b) + sqrt(c)) * (1 / 3)


@kernel
def support_grid(unit: InverterState, code: GridCodeState, meter: TripMeter, least: float) -> None:
    """Advance the three functions, and set `power`. With a `least` rate of 1, they settle."""
    v, is_on = _mean_voltage(meter), 1.0 - code.is_tripped
    q = code.q_first + total(code.q_slopes * clip(v - code.q_corners, 0.0, code.q_widths))
    code.q_curve = is_on * (code.q_curve + larger(code.q_rate, least) * (q - code.q_curve))
    q = clip(unit.q_var * unit.per_va + code.q_curve, -1.0, 1.0)
    room = sqrt(1.0 - q * q)  # reactive power comes first

    limit = clip(1.0 - code.p_slope * (v - code.p_corner), code.p_lowest, 1.0)
    limit = code.p_limit + larger(code.p_rate, least) * (limit - code.p_limit)
    code.p_limit = where(is_on > 0.0, limit, 1.0)
    available = smaller(unit.p_ceiling, 1.0)
    limit = smaller(smaller(code.p_limit, room), available)

    # The droop starts from the power before the disturbance, but still follows the set-point.
    beyond = (meter.speed - clip(meter.speed, -code.deadband, code.deadband)) * meter.is_locked
    change = -beyond * code.per_droop
    code.limit_before = where(change * change * (1.0 - least) > 0.0, code.limit_before, limit)
    asked = clip(unit.p_w * unit.per_va, larger(unit.p_floor, -code.ramp), code.ramp)
    before = smaller(asked, code.limit_before)
    floor = smaller(larger(code.droop_floor, unit.p_floor), before)
    shift = clip(before + change, floor, larger(available, before)) - before
    code.p_shift = is_on * (code.p_shift + larger(code.droop_rate, least) * (shift - code.p_shift))
    floor = larger(smaller(code.droop_floor, asked), -room)
    p = clip(before + code.p_shift, floor, limit)
    code.power = phasor(clip(p, unit.p_floor, unit.p_ceiling), q)
