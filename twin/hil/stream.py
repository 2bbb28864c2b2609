"""The newest samples of a scenario's sensors, wherever they were measured."""

import math
from collections.abc import Sequence
from typing import Protocol, overload

import numpy as np
from numpy.typing import NDArray

from ..components.scenario import Scenario
from ..core.signals import CHANNEL_COUNT, RECEIVED, TRUTH

Samples = NDArray[np.float64]

KEPT_S = 2.0  # how far back `newest` always reaches
_ON_SAMPLE = 0.01  # wide enough for a clock that counts from 1970


class Feed(Protocol):
    """A twin's `Terminals`, or a `Stream`. Samples are over (sample, column of the tape)."""

    @property
    def scenario(self) -> Scenario: ...

    @property
    def time_s(self) -> float: ...

    def sample_count(self, sensor: str) -> int:
        """Return one more than the newest sample's number. Sample k is taken at k / rate_hz."""

    def newest(self, sensor: str, samples: int, truth: bool = False) -> Samples:
        """Return up to this many samples, which are valid until the feed moves on."""


def both_sides(feed: Feed, sensor: str, samples: int) -> Samples:
    """Return a copy of the newest samples, over (truth or received, sample, column)."""
    return np.array([feed.newest(sensor, samples, truth=True), feed.newest(sensor, samples)])


class Track:
    """One sensor's samples from `first` up to `count`, in bounded memory."""

    def __init__(self, rate_hz: float, kept_s: float) -> None:
        self.rate_hz, self._kept = rate_hz, math.ceil(kept_s * rate_hz) + 1
        self.tape = np.zeros((2, 0, CHANNEL_COUNT))
        self.first = self.count = self.dropped = 0

    def forget(self) -> None:
        self.tape, self.first = self.tape[:, :0], self.count

    def append(self, first: int, rows: Samples) -> None:
        """Add samples from number `first` on. After a gap, the earlier ones are forgotten."""
        if first != self.count or not self.tape.size:
            # An attack that looks back past the start finds the first sample there.
            self.tape = np.tile(rows[0], (2, self._kept, 1))
            self.first, self.count, self.dropped = first, first, first - self._kept
        at = self.count - self.dropped
        if at + len(rows) > self.tape.shape[1]:
            tape = np.empty((2, 2 * self._kept + len(rows), CHANNEL_COUNT))
            tape[:, : self._kept] = self.tape[:, at - self._kept : at]
            self.tape, self.dropped, at = tape, self.count - self._kept, self._kept
        self.tape[:, at : at + len(rows)] = rows
        self.count += len(rows)


class Stream:
    """Samples that were handed in. It shows them up to `time_s`, and none from before a gap.

    Their truth is what was handed in, before any attack.
    """

    def __init__(self, scenario: Scenario, kept_s: float = KEPT_S) -> None:
        self.scenario, self.time_s = scenario, 0.0
        self.episode = 0  # of a remote plant, whose clock starts again in each
        self.tracks = {s.name: Track(scenario.rate_of(s), kept_s) for s in scenario.sensors}

    def sample_count(self, sensor: str) -> int:
        track = self.tracks[sensor]
        by_now = math.floor(self.time_s * track.rate_hz + _ON_SAMPLE) + 1
        return max(min(track.count, by_now), track.first)

    def newest(self, sensor: str, samples: int, truth: bool = False) -> Samples:
        track, end = self.tracks[sensor], self.sample_count(sensor)
        start = min(max(end - samples, track.first, track.dropped), end)
        return track.tape[TRUTH if truth else RECEIVED, start - track.dropped : end - track.dropped]

    @overload
    def read(self, signal: str, truth: bool = False) -> float: ...  # type: ignore[overload-overlap]
    @overload
    def read(self, signal: Sequence[str], truth: bool = False) -> Samples: ...
    def read(self, signal: str | Sequence[str], truth: bool = False) -> float | Samples:
        """Return the newest sample of one signal or of several; NaN before the first."""
        if not isinstance(signal, str):
            return np.array([self.read(name, truth) for name in signal])
        row, column = self.scenario.signal_position(signal)
        rows = self.newest(self.scenario.sensors[row].name, 1, truth)
        return float(rows[0, column]) if len(rows) else math.nan
