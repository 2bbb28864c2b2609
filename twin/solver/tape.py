"""The array that sensors record into, and the check that it fits in memory."""

import copy
import math
from collections.abc import Sequence

import numpy as np
import psutil
from numpy.typing import ArrayLike

from ..core.arrays import Integers
from ..core.errors import ScenarioError
from ..core.signals import CHANNEL_COUNT, ON_STEP, Tape
from .cycles import cycle_rows

ROW_BYTES = 2 * CHANNEL_COUNT * 8
_ALWAYS_FITS_BYTES = 50e6
# The rest is for the table that a recording usually becomes.
_USABLE_SHARE = 0.4


def refuse_if_too_large(size_bytes: float) -> None:
    if size_bytes > _ALWAYS_FITS_BYTES:
        usable = _USABLE_SHARE * psutil.virtual_memory().available
        if size_bytes > usable:
            cause = (
                f"recording this needs {size_bytes / 1e9:.3g} GB of memory, and "
                f"{usable / 1e9:.3g} GB can be used; shorten it, lower the sensors' rate_hz, "
                "ask for fewer runs, or write it to disk with --stream"
            )
            raise ScenarioError(("duration_s",), cause)


def samples_by(step: int, steps_per_sample: float) -> int:
    """Return how many samples, the one at t = 0 included, are complete at a step."""
    return math.floor((step + ON_STEP) / steps_per_sample) + 1


class Tapes:
    """One stretch of rows for each sensor, after room for its delay and one cycle."""

    def __init__(self, lanes: int, steps_per_sample: Sequence[float], leads: Sequence[int]) -> None:
        self.steps_per_sample, self._leads = steps_per_sample, leads
        self.array: Tape = np.zeros((lanes, 2, 0, CHANNEL_COUNT))
        self.first_rows: list[int] = []  # where sample 0 is, or would be had it been kept
        self.last_step = -1
        self._starts: list[int] = []  # each sensor's oldest sample that there is room for

    def reserve(self, last_step: int, kept_from_step: int = 0) -> None:
        """Make room up to a step, and drop what is older than another. This moves `first_rows`."""
        starts = np.array(self.counts(kept_from_step)) - 1 - self._leads
        sizes = self.counts(last_step) - starts + 1
        refuse_if_too_large(len(self.array) * int(sizes.sum()) * ROW_BYTES)
        array = np.zeros((len(self.array), 2, sizes.sum(), CHANNEL_COUNT))
        first_rows = (np.cumsum(sizes) - sizes - starts).tolist()
        oldest = map(max, starts.tolist(), self._starts)
        kept = zip(self.first_rows, first_rows, oldest, self.counts(self.last_step), strict=False)
        for old, new, start, count in kept:
            array[:, :, new + start : new + count] = self.array[:, :, old + start : old + count]
        self.array, self.first_rows, self.last_step = array, first_rows, last_step
        self._starts = starts.tolist()

    def lengthen_leads(self, other: "Tapes") -> bool:
        """Allow for another tape's delays from the next `reserve`, and say if one is needed."""
        before, self._leads = self._leads, list(map(max, self._leads, other._leads))
        return self._leads != before

    def counts(self, step: int) -> list[int]:
        return [samples_by(step, steps) for steps in self.steps_per_sample]

    def cycles(self, lanes: ArrayLike, side: int, rows: Integers, per_cycle: Tape) -> Tape:
        """Return `over_cycle` of every column at these rows, with which the rest broadcasts."""
        newest = (np.multiply(lanes, 2) + side) * self.array.shape[2] + rows
        samples = self.array.reshape(-1, CHANNEL_COUNT)
        found = cycle_rows(samples, newest.ravel(), (per_cycle + 0.0 * newest).ravel())
        return found.reshape(*newest.shape, CHANNEL_COUNT)

    def copied(self, step: int) -> "Tapes":
        """Return a copy with room only for what is recorded by `step`."""
        tapes = copy.copy(self)
        tapes.last_step = step
        tapes.reserve(step)
        return tapes

    def recorded(self, lane: int, from_step: int, step: int) -> list[Tape]:
        """Return each sensor's samples over (truth or received, sample, channel).

        They start with the newest one at `from_step`.
        """
        tape = self.array[lane]
        tape.flags.writeable = False
        spans = zip(self.first_rows, self.counts(from_step), self.counts(step), strict=True)
        return [tape[:, row + first - 1 : row + end] for row, first, end in spans]
