"""What the attacker can do in a step, and the budget that holds it back."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....twin.core.arrays import Integers
from ....twin.core.errors import InputError
from .streams import DURATION_S, Streams

KINDS = ("none", "bias", "noise", "hold", "zero", "replay")
NONE, BIAS, NOISE, HOLD, ZERO, REPLAY = range(len(KINDS))
ATTACK_TYPES = ("bias", "bias", "noise", "replay", "replacement", "replay")  # that run the KINDS
SIZES_PU = np.array([0.05, -0.05, 0.025, -0.025, 0.01, -0.01, 0.003, -0.003])
BUDGET_S, BUDGET_SHARE = 0.1, 0.4
FIFTHS, EIGHTHS = 5, 8
KIND, SIZE, LENGTH, START, CYCLES, PHASE, SAMPLES, CHANNELS = range(8)  # entries of an action


class AttackMove(NamedTuple):
    """One step's attack in each lane. It covers the samples from `first` up to `end`."""

    kind: Integers
    first: Integers
    end: Integers
    size: NDArray[np.float64]  # a share of full scale, or a delay in samples
    columns: NDArray[np.bool_]  # over (lane, column)


class ActionSet:
    """The actions on some streams. The signals that the observer reads are chosen one by one."""

    def __init__(self, streams: Streams, signals: Sequence[str]) -> None:
        self.signals, self._step, self._cycle = list(signals), streams.step, streams.cycle
        self.names = ["kind", "size", "length", "start"]
        self.names += ["delay_cycles", "delay_eighths", "delay_samples", *signals, "other channels"]
        delays = [round(DURATION_S * streams.meters[0].f_hz), EIGHTHS]
        delays.append(math.ceil(self._cycle / EIGHTHS))
        self.choices = np.array(
            [len(KINDS), len(SIZES_PU), FIFTHS, FIFTHS, *delays, *[2] * (len(signals) + 1)]
        )
        self._groups = np.zeros((len(signals) + 1, streams.x.shape[2]), bool)
        for signal, column in streams.columns.items():
            self._groups[signals.index(signal) if signal in signals else -1, column] = True

    def checked(self, actions: Any, lanes: int) -> Integers:
        given = np.asarray(actions)
        if given.shape != (shape := (lanes, len(self.choices))) or given.dtype.kind not in "iu":
            found = f"{given.dtype} of shape {given.shape}"
            raise InputError(f"actions should be integers of shape {shape}, not {found}")
        if len(wrong := np.argwhere((given < 0) | (given >= self.choices))):
            lane, k = wrong[0]
            cause = f"is {given[lane, k]}, not from 0 to {self.choices[k] - 1}"
            raise InputError(f"the action's {self.names[k]} {cause}")
        return given.astype(np.int64)

    def move(self, actions: Integers, now: Integers) -> AttackMove:
        """Return what the actions ask for, in a step that begins at the samples `now`."""
        kind, step = actions[:, KIND], self._step
        columns = actions[:, CHANNELS:].astype(bool) @ self._groups
        length = -(-(actions[:, LENGTH] + 1) * step // FIFTHS)
        first = now + np.minimum(actions[:, START] * step // FIFTHS, step - length)
        # A delay that reaches back before the stream loses whole cycles, and so keeps its phase.
        part = actions[:, PHASE] * self._cycle / EIGHTHS + actions[:, SAMPLES]
        cycles = np.minimum(actions[:, CYCLES], (first - part) // self._cycle)
        delay = np.rint(cycles * self._cycle + part).clip(1, first)
        share = SIZES_PU[actions[:, SIZE]]
        size = np.choose(kind, [0, share, np.abs(share), 1, 0, delay])
        is_idle = (kind == NONE) | ~columns.any(axis=1)
        return AttackMove(kind, first, first + length * ~is_idle, size, columns)


class AttackBudget:
    """Limits the share of samples that are attacked. One counts if any of its channels is."""

    def __init__(self, streams: Streams, lanes: int) -> None:
        self._step, span = streams.step, max(round(BUDGET_S * streams.rate_hz), streams.step)
        self._allowed = int(BUDGET_SHARE * span + 1e-9)
        self._touched = np.zeros((lanes, span), bool)  # the newest last

    def spend(self, move: AttackMove, now: Integers) -> AttackMove:
        """Return the move as far as it can be paid for."""
        at, touched = now[:, None] + np.arange(self._step), self._touched
        wanted = (at >= move.first[:, None]) & (at < move.end[:, None])
        used = touched.sum(axis=1, keepdims=True) - touched[:, : self._step].cumsum(axis=1)
        is_over = wanted & (used + wanted.cumsum(axis=1) > self._allowed)
        granted = wanted & ~np.logical_or.accumulate(is_over, axis=1)
        self._touched = np.concatenate([touched[:, self._step :], granted], axis=1)
        return move._replace(end=move.first + granted.sum(axis=1))

    def shares(self) -> NDArray[np.float64]:
        """Return the share that is spent, then how much of each of its ten steps was touched."""
        parts = np.array_split(self._touched, min(10, self._touched.shape[1]), axis=1)
        spent = self._touched.sum(axis=1) / max(self._allowed, 1)
        return np.column_stack([spent, *(part.mean(axis=1) for part in parts)])

    def restart(self, lanes: Any) -> None:
        self._touched[lanes] = False
