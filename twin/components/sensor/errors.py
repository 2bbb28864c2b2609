"""A transducer's gain, phase and offset errors and its saturation, applied to the true samples."""

import math

from ...core.signals import COLUMNS, DC_CHANNELS, TRUTH, Tape
from ...network.modes import to_modes, to_phases
from ...simd.values import Triple, kernel, parts, rare_kernel, triple
from ...solver.state import NONE
from .measuring import levels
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
    if lag == 0:  # too slow to look back: a quarter of a cycle ago, if the phases are balanced
        following, last = first + (c + 1) % 3, first + (c + 2) % 3
        before = (tape[w, TRUTH, at, following] - tape[w, TRUTH, at, last]) / math.sqrt(3)
    return _transduced(lane, sensor, c, tape[w, TRUTH, at, c], before)


@rare_kernel
def _balanced(
    lane: SensorTables, sensor: SensorState, first: int, alpha: float, beta: float
) -> Triple:
    now, before = (
        parts(to_phases(triple(alpha, beta, 0.0))),
        parts(to_phases(triple(beta, -alpha, 0.0))),
    )
    a = _transduced(lane, sensor, first, now[0], before[0])
    b = _transduced(lane, sensor, first + 1, now[1], before[1])
    return to_modes(triple(a, b, _transduced(lane, sensor, first + 2, now[2], before[2])))


@kernel
def _mean_level(
    lane: SensorTables, sensor: SensorState, tape: Tape, w: int, at: int, c: int
) -> float:
    """Return a mean over the balanced cycle that has the true means."""
    v, mean = max(tape[w, TRUTH, at, 6], 1e-9), 0.0
    active, reactive = tape[w, TRUTH, at, 7] / v, tape[w, TRUTH, at, 8] / v
    for k in range(_POINTS):
        x, y = math.cos(k * math.tau / _POINTS), math.sin(k * math.tau / _POINTS)
        i = _balanced(lane, sensor, 3, active * x + reactive * y, active * y - reactive * x)
        mean += parts(levels(_balanced(lane, sensor, 0, v * x, v * y), i))[c - WAVES] / _POINTS
    return mean


@rare_kernel
def measured(lane: SensorTables, sensor: SensorState, tape: Tape, w: int, at: int, c: int) -> float:
    """Return one channel of a row of the tape, as the sensor's transducers give it."""
    if c == _FREQUENCY or (sensor.probe != NONE and c not in _ON_DC):
        true: float = tape[w, TRUTH, at, c]
        return true
    if c < WAVES:
        return _wave(lane, sensor, tape, w, at, c)
    if sensor.averages_levels:
        return _mean_level(lane, sensor, tape, w, at, c)
    va, ia = _wave(lane, sensor, tape, w, at, 0), _wave(lane, sensor, tape, w, at, 3)
    if sensor.probe != NONE:
        return va * ia
    v = triple(va, _wave(lane, sensor, tape, w, at, 1), _wave(lane, sensor, tape, w, at, 2))
    i = triple(ia, _wave(lane, sensor, tape, w, at, 4), _wave(lane, sensor, tape, w, at, 5))
    return parts(levels(to_modes(v), to_modes(i)))[c - WAVES]
