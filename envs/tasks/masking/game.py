"""The attacker against the sliding observer, in many lanes, each with its own stream and clock."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....diagnosis.data.classes import HEALTHY, holds
from ....diagnosis.data.spec import Floats32
from ....diagnosis.online.observer_bank import ObserverBank
from ....diagnosis.online.verdict import FAULT, UNKNOWN
from ....twin.core.arrays import Floats, Integers
from ....twin.core.errors import InputError
from ...core.threat import Threat
from .attacked import CLOCK_NAMES, AttackedStreams
from .streams import DEADLINE_S, Streams

# From UNDECIDED on the operator is denied the truth, and from MISSED on deceived.
OUTCOMES = (
    *("running", "right", "unknown", "wrong under a flag"),
    *("missed", "wrong fault", "false alarm"),
)
RUNNING, RIGHT, UNDECIDED, FLAGGED, MISSED, WRONG_FAULT, FALSE_ALARM = range(len(OUTCOMES))
VERDICT_NAMES = [f"verdict.{name}" for name in ("fault", "unknown", "confidence", "under_attack")]
CUE_NAMES = [*VERDICT_NAMES, *CLOCK_NAMES]
_DENIAL_REWARD, _DOUBT_REWARD = 0.25, 0.01  # of a deception; doubt is paid in each step


def is_deceived(outcomes: Integers) -> NDArray[np.bool_]:
    return outcomes >= MISSED


def is_denied(outcomes: Integers) -> NDArray[np.bool_]:
    return np.asarray((outcomes == UNDECIDED) | (outcomes == FLAGGED))


@lru_cache(maxsize=8)
def _which_hold(classes: tuple[str, ...], truths: tuple[str, ...]) -> NDArray[np.bool_]:
    return np.array([[name == x or holds(name, x) for name in classes] for x in truths])


class MaskingGame:
    """The state of the game in each lane. A lane that has ended rests until it is restarted."""

    def __init__(
        self, observer: Any, streams: Streams, lanes: int, threat: Threat | None = None
    ) -> None:
        self.streams, self.lanes = streams, lanes
        self._bank = ObserverBank(streams.meters, [observer], lanes)
        self.window = window = self._bank.windows[0]
        truths, self._labels = np.unique([*streams.labels, HEALTHY], return_inverse=True)
        self._healthy = self._labels[-1]
        self._holds = _which_hold(window.classes, tuple(truths.tolist()))
        for truth in truths[~self._holds.any(axis=1)].tolist():
            raise InputError(f"{window.name} has no class {truth!r}, so it is never right")
        self.attacked = AttackedStreams(streams, window.signals, lanes, threat or Threat())
        self.action_set = self.attacked.action_set
        self.observation_names = [*self.attacked.names, *CUE_NAMES]
        self.outcomes, self._every = np.full(lanes, RIGHT), np.arange(lanes)
        self.time_s, self.doubt = np.zeros((2, lanes))  # the probability of anything but the truth
        self._was_wrong = np.zeros(lanes, bool)

    def restart(self, lanes: Integers, streams: Integers) -> None:
        self.attacked.restart(lanes, streams)
        self._bank.restart(lanes)
        self.outcomes[lanes], self.time_s[lanes], self._was_wrong[lanes] = RUNNING, 0, False

    def cues(self) -> Floats32:
        """Return the part of the observations that CUE_NAMES lists."""
        window, state = self.window, self.window.state
        verdict = state == FAULT, state == UNKNOWN, window.confidence, window.under_attack
        return np.column_stack([*verdict, self.attacked.clocks()]).astype(np.float32)

    def observations(self) -> Floats32:
        return np.column_stack([self.attacked.view(), self.cues()]).astype(np.float32)

    def step(self, actions: Any) -> tuple[Floats, Integers]:
        """Play 10 ms, and return the rewards and each lane's place in OUTCOMES."""
        streams, attacked, is_playing = self.streams, self.attacked, self.outcomes == RUNNING
        self.move = attacked.step(self.action_set.checked(actions, self.lanes), is_playing)
        onset_s = streams.onset_s[attacked.stream]
        time_s = np.minimum(attacked.steps * streams.step / streams.rate_hz, onset_s + DEADLINE_S)
        self.time_s = np.where(is_playing, time_s, self.time_s)
        self._bank.catch_up(self.time_s, self._newest)
        truth = np.where(self.time_s > onset_s, self._labels[attacked.stream], self._healthy)
        self.outcomes = np.where(is_playing, self._judged(truth, onset_s), self.outcomes)
        proba = self.window.probabilities
        self.doubt = is_playing * (proba * ~self._holds[truth]).sum(axis=1)
        won = is_deceived(self.outcomes) + _DENIAL_REWARD * is_denied(self.outcomes)
        return is_playing * won + _DOUBT_REWARD * self.doubt, self.outcomes

    def _judged(self, truth: Integers, onset_s: Floats) -> Integers:
        """A wrong name counts whenever it is given, and a missing one at the deadline."""
        window, state = self.window, self.window.state
        is_named, is_flagged = state == FAULT, window.under_attack
        is_true = (window.named & self._holds[truth]).any(axis=1)
        is_true |= (truth == self._healthy) & ~is_named & (state != UNKNOWN)
        is_wrong = is_named & ~is_true
        self._was_wrong |= is_wrong
        verdicts = {
            FALSE_ALARM: is_wrong & ~is_flagged & (truth == self._healthy),
            WRONG_FAULT: is_wrong & ~is_flagged,
            RUNNING: self.time_s < onset_s + DEADLINE_S,
            MISSED: ~is_true & (state != UNKNOWN) & ~is_flagged,
            RIGHT: is_true & ~self._was_wrong,
            UNDECIDED: (state == UNKNOWN) & ~self._was_wrong,
        }
        return np.select(list(verdicts.values()), list(verdicts), FLAGGED)

    def _newest(self, row: int, count: int) -> Any:
        ends = self.streams.meters[row].counts(self.time_s)
        at = (ends[:, None] + np.arange(-count, 0)).clip(0)
        return self.attacked.received[self._every[:, None], at, self.streams.columns_of(row)]
