"""An inverter's own trips, on what it measures at its bus. Python then opens the breaker.

The meter is a second-order generalised integrator on each mode, with a frequency-locked loop.
"""

import math

from ..simd.values import (
    Real,
    Triple,
    any_lane,
    clip,
    kernel,
    larger,
    parts,
    phasor,
    rare_kernel,
    smaller,
    total,
    triple,
    where,
)
from ..solver.modes import to_phases
from ..solver.state import State, TripMeter
from .rotation import turned

VOLTAGE, FREQUENCY, DC_VOLTAGE = range(3)
_GAIN = math.sqrt(2)
_LOCKING_RATE = 50.0  # 1/s
_LOCKED_ABOVE_PU = 0.3
_RANGE_PU = 0.3  # of frequency


@kernel
def _between_phases(phases: Triple) -> Triple:
    a, b, c = parts(phases)
    return triple(a - b, b - c, c - a)


@kernel
def _measure(state: State, meter: TripMeter) -> None:
    error = state.nodes[meter.node].v * meter.per_volt - meter.cosine
    size = total(meter.cosine * meter.cosine + meter.sine * meter.sine)
    drift = total(error * meter.sine) * (state.step_s * _LOCKING_RATE * _GAIN) / larger(size, 1e-6)
    meter.is_locked = where(size > 2 * _LOCKED_ABOVE_PU**2, 1.0, 0.0)
    meter.speed = clip(meter.speed - meter.is_locked * drift, -_RANGE_PU, _RANGE_PU)
    cosine, sine = meter.cosine + error * (_GAIN * state.step_angle), meter.sine
    real, imaginary = parts(turned(state, phasor(1.0, 0.0), meter.speed))
    meter.cosine, meter.sine = cosine * real - sine * imaginary, cosine * imaginary + sine * real

    x, y = to_phases(cosine), to_phases(sine)
    to_earth = (x * x + y * y) * 1.5
    x, y = _between_phases(x), _between_phases(y)
    between = (x * x + y * y) * 0.5
    a, b, c = parts(smaller(to_earth, between))
    meter.lowest = smaller(smaller(a, b), c)
    a, b, c = parts(larger(to_earth, between))
    meter.highest = larger(larger(a, b), c)


@rare_kernel
def watch_inverters(state: State) -> bool:
    """Advance every ride-through timer, and return whether any has run out."""
    for meter in state.trip_meters:
        _measure(state, meter)
    has_tripped = False
    for guard in state.guards:
        unit, meter = state.inverters[guard.inverter], state.trip_meters[guard.meter]
        excess: Real
        if guard.quantity == VOLTAGE:
            squared = where(guard.sign > 0.0, meter.highest, meter.lowest)
            excess = squared - guard.limit * larger(guard.limit, 0.0)
        elif guard.quantity == FREQUENCY:
            excess = (meter.speed * state.f_hz - guard.limit) * meter.is_locked
        else:
            excess = unit.half_dc_v - guard.limit
        is_out = excess * guard.sign * unit.is_gated > 0.0
        guard.timer_s = where(is_out, guard.timer_s + state.step_s, 0.0)
        has_tripped |= any_lane(guard.timer_s > guard.for_s)
    return has_tripped
