"""The parts of a replayed run, joined for its report."""

import math
from collections import deque
from dataclasses import replace

import numpy as np

from ..twin.core.signals import CHANNEL_COUNT
from ..twin.simulation.recording.recording import Recording
from ..twin.solver.tape import ROW_BYTES

_MOST_BYTES = 600e6


class Joiner:
    """Keeps the newest parts that fit in memory. What a silent peer never sent is NaN."""

    def __init__(self) -> None:
        self.parts = deque[Recording]()

    def add(self, part: Recording) -> None:
        rates = [part.scenario.rate_of(sensor) for sensor in part.scenario.sensors]
        if self.parts and part.duration_s < self.parts[-1].duration_s:  # a peer's clock restarted
            self.parts.clear()
        self.parts.append(replace(part, samples=[tape.copy() for tape in part.samples]))
        oldest_s = part.duration_s - _MOST_BYTES / ROW_BYTES / sum(rates)
        while self.parts[0].duration_s < oldest_s:
            self.parts.popleft()

    def joined(self) -> Recording:
        first, last, samples, firsts = self.parts[0], self.parts[-1], [], []
        for row in range(len(last.samples)):
            blocks = [(x.first_samples[row], x.samples[row]) for x in self.parts]
            # A sensor that the peer does not send has no samples.
            blocks = [(at, block) for at, block in blocks if block.size] or [(0, _nothing(1))]
            start, end = blocks[0][0], blocks[-1][0] + blocks[-1][1].shape[1]
            samples.append(tape := _nothing(end - start))
            for at, block in blocks:
                tape[:, at - start : at - start + block.shape[1]] = block
            firsts.append(start)
        start_s = first.first_samples[0] / first.scenario.rate_of(first.scenario.sensors[0])
        return replace(last, start_s=start_s, samples=samples, first_samples=firsts)


def _nothing(count: int) -> np.typing.NDArray[np.float64]:
    return np.full((2, count, CHANNEL_COUNT), math.nan)
