"""A transducer's gain, phase and offset errors and its saturation, applied to the true samples."""

import math

from ...core.signals import COLUMNS, DC_CHANNELS, TRUTH, Tape
from ...network.modes import PEAK_PER_RMS, to_modes, to_phases
from ...simd.values import Phasor, Triple, kernel, parts, phasor, rare_kernel, triple
from ...solver.state import NONE
from .measuring import levels
from .partial import partial_levels, quadrature
from .state import SensorState, SensorTables

WAVES = 6
_FREQUENCY, _ON_DC = COLUMNS["f_hz"], tuple(COLUMNS[name] for name in DC_CHANNELS)
_POINTS = 48  # of the cycle over which a slow sensor's means are found


@rare_kernel
def _transduced(
    lane: SensorTables, sensor: SensorState, c: int, now: float, before: float
) -> float:
    error = lane.transducers[sensor.first_transducer + c]
    value = error.gain_now * now + error.gain_before * before + error.offset
    return min(max(value, -error.limit), error.limit)


@rare_kernel
def _wave(lane: SensorTables, sensor: SensorState, tape: Tape, w: int, at: int, c: int) -> float:
    lag, first = int(lane.transducers[sensor.first_transducer + c].lag), c - c % 3
    before = tape[w, TRUTH, at - lag, c]
    if lag == 0 and sensor.partial != NONE:  # nothing tells its angle, so it is not turned
        error = lane.transducers[sensor.first_transducer + c]
        turn = math.atan2(error.gain_before, error.gain_now)
        now = tape[w, TRUTH, at, c] * math.copysign(1.0, error.gain_now)
        return _transduced(lane, sensor, c, now * math.cos(turn), now * math.sin(turn))
    if lag == 0:  # too slow to look back: a quarter of a cycle ago, if the phases are balanced
        following, last = first + (c + 1) % 3, first + (c + 2) % 3
        before = (tape[w, TRUTH, at, following] - tape[w, TRUTH, at, last]) / math.sqrt(3)
    return _transduced(lane, sensor, c, tape[w, TRUTH, at, c], before)


@rare_kernel
def _balanced(
    lane: SensorTables, sensor: SensorState, first: int, alpha: float, beta: float
) -> Triple:
    now = parts(to_phases(triple(alpha, beta, 0.0)))
    before = parts(to_phases(triple(beta, -alpha, 0.0)))
    a = _transduced(lane, sensor, first, now[0], before[0])
    b = _transduced(lane, sensor, first + 1, now[1], before[1])
    return to_modes(triple(a, b, _transduced(lane, sensor, first + 2, now[2], before[2])))


@rare_kernel
def _waves(lane: SensorTables, sensor: SensorState, tape: Tape, w: int, at: int, c: int) -> Triple:
    a, b = _wave(lane, sensor, tape, w, at, c), _wave(lane, sensor, tape, w, at, c + 1)
    return triple(a, b, _wave(lane, sensor, tape, w, at, c + 2))


@rare_kernel
def _alike(
    lane: SensorTables, sensor: SensorState, first: int, now: float, before: float
) -> Triple:
    a = _transduced(lane, sensor, first, now, before)
    b = _transduced(lane, sensor, first + 1, now, before)
    return triple(a, b, _transduced(lane, sensor, first + 2, now, before))


@kernel
def _sine_levels(lane: SensorTables, sensor: SensorState, v: Phasor, i: Phasor) -> Triple:
    """Return the levels of balanced sine waves with these space vectors."""
    (x, y), (p, q) = parts(v), parts(i)
    if sensor.partial == NONE:
        return levels(_balanced(lane, sensor, 0, x, y), _balanced(lane, sensor, 3, p, q))
    own = lane.partials[sensor.partial]
    x, y = PEAK_PER_RMS * x, PEAK_PER_RMS * y
    p, q = PEAK_PER_RMS * own.share * p, PEAK_PER_RMS * own.share * q
    v_now, v_q = _alike(lane, sensor, 0, x, y), _alike(lane, sensor, 0, y, -x)
    i_now, i_q = _alike(lane, sensor, 3, p, q), _alike(lane, sensor, 3, q, -p)
    return partial_levels(own, v_now, v_q, i_now, i_q)


@kernel
def _mean_level(
    lane: SensorTables, sensor: SensorState, tape: Tape, w: int, at: int, c: int
) -> float:
    """Return a mean over the balanced cycle that has the true means."""
    v, mean = max(tape[w, TRUTH, at, 6], 1e-9), 0.0
    active, reactive = tape[w, TRUTH, at, 7] / v, tape[w, TRUTH, at, 8] / v
    for k in range(_POINTS):
        x, y = math.cos(k * math.tau / _POINTS), math.sin(k * math.tau / _POINTS)
        i = phasor(active * x + reactive * y, active * y - reactive * x)
        mean += parts(_sine_levels(lane, sensor, phasor(v * x, v * y), i))[c - WAVES] / _POINTS
    return mean


@rare_kernel
def measured(lane: SensorTables, sensor: SensorState, tape: Tape, w: int, at: int, c: int) -> float:
    """Return one channel of a row of the tape, as the sensor's transducers give it."""
    if c == _FREQUENCY or (sensor.probe != NONE and c not in _ON_DC):
        true: float = tape[w, TRUTH, at, c]
        return true
    if c < WAVES:
        return _wave(lane, sensor, tape, w, at, c)
    is_partial = sensor.partial != NONE
    if sensor.averages_levels or (is_partial and lane.partials[sensor.partial].sample_lag == 0):
        return _mean_level(lane, sensor, tape, w, at, c)
    if sensor.probe != NONE:
        return _wave(lane, sensor, tape, w, at, 0) * _wave(lane, sensor, tape, w, at, 3)
    v, i = _waves(lane, sensor, tape, w, at, 0), _waves(lane, sensor, tape, w, at, 3)
    if not is_partial:
        return parts(levels(to_modes(v), to_modes(i)))[c - WAVES]
    own = lane.partials[sensor.partial]
    then, angle = at - own.sample_lag, own.sample_lag * sensor.ticks_per_sample * own.tick_angle
    v_q = quadrature(v, _waves(lane, sensor, tape, w, then, 0), angle)
    i_q = quadrature(i, _waves(lane, sensor, tape, w, then, 3), angle)
    return parts(partial_levels(own, v, v_q, i, i_q))[c - WAVES]
