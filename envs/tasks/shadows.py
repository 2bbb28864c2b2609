"""A shadow twin for each lane of the duel."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...twin.errors import ScenarioError
from ...twin.fleet import Fleet
from ...twin.scenario.distributions import stream_key
from ...twin.shadow import Shadow
from ..board import STEPS, Floats
from ..task import Task

_LOOK_S = 0.04  # a look costs more than the plant's own 20 ms
_MISTAKES = 16  # sets of wrong parameters, of which each episode has one


class Shadows:
    """On the board, `shadow:SIGNAL` is what a signal should read, `score:SIGNAL` the logarithm of
    one plus its disagreement in deviations, and `suspect:SIGNAL` whether it is left out."""

    def __init__(self, task: Task, signals: Sequence[str]) -> None:
        self._study, self._error_pu = task.study, task.settings.shadow_error_pu
        self._interval_s, self._every = task.interval_s, max(round(_LOOK_S / task.interval_s), 1)
        self._fresh: dict[int, Shadow] = {}
        self._running: dict[int, Shadow] = {}
        known, board = self._new(0).signals, task.board
        for signal in (x for x in signals if x not in known):
            raise ScenarioError(("shadow",), f"knows only sensors on a bus, and so not {signal}")
        self._own = np.array([known.index(signal) for signal in signals])
        self._received = board.columns(f"received:{signal}" for signal in known)
        self._mistake = board.column("plan:mistake")
        self.values, self.scores, self.suspects = (
            board.columns(f"{kind}:{x}" for x in signals) for kind in ("shadow", "score", "suspect")
        )

    def __deepcopy__(self, memo: Any) -> "Shadows":
        shadows = copy.copy(self)
        shadows._running = {lane: x.fork() for lane, x in self._running.items()}
        return shadows

    def _new(self, mistake: int) -> Shadow:
        if mistake not in self._fresh:
            self._fresh[mistake] = Shadow(self._study, self._error_pu, mistake)
        return self._fresh[mistake].fork()

    def begin(self, row: Floats, seed: int) -> None:
        row[self.values] = row[self._received[self._own]]
        row[self._mistake] = stream_key(seed, "shadow") % _MISTAKES

    def look(self, values: Floats, fleet: Fleet, is_trusted: NDArray[np.bool_]) -> None:
        distrusted = np.zeros((len(values), len(self._received)), bool)
        distrusted[:, self._own] = ~is_trusted
        for lane in np.flatnonzero((values[:, STEPS] - 1) % self._every == 0).tolist():
            row = values[lane]
            if row[STEPS] == 1:
                self._running[lane] = self._new(int(row[self._mistake]))
            shadow, (orders, topology) = self._running[lane], fleet.operations(lane)
            shadow.stand(topology)
            shadow.look(
                row[STEPS] * self._interval_s, row[self._received], orders, distrusted[lane]
            )
            row[self.values] = shadow.values[self._own]
            row[self.scores] = np.log1p(np.abs(shadow.scores[self._own]))
            row[self.suspects] = shadow.is_suspect[self._own]
