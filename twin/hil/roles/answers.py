"""Paced lock-step: whether a real-time run waits for its peer's answer to the newest sample."""

import time

from ...scenario.hil import Hil
from ..pacing import Pacer

_STREAK = 20  # answers in time, after which a peer counts as one that answers each sample


class AnswerWatch:
    """A peer that answers each sample is waited for; any other must not hold up the clock.

    A peer whose answers name their sample is trusted from the start. Others earn it by a streak.
    """

    def __init__(self, settings: Hil, pacer: Pacer, is_stamped: bool) -> None:
        self._settings, self._pacer = settings, pacer
        self._may_wait = bool(settings.udp and settings.grace_s)
        self._streak = _STREAK * is_stamped
        self._late_from_s: float | None = None
        self.is_answered = False  # for the newest sample
        self.awaited = self.given_up = 0
        self.greatest_lag_s = 0.0

    @property
    def is_owed(self) -> bool:
        """Whether the run should wait for an answer before it steps."""
        return not self.is_answered and self._may_wait and self._streak >= _STREAK

    def wait_left_s(self, due_s: float) -> float:
        """Return how much longer the tick that is due at this time of the run may wait."""
        now_s, lag_s = time.perf_counter(), -self._pacer.left_s(due_s)
        if self._late_from_s is None:
            self._late_from_s = now_s
        grace_s = self._late_from_s + self._settings.grace_s - now_s
        return min(grace_s, self._settings.max_lag_s - lag_s)

    def give_up(self, due_s: float) -> str:
        """Stop waiting for this peer, and return why."""
        settings, lag_s = self._settings, -self._pacer.left_s(due_s)
        self._streak, self.given_up = 0, self.given_up + 1
        self._pacer.ease(lag_s)
        if lag_s >= settings.max_lag_s:
            return f"the run fell {lag_s:.2g} s behind the clock (max_lag_s)"
        return f"a sample had no answer for {settings.grace_s:g} s (grace_s)"

    def close_tick(self, due_s: float) -> None:
        if self._late_from_s is not None:
            self.greatest_lag_s = max(self.greatest_lag_s, -self._pacer.left_s(due_s))
            self.awaited, self._late_from_s = self.awaited + self.is_answered, None
        self._streak = self._streak + 1 if self.is_answered and not self._pacer.is_easing else 0
        self.is_answered = False

    def figures(self) -> dict[str, float]:
        return {
            "awaited": self.awaited,
            "given_up": self.given_up,
            "greatest_lag_s": max(self.greatest_lag_s, self._pacer.worst_lateness_s),
        }
