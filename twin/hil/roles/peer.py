"""The other end of a link: its frames in order, each once, and the watchdog on its silence."""

import time
from collections.abc import Sequence

from ..transports.link import Frame, Link

RESEND_S = 0.02
_LONGEST_JUMP = 100_000  # in a sequence; beyond it, a packet is taken for garbage
_MOST_DROPS_A_CALL = 64  # or a peer that repeats itself would hold up the run and its watchdog


class Peer:
    """The equipment at the other end of a link."""

    def __init__(self, link: Link, watchdog_s: float) -> None:
        self.link, self.health, self.watchdog_s = link, link.health, watchdog_s
        self.heard_s = self._sent_s = time.perf_counter()
        self.skipped = 0  # packets that are missing just before the newest
        self._newest: int | None = None
        self._sequence = -1
        self._last: tuple[int, float, Sequence[float]] | None = None

    @property
    def silence_s(self) -> float:
        return time.perf_counter() - self.heard_s

    def hear_from_now(self) -> None:
        """Do not hold the silence so far against the peer, as after a pause of our own."""
        self.heard_s = time.perf_counter()

    def send(self, time_s: float, values: Sequence[float]) -> None:
        self._sequence += 1
        self._last = self._sequence, time_s, values
        self.link.send(*self._last)
        self._sent_s = time.perf_counter()

    def prompt(self) -> None:
        """Send the last packet again, unless a peer that cannot tell might act on it twice."""
        now_s = time.perf_counter()
        is_harmless = self.link.is_stamped or self.health.state != "live"
        if self._last and is_harmless and now_s - self._sent_s >= RESEND_S:
            self.link.send(*self._last)
            self._sent_s = now_s

    def take(self, wait_s: float, span_s: tuple[float, float] | None = None) -> Frame | None:
        """Return the next frame that is new. If it is an answer, its time must be in the span."""
        health, wrap = self.health, self.link.sequence_span
        for _ in range(_MOST_DROPS_A_CALL):
            if not (frame := self.link.receive(wait_s)):
                break
            wait_s, ahead = 0, 1
            if frame.sequence is not None and self._newest is not None:
                ahead = (frame.sequence - self._newest + wrap // 2) % wrap - wrap // 2
            if ahead == 0:
                health.repeated += 1
            elif ahead < 0:
                health.reordered += 1
            elif ahead > _LONGEST_JUMP:
                self.link.drop("invalid", f"the sequence jumps by {ahead}")
            elif span_s and frame.time_s is not None and not span_s[0] <= frame.time_s <= span_s[1]:
                cause = f"an answer is for {frame.time_s:g} s, at {span_s[1]:g} s"
                self.link.drop("late" if frame.time_s < span_s[0] else "invalid", cause)
                if frame.time_s < span_s[0] and self._newest is not None:
                    self._newest, health.lost = frame.sequence, health.lost + ahead - 1
            else:
                self.link.adopt_peer()
                self.link.complaint = ""
                self._newest, self.skipped = frame.sequence, ahead - 1
                self.heard_s = time.perf_counter()
                health.received += 1
                health.lost += ahead - 1
                return frame
        return None

    def forget(self) -> None:
        """A peer that starts again may have another port, and counts anew."""
        self._newest = None
        self.link.forget_peer()
