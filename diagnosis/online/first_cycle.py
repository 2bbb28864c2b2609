"""A run's first cycle fills the first windows, and so makes a brief transient look lasting."""

from typing import Any

import numpy as np

from ...twin.core.arrays import Floats, Integers

_UNSEEN, _HEALTHY, _ODD = range(3)
_LEAST_HEALTH = 0.7


class FirstCycle:
    """Whether each lane's first look was healthy. If not, no fault is named before `until_s`."""

    def __init__(self, lanes: int, until_s: float, healthy: int) -> None:
        self._found, self._until_s, self._healthy = np.zeros(lanes, np.int8), until_s, healthy

    def restart(self, lanes: Any) -> None:
        self._found[lanes] = _UNSEEN

    def are_misled(self, lanes: Integers, times: Floats, proba: Floats) -> Any:
        """Take looks in order, with their classes' probabilities. Say which must not count."""
        if not (is_early := times < self._until_s).any():
            return is_early
        is_odd = proba[:, self._healthy] < _LEAST_HEALTH
        if len(new := (self._found[lanes] == _UNSEEN).nonzero()[0][::-1]):  # so the first stays
            self._found[lanes[new]] = np.where(is_odd[new], _ODD, _HEALTHY)
        return is_early & (self._found[lanes] == _ODD) & is_odd
