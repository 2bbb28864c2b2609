"""When an observer looks, and what the checks of each sample have found by then."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...twin.core.arrays import Floats, Integers
from ...twin.simd.jit import compiled, inlined, lean

SAME_TIME_S = 1e-9


@compiled
def take_due(following: Integers, until_s: Floats, interval_s: float) -> tuple[Integers, Floats]:
    """Return the lane and time of each look that is due, and move each lane's `following` on."""
    ends, count = following.copy(), 0
    for lane in range(len(ends)):
        ends[lane] = max(int((until_s[lane] + 2 * SAME_TIME_S) / interval_s) + 1, ends[lane])
        count += ends[lane] - following[lane]
    lanes, times, n = np.empty(count, np.int64), np.empty(count), 0
    for lane in range(len(ends)):
        for look in range(following[lane], ends[lane]):
            lanes[n], times[n], n = lane, look * interval_s, n + 1
        following[lane] = ends[lane]
    return lanes, times


@inlined
def _newest(ring: Any, end: int, span: float) -> tuple[Any, Any]:
    """Return the samples that are less than `span` older than `end`, as two stretches of a ring."""
    count, stop = min(math.ceil(span), end + 1), end % len(ring) + 1
    return ring[max(stop - count, 0) : stop], ring[len(ring) - max(count - stop, 0) :]


@inlined
def _marks_within(ring: Any, end: int, span: float) -> int:
    marks = np.int32(0)
    for stretch in _newest(ring, end, span):
        for k in range(len(stretch)):
            marks = np.int32(marks | stretch[k])
    return int(marks)


@inlined
def _highest_within(ring: Any, end: int, span: float, least: float) -> float:
    for stretch in _newest(ring, end, span):
        for k in range(len(stretch)):
            least = max(least, stretch[k])
    return least


@inlined
def _is_any_positive(ring: Any, end: int, span: float) -> bool:
    """The highest would do, but the compiler can vectorise only this."""
    found = False
    for stretch in _newest(ring, end, span):
        for k in range(len(stretch)):
            found |= stretch[k] > 0
    return found


@lean
def review(
    marks: NDArray[np.int32],
    log_odds: NDArray[np.float32],
    lanes: Integers,
    ends: Integers,
    spans: tuple[float, float, float],
    bits: tuple[int, int, int],
    odds: tuple[float, float],
    cross_check: bool,
    found: Floats,
) -> None:
    """Raise each look's column of `found` to what the samples up to `ends` show.

    The rows say whether anything that the model reads is missing, and whether it is stale now;
    then the log-odds of an attack, and whether one shows anywhere in the window. The spans count
    samples: since the last look, for which an attack stays flagged, and of the model's window.
    `bits` are the marks that count for the first two rows, and those that prove an attack. `odds`
    are the log-odds with no evidence, and with proof.
    """
    (fresh, hold, window), (missing, stale, proof), (prior, certain) = spans, bits, odds
    flagged, whole = max(fresh, hold), int(max(fresh, hold, window)) + 2.0
    for n in range(len(lanes)):
        own, weighed, end = marks[lanes[n]], log_odds[lanes[n]], ends[n]
        shown, now = _marks_within(own, end, whole), prior
        if shown & missing and _marks_within(own, end, max(fresh, window) + 1) & missing:
            found[0, n] = 1
        if shown & stale and _marks_within(own, end, fresh) & stale:
            found[1, n] = 1
        if shown & proof and _marks_within(own, end, flagged) & proof:
            now = certain
        elif cross_check:
            now = _highest_within(weighed, end, flagged, prior)
        found[2, n] = max(found[2, n], now)
        if shown & proof or (cross_check and _is_any_positive(weighed, end, whole)):
            found[3, n] = 1
