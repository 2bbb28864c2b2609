"""A signal's statistics, and the few samples that decide its bounds, however long the run is."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..twin.simulation.recording.recording import Signal

STATISTICS: dict[str, Callable[[Signal], Any]] = {
    "mean": np.mean,
    "rms": lambda x: np.sqrt(np.mean(x * x)),
    "std": np.std,
    "lowest": np.min,
    "highest": np.max,
    "peak": lambda x: np.abs(x).max(),
    "span": np.ptp,
    "last": lambda x: x[-1],
}
_OF_MOMENTS = ("mean", "rms", "std")
_MOST_UNTHINNED = 100_000


class Outline:
    """Takes a signal part by part, and forgets the samples that no bound can tell from the rest.

    It keeps the first extremes, the first and last NaN, and each that is higher or
    lower than all later ones. So it still knows when the signal last left any band.
    """

    def __init__(self) -> None:
        self._parts: list[tuple[Signal, Signal]] = [(np.zeros(0), np.zeros(0))]
        self._unthinned = 0
        self._count, self._mean, self._squares = 0, 0.0, 0.0  # the last is around the mean

    def add(self, t_s: Signal, values: Signal) -> None:
        if not len(values):
            return
        if self._unthinned > _MOST_UNTHINNED + len(self._parts[0][0]):
            self._parts, self._unthinned = [_thinned(*self.samples())], 0
        self._parts.append((t_s, values))
        self._unthinned += len(values)
        shift, share = float(values.mean()) - self._mean, len(values) / (self._count + len(values))
        self._squares += len(values) * float(values.var()) + self._count * share * shift * shift
        self._count, self._mean = self._count + len(values), self._mean + share * shift

    def samples(self) -> tuple[Signal, Signal]:
        t_s, values = map(np.concatenate, zip(*self._parts, strict=True))
        return t_s, values

    def statistic(self, name: str) -> float:
        values = self.samples()[1]
        if name in _OF_MOMENTS and len(values) < self._count:  # these two have the same moments
            values = self._mean + math.sqrt(self._squares / self._count) * np.array([-1.0, 1.0])
        return float(STATISTICS[name](values))


def _thinned(t_s: Signal, values: Signal) -> tuple[Signal, Signal]:
    is_kept = np.ones(len(values), bool)
    highest, lowest = (x.accumulate(values[:0:-1])[::-1] for x in (np.maximum, np.minimum))
    is_kept[:-1] = (values[:-1] > highest) | (values[:-1] < lowest)
    is_kept[np.flatnonzero(np.isnan(values))[-1:]] = True
    is_kept[[values.argmin(), values.argmax()]] = True
    return t_s[is_kept], values[is_kept]
