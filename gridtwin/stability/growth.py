"""A mode that grows fast, read straight from a nudged run.

A cycle map misses two such kinds: one near half the step rate, and one that reaches a limit
within the cycle.
"""

import math
from typing import NamedTuple

import numpy as np

from ..twin.core.arrays import Floats
from .point import Copies, Point, UnsettledError
from .slots import Role
from .states import States

_NUDGE, _GROWN, _LIMITED = 1e-8, 1e-5, 1e-3  # of each state's scale
_WATCHED_CYCLES, _LOOKS_A_CYCLE = 25, 8
_MOST_IN_A_CYCLE = 1e4
_FEWEST_STEPS = 3  # a sudden jump is a switch that has acted a step apart, and no mode
_FINENESS = 16  # of the spectrum, over the window's own


class Runaway(NamedTuple):
    """A rough eigenvalue, and how far it has moved each state."""

    s: complex
    shape: Floats


class RunawayError(UnsettledError):
    """A mode grows too fast for the others to be found."""

    def __init__(self, runaway: Runaway, states: States) -> None:
        super().__init__(
            f"the plant is unstable: a mode near {runaway.s.imag / math.tau:.0f} Hz grows at about "
            f"{runaway.s.real:.0f}/s, which is too fast for the rest to be linearised"
        )
        self.runaway, self.states = runaway, states


def runaway_of(point: Point, states: States) -> Runaway | None:
    """Return a mode that swamps a nudge within some cycles. Raise if it does so within one."""
    stride = math.ceil(point.nominal_cycle / _LOOKS_A_CYCLE)
    looks = _WATCHED_CYCLES * _LOOKS_A_CYCLE
    nudge = np.random.default_rng(0).uniform(-1, 1, len(states.scale))
    # A large response is not yet growth, so it must grow as much again.
    for _ in range(2):
        shape, apart = nudge, _differences(point, states, nudge, 0, stride, looks)
        if not (sizes := np.abs(apart).max(axis=1))[-1] > _LIMITED:
            return None
        nudge = apart[-1] / sizes[-1]
    first = max(np.flatnonzero(sizes < _GROWN).max(initial=0), len(sizes) - 4 * _LOOKS_A_CYCLE)
    wave = _differences(point, states, shape, first * stride, 1, (len(sizes) - first) * stride)
    size = np.linalg.norm(wave, axis=1)
    since = np.flatnonzero(size < size[-1] * _GROWN / _LIMITED).max(initial=0)
    if len(wave) - since <= _FEWEST_STEPS:
        return None
    steps = np.arange(len(wave) - since)
    rate = max(np.polyfit(steps, np.log(size[since:]), 1)[0], 0.0)
    wave = wave[since:] * np.exp(-rate * steps)[:, None]
    shape = np.linalg.norm(wave, axis=0)
    spectrum = np.abs(np.fft.rfft(wave[:, shape.argmax()], 2 * _FINENESS * len(steps)))
    turn = math.pi * spectrum.argmax() / (len(spectrum) - 1)
    runaway = Runaway(complex(rate, turn) / point.model.step_s, shape)
    if rate * point.nominal_cycle > math.log(_MOST_IN_A_CYCLE):
        raise RunawayError(runaway, states)
    return runaway


def _differences(
    point: Point, states: States, shape: Floats, first: int, stride: int, count: int
) -> Floats:
    """Return how far two nudged runs are apart, over (look, state), while that is small."""
    copies = Copies(point, 2, first + stride * count)
    nudge = _NUDGE * states.scale * shape
    copies.write(states.slots, states.start + np.outer([1, -1], nudge))
    is_smooth = states.roles < Role.SAMPLED
    places = copies.origins + copies.addresses(states.slots * is_smooth)
    per_scale, found = is_smooth / states.scale, []
    copies.advance(first)
    for _ in range(count + 1):
        up, down = copies.data.take(places)
        found.append(np.where(is_smooth, up - down, 0) * per_scale)
        if not np.abs(found[-1]).max() < _LIMITED or len(found) > count:
            break
        copies.advance(stride)
    return np.array(found)
