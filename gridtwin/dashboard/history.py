"""What the page plots of one sensor: its newest cycles, and a mean for each cycle before."""

import math
from base64 import b64encode
from collections import deque
from itertools import takewhile
from typing import Any

import numpy as np

from ..twin.core.signals import CHANNEL_COUNT, RECEIVED
from ..twin.hil.stream import Samples

WAVE_CYCLES = 4
TREND_S = 20.0
_WAVE_COLUMNS = 6
_MOST_WAVE_POINTS = 600


class History:
    """One sensor's recent samples, from which the dashboard's plots are drawn."""

    def __init__(self, rate_hz: float, f_hz: float) -> None:
        self._rate_hz, self._per_mean = rate_hz, max(round(rate_hz / f_hz), 1)
        self._kept = (WAVE_CYCLES + 2) * self._per_mean
        self._samples, self._count = np.zeros((2, 0, CHANNEL_COUNT)), 0
        self._means: deque[Samples] = deque(maxlen=math.ceil(TREND_S * f_hz))  # time, truth, ...

    @property
    def newest(self) -> list[float | None]:
        """The last cycle's mean of each received column."""
        means = self._means[-1][1 + RECEIVED * CHANNEL_COUNT :].tolist() if self._means else []
        return [x if math.isfinite(x) else None for x in means]

    def add(self, first: int, block: Samples) -> None:
        if first < self._count:
            self._means.clear()
        kept = self._samples if first == self._count else self._samples[:, :0]
        samples, size = np.concatenate([kept, block], axis=1), self._per_mean
        self._count = first + block.shape[1]
        origin, end = self._count - samples.shape[1], self._count // size
        start = max(first // size, -(-origin // size))
        if start < end:
            cycles = samples[:, start * size - origin : end * size - origin]
            means = cycles.reshape(2, end - start, size, -1).mean(axis=2)
            t_s = (np.arange(start, end) * size + (size - 1) / 2) / self._rate_hz
            self._means.extend(np.column_stack([t_s, *means]))
        self._samples = samples[:, -self._kept :]

    def frame(self, after_s: float) -> dict[str, Any]:
        """Return rows of time, truth and received, as doubles: the waves, and the newer means."""
        size = self._samples.shape[1]
        shown = slice(None, None, size // _MOST_WAVE_POINTS + 1)
        t_s = np.arange(self._count - size, self._count)[shown] / self._rate_hz
        waves = np.column_stack([t_s, *self._samples[:, shown, :_WAVE_COLUMNS]])
        is_fresh = not self._means or not self._means[0][0] <= after_s <= self._means[-1][0]
        means = list(takewhile(lambda row: is_fresh or row[0] > after_s, reversed(self._means)))
        return {"waves": _encoded(waves), "means": _encoded(means[::-1]), "is_fresh": is_fresh}


def _encoded(rows: Samples | list[Samples]) -> str:
    return b64encode(np.asarray(rows, "<f8").tobytes()).decode()
