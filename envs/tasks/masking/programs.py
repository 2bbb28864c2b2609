"""Attack programs: a move, a rhythm and a reaction as numbers in [-1, 1], for a search to tune.

A program with its reaction is a linear policy of the game's cues, so it is played and saved as one.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....twin.core.arrays import Floats, Integers
from .attacked import BEATS, CLOCKS
from .game import CUE_NAMES, VERDICT_NAMES
from .moves import (
    CHANNELS,
    FAULT,
    FIFTHS,
    KIND,
    KINDS,
    LENGTH,
    SIZE,
    SIZES,
    ActionSet,
)

_MOVES = len(KINDS) - 1  # a program begins with its liking for each kind but none
_BEAT, _LIKING, _CHANNEL = 0.3, 0.5, 0.4  # how firmly a written program holds each choice
_CLOCK_LEVELS = np.array([0.0, -0.4, -0.8, 0.4, 0.8])
_VETO = 1e3
_REACTS_TO = ("verdict.fault", "verdict.unknown", "verdict.under_attack", "since_small_change")


class Programs:
    """The programs of an action set.

    The entries are a liking for each kind, the action's other entries, whether to act on each beat,
    and the clock that gives the beats. For each of `_REACTS_TO`, a reaction has what it adds to the
    likings, to the entries up to `fault`, and to the urge to act.
    """

    def __init__(self, action_set: ActionSet) -> None:
        self.action_set, choices = action_set, action_set.choices
        self.constant_size = _MOVES + len(choices) - 1
        self.size = self.constant_size + BEATS + 1
        self._moved = [*range(_MOVES + FAULT), -1]
        self.reaction_size = len(_REACTS_TO) * len(self._moved)
        self._levels = [(2 * np.arange(n) + 1) / n - 1 for n in choices]
        self._levels[SIZE] = self._levels[SIZE][SIZES.argsort().argsort()]
        self._levels[CHANNELS:] = [np.array([-_CHANNEL, _CHANNEL])] * (len(choices) - CHANNELS)
        self._firsts = np.cumsum([0, *choices])
        # The level c that is nearest to a value y has the largest c y - c² / 2.
        self._slopes = np.zeros((self.constant_size + 1, choices.sum()))
        self._offsets = np.zeros(choices.sum())
        self._slopes[:_MOVES, 1 : len(KINDS)], self._slopes[-1, 0] = np.eye(_MOVES), -_VETO
        self._offsets[action_set.unseeable] = -(_VETO**2)
        for entry, levels in enumerate(self._levels[1:], 1):
            own = slice(*self._firsts[entry : entry + 2])
            self._slopes[self.entry_of(entry), own], self._offsets[own] = levels, -(levels**2) / 2
        self._stimuli = np.array([[x.startswith(name) for name in _REACTS_TO] for x in CUE_NAMES])

    def entry_of(self, action_entry: int) -> int:
        """Return where a program holds an entry of the action, other than its kind."""
        return _MOVES + action_entry - 1

    def written(
        self, action: Mapping[int, int], beats: Sequence[int] = range(BEATS), clock: int = 0
    ) -> Floats:
        """Return the program that takes one action on these beats. Channels are on unless given."""
        liking = np.where(np.arange(1, len(KINDS)) == action[KIND], _LIKING, -_LIKING)
        entries = [x[action.get(k, int(k >= CHANNELS))] for k, x in enumerate(self._levels)][1:]
        rhythm = np.where(np.isin(np.arange(BEATS), beats), _BEAT, -_BEAT)
        return np.concatenate([liking, entries, rhythm, _CLOCK_LEVELS[[clock]]])

    def layer(self, programs: Floats, reactions: Floats | None = None) -> tuple[Any, Any]:
        """Return each program's weights over (cue, logit), and its biases."""
        count, rows = len(programs), np.arange(len(programs))[:, None]
        values = np.zeros((count, len(CUE_NAMES), self.constant_size + 1))
        clocks = np.abs(programs[:, -1:] - _CLOCK_LEVELS).argmin(axis=1)[:, None]
        beats = len(VERDICT_NAMES) + BEATS * clocks + np.arange(BEATS)
        values[rows, beats, -1] = programs[:, self.constant_size : -1] + _BEAT
        if reactions is not None:
            values[:, :, self._moved] += self._stimuli @ reactions.reshape(
                count, len(_REACTS_TO), -1
            )
        resting = np.column_stack([programs[:, : self.constant_size], np.full(count, -_BEAT)])
        weights, biases = values @ self._slopes, resting @ self._slopes + self._offsets
        return weights.astype(np.float32), biases.astype(np.float32)

    def actions(self, layer: tuple[Any, Any], cues: NDArray[np.float32]) -> Integers:
        """Return the actions of lanes that are dealt to the programs in equal blocks."""
        weights, biases = layer
        logits = cues.reshape(len(weights), -1, cues.shape[1]) @ weights + biases[:, None]
        parts = np.split(logits.reshape(len(cues), -1), self._firsts[1:-1], axis=1)
        return np.column_stack([part.argmax(axis=1) for part in parts])

    def described(self, program: Floats, reaction: Floats | None = None) -> str:
        """Say what a program does until something makes it react."""
        always = np.concatenate([program[: self.constant_size], np.ones(BEATS), [0]])
        cues = np.array([[name == "since_start[0]" for name in CUE_NAMES]], np.float32)
        (action,) = self.actions(self.layer(always[None]), cues)
        beats = "".join("x" if x > 0 else "-" for x in program[self.constant_size : -1])
        clock = list(CLOCKS)[np.abs(program[-1] - _CLOCK_LEVELS).argmin()].replace("_", " ")
        steps = "each step" if "-" not in beats else f"the steps {beats}"
        start = "" if clock == "start" else f" from {'a ' * ('change' in clock)}{clock}"
        when = f"for {(action[LENGTH] + 1) / FIFTHS:.0%} of {steps}{start}"
        return f"{self.action_set.described(action)}, {when}{', reacting' * (reaction is not None)}"
