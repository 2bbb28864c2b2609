"""Signals, packed for the waveform viewer within a size that a page can hold.

What does not fit is never thinned to fewer samples, which would draw another wave. It is kept as
an envelope of the whole, and as every sample in windows around the moments that matter.
"""

import math
from base64 import b64encode
from bisect import bisect
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..twin.core.arrays import Floats, Integers

Json = dict[str, Any]

MOST_VALUES = 3_000_000  # each takes four characters

_ENVELOPE_SHARE = 0.4
_FEWEST_BINS, _MOST_BINS = 100, 3000
_SHORTEST_WINDOW_CYCLES = 6
_SHARE_BEFORE = 0.25  # of a window, before its moment
_SLOW_HZ = 2000.0  # slower tracks claim as much as this one, and so keep more of their time
_LARGEST = 1e37


class Series(NamedTuple):
    """One signal as it was received and, if that is known, as it truly was."""

    received: Floats
    truth: Floats | None = None


class Track(NamedTuple):
    """Signals that are sampled evenly and together, by names that are unique on their page."""

    start_s: float
    rate_hz: float
    signals: Mapping[str, Series]
    weight: float = 1.0  # of its claim on the page's room


def pack(
    tracks: Sequence[Track],
    moments_s: Sequence[float] = (),
    cycle_s: float = 0.02,
    most_values: int = MOST_VALUES,
) -> list[Json]:
    """`moments_s` are listed by importance. Room that a small track leaves goes to the others."""
    sides = [{name: _sides(series) for name, series in x.signals.items()} for x in tracks]
    sizes = [sum(len(side) for pair in own.values() for side in pair) for own in sides]
    claims = [
        track.weight * max(track.rate_hz, _SLOW_HZ) * sum(map(len, own.values()))
        for track, own in zip(tracks, sides, strict=True)
    ]
    room, claimed, packed = float(most_values), sum(claims), {}
    for k in sorted(range(len(tracks)), key=lambda k: sizes[k] / claims[k]):
        share = min(sizes[k], room * claims[k] / claimed * (1 + 1e-9))
        room, claimed = room - share, claimed - claims[k]
        if sizes[k]:
            packed[k] = _packed(tracks[k], sides[k], share / sizes[k], moments_s, cycle_s)
    return [packed[k] for k in sorted(packed)]


def as_text(values: Floats) -> str:
    """Return the upper three bytes of each number's float32, which hold nearly five digits."""
    finite = np.where(np.isfinite(values), values, np.nan).clip(-_LARGEST, _LARGEST)
    rounded = finite.astype("<f4").ravel().view("<u4") + np.uint32(0x80)
    return b64encode(rounded.view(np.uint8).reshape(-1, 4)[:, 1:].tobytes()).decode()


def _sides(series: Series) -> list[Floats]:
    """Return what has to be stored: the truth only if it differs."""
    received, truth = series
    if truth is None or truth is received or np.array_equal(truth, received, equal_nan=True):
        return [received]
    return [received, truth]


def _packed(
    track: Track,
    sides: Mapping[str, list[Floats]],
    share: float,
    moments_s: Sequence[float],
    cycle_s: float,
) -> Json:
    count, per_cycle = len(next(iter(sides.values()))[0]), math.ceil(cycle_s * track.rate_hz - 1e-6)
    room, size, windows = max(int(share * count), 4 * _FEWEST_BINS), 0, [(0, count)]
    if room < count:
        bins = min(max(_ENVELOPE_SHARE * room / 2, _FEWEST_BINS), _MOST_BINS)
        size = math.ceil(count / bins)
        if size > per_cycle / 2:  # whole cycles, or a steady wave's envelope would ripple
            size = per_cycle * math.ceil(size / per_cycle)
        places = (np.array(moments_s) - track.start_s) * track.rate_hz
        places = np.append(places[(places >= 0) & (places < count)], count).astype(int)
        left = room - 2 * math.ceil(count / size)
        windows = _windows(places, count, left, _SHORTEST_WINDOW_CYCLES * per_cycle)
    signals = {}
    for name, pair in sides.items():
        kept = np.array([_kept(side, size, windows) for side in pair], float)
        offset = _offset(kept)
        texts = [as_text(row - offset) for row in kept]
        truth = texts[1] if len(texts) > 1 else track.signals[name].truth is not None
        signals[name] = {"offset": offset, "received": texts[0], "truth": truth}
    layout = {"count": count, "bin": size, "windows": windows}
    return {"start_s": track.start_s, "rate_hz": track.rate_hz, **layout, "signals": signals}


def _kept(values: Floats, size: int, windows: list[tuple[int, int]]) -> Floats:
    """Return each bin's lowest value, then each one's highest, then the windows' samples."""
    envelope = []
    for end in (np.fmin, np.fmax) if size else ():
        envelope.append(end.reduceat(values, np.arange(0, len(values), size)))
        envelope[-1][-1] = end.reduce(values[-size:])  # part of a cycle would show a smaller wave
    return np.concatenate([*envelope, *(values[start:end] for start, end in windows)])


def _offset(values: Floats) -> float:
    """Return the level of a signal that stays near one, so that its changes get all the digits."""
    low, high = (float(end.reduce(values, axis=None)) for end in (np.fmin, np.fmax))
    middle = (low + high) / 2
    return middle if high - low < abs(middle) < _LARGEST else 0.0


def _windows(places: Integers, count: int, room: int, shortest: int) -> list[tuple[int, int]]:
    """Return the longest windows that fit, around as many of these samples as can have one."""

    def around(number: int, length: int) -> list[tuple[int, int]]:
        merged: list[tuple[int, int]] = []
        starts = (places[:number] - int(_SHARE_BEFORE * length)).clip(0, count - length)
        for start in np.unique(starts).tolist():
            is_joined = bool(merged) and start <= merged[-1][1]
            merged.append((merged.pop()[0] if is_joined else start, start + length))
        return merged

    def is_too_much(number: int, length: int) -> bool:
        return sum(end - start for start, end in around(number, length)) > room

    shortest = min(shortest, room)
    number = bisect(range(1, len(places) + 1), False, key=lambda n: is_too_much(n, shortest))
    lengths = range(shortest, room + 1)
    return around(number, lengths[bisect(lengths, False, key=partial(is_too_much, number)) - 1])
