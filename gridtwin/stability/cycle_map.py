"""The map from an island's states to the same states one period later.

A period is seldom a whole number of steps, so its end is read through an interpolating filter.
That filter also removes what rings near half the step rate, which is the trapezoid's doing.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..twin.core.arrays import Floats, Integers
from ..twin.core.progress import Progress
from ..twin.solver.state import NodeState
from .point import Copies, Point
from .slots import Role, sampling_period
from .states import States

# In shares of the step rate. The Kaiser window keeps both bands within 1e-8.
PASSED, _STOPPED = 0.25, 0.4
_HALF_WINDOW, _KAISER_BETA = 36, 16.7
_FEWEST_STEPS = 64
_MOST_CYCLES, _SAMPLING_MISMATCH = 12, 5e-3
_SLOPE_STEPS = 1e-3
_LARGE = 500  # states


@dataclass(frozen=True)
class CycleMap:
    """Vectors of states are in shares of their scales, and count from `states.start`."""

    point: Point
    states: States
    cycle: float  # of the fundamental, in steps
    cycles: int  # in a period

    @property
    def steps(self) -> float:
        return self.cycle * self.cycles

    @property
    def period_s(self) -> float:
        return self.steps * self.point.model.step_s

    def copies(self, starts: Floats, kind: Callable[..., Copies] = Copies) -> Copies:
        copies = kind(self.point, len(starts), max(self._sampled_at, self._last_tap))
        copies.write(self.states.slots, self.states.start + starts * self.states.scale)
        return copies

    def ends(self, copies: Copies, offset: float = 0.0) -> Floats:
        """Run copies through a period, and read them `offset` steps after its end."""
        states, is_sampled = self.states, self.states.roles == Role.SAMPLED
        taps = np.arange(self._last_tap - 2 * _HALF_WINDOW, self._last_tap) + 1
        weights = dict(zip(taps.tolist(), _weights(taps - self.steps - offset), strict=True))
        places = copies.origins + copies.addresses(states.slots[~is_sampled])
        ends, total = np.empty((copies.count, len(is_sampled))), np.zeros(places.shape)
        for stop in sorted({*weights, self._sampled_at}):
            copies.advance(stop - copies.step)
            if stop == self._sampled_at:
                ends[:, is_sampled] = copies.read(states.slots[is_sampled])
            total += weights.get(stop, 0.0) * copies.data.take(places)
        ends[:, ~is_sampled] = total
        return (ends - states.start) / states.scale

    def residual(self, offset: float = 0.0) -> Floats:
        """Return how far the start has moved after a period."""
        ends = self.ends(self.copies(np.zeros((1, len(self.states.slots)))), offset)
        return np.asarray(ends[0])

    def slope(self) -> Floats:
        """Return each state's change in a step, at the end of a period."""
        return (self.residual(_SLOPE_STEPS) - self.residual(-_SLOPE_STEPS)) / (2 * _SLOPE_STEPS)

    def jacobian(self, nudge: float, progress: Progress | None) -> Floats:
        """Return the monodromy matrix, by differences."""
        count, rest = len(self.states.slots), self.residual()
        # One branch of a large circuit moves the devices so little that one side is enough.
        is_central = (self.states.roles > Role.CIRCUIT) | (count < _LARGE)
        columns, acting = np.zeros((count, count)), self._acting(nudge)
        for chunk in self.point.chunks(len(acting)):
            starts, both = self._nudged(acting[chunk], nudge), is_central[acting[chunk]]
            ends = self.ends(self.copies(np.vstack([starts, -starts[both]])))
            up, down = np.split(ends - rest, [len(starts)])
            up[both] = (up[both] - down) / 2
            columns[acting[chunk]] = up / nudge
            if progress:
                progress(chunk.stop / (len(acting) + 1))
        return columns.T

    def _nudged(self, states: Integers, nudge: float) -> Floats:
        return np.asarray(nudge * (states[:, None] == np.arange(len(self.states.slots))))

    def _acting(self, nudge: float) -> Integers:
        """Leave out the voltages that a step overwrites before anything has read them."""
        slots = self.states.slots
        is_idle = np.isin(slots, self.point.slots.of(NodeState, "v"))
        voltages = np.flatnonzero(is_idle)
        for chunk in self.point.chunks(len(voltages)):
            copies = self.copies(self._nudged(np.append(voltages[chunk], -1), nudge))
            copies.advance(1)
            ends = copies.read(slots)
            is_idle[voltages[chunk]] = (ends[:-1] == ends[-1]).all(axis=1)
        return np.flatnonzero(~is_idle)

    @property
    def _last_tap(self) -> int:
        return math.floor(self.steps) + _HALF_WINDOW

    @cached_property
    def _sampled_at(self) -> int:
        """Sampled states jump, so they are read as they are, at the same point of their clock."""
        period = _period_of(self.point, self.states)
        return period * max(round(self.steps / period), 1)


def cycle_map(point: Point, states: States, cycle: float) -> CycleMap:
    """Take the fewest cycles that also hold whole periods of a controller that is in the loop."""
    fewest = math.ceil(_FEWEST_STEPS / cycle)
    cycles = np.arange(fewest, fewest + _MOST_CYCLES)
    periods = cycles * cycle / _period_of(point, states)
    mismatch = np.maximum(np.abs(periods.round() / periods - 1), _SAMPLING_MISMATCH)
    best = mismatch.argmin() if (states.roles == Role.SAMPLED).any() else 0
    return CycleMap(point, states, cycle, int(cycles[best]))


def _period_of(point: Point, states: States) -> int:
    return sampling_period(point.model.memory) if (states.roles == Role.SAMPLED).any() else 1


def _weights(distance: Floats) -> Floats:
    window = np.i0(_KAISER_BETA * np.sqrt(1 - (distance / (_HALF_WINDOW + 0.01)) ** 2))
    weights = window * np.sinc((PASSED + _STOPPED) * distance)
    return np.asarray(weights / weights.sum())
