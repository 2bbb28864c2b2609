"""What the page plots of one sensor: its newest samples, and a mean for each cycle before."""

import math
from collections import deque

import numpy as np

from ..twin.core.signals import CHANNEL_COUNT, RECEIVED
from ..twin.hil.stream import KEPT_S, Samples

TREND_S = 20.0


class History:
    """Blocks are over (truth or received, sample, column), and come with the first's number."""

    def __init__(self, rate_hz: float, f_hz: float) -> None:
        self.rate_hz, self.per_mean = rate_hz, max(round(rate_hz / f_hz), 1)
        self._blocks, self._count, self._kept = deque[Samples](), 0, 0
        self._means = deque[tuple[int, Samples]]()  # each with its cycle's number

    @property
    def newest(self) -> list[float | None]:
        """The last cycle's mean of each received column."""
        means = self._means[-1][1][RECEIVED].tolist() if self._means else []
        return [x if math.isfinite(x) else None for x in means]

    def add(self, first: int, block: Samples) -> None:
        if first != self._count:
            self._blocks, self._kept = deque(), 0
        if first < self._count:
            self._means.clear()
        self._blocks.append(block)
        self._count, self._kept = first + block.shape[1], self._kept + block.shape[1]
        size = self.per_mean
        origin, samples = self.recent(block.shape[1] + first % size)
        start, end = -(-origin // size), self._count // size
        if start < end:
            cycles = samples[:, start * size - origin : end * size - origin]
            means = cycles.reshape(2, end - start, size, -1).mean(axis=2).swapaxes(0, 1)
            self._means.extend(zip(range(start, end), means, strict=True))
        while self._means and (end - self._means[0][0]) * size > TREND_S * self.rate_hz + size:
            self._means.popleft()
        while self._kept - self._blocks[0].shape[1] > KEPT_S * self.rate_hz:
            self._kept -= self._blocks.popleft().shape[1]

    def recent(self, count: int) -> tuple[int, Samples]:
        """Return up to this many of the newest samples, after the first one's number."""
        blocks, found = [np.zeros((2, 0, CHANNEL_COUNT))], 0
        for block in reversed(self._blocks):
            if found >= count:
                break
            blocks.append(block[:, found - count :])
            found += blocks[-1].shape[1]
        return self._count - found, np.concatenate(blocks[::-1], axis=1)

    def trend(self) -> tuple[float, Samples]:
        """Return the middle of the first cycle, and a block of means with NaN in any gap."""
        if not self._means:
            return 0.0, np.full((2, 1, CHANNEL_COUNT), np.nan)
        cycles, rows = zip(*self._means, strict=True)
        means = np.full((cycles[-1] - cycles[0] + 1, 2, CHANNEL_COUNT), np.nan)
        means[np.array(cycles) - cycles[0]] = rows
        return ((cycles[0] + 0.5) * self.per_mean - 0.5) / self.rate_hz, means.swapaxes(0, 1)
