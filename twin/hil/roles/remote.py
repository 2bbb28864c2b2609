"""The Remote role: a plant outside, behind the methods that environments use on a twin."""

import math
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from ...core.errors import InputError, ScenarioError, suggest
from ..run import CHORES_EVERY_S
from ..signals import READY, RESET
from ..transports.link import Frame
from .linked import Bench
from .monitor import MonitorRun
from .peer import RESEND_S
from .safety import Limiter, limit_of

_READY_WITHIN_S = 30.0
_FAREWELLS = 3  # the safe state is sent this often at the end, since a packet may be lost
_MOST_DRAINED = 100_000


class PeerLost(RuntimeError):
    """The plant is silent or not ready. It has been sent the safe state."""


class RemoteRun(MonitorRun):
    """One packet of commands answers each frame. Its clock starts at zero with each `reset`.

    Whenever its user has not called for `watchdog_s`, a thread commands the safe state.
    """

    safe_state = "it is sent the safe values"

    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        twin, signals = bench.twin, bench.signals
        self.limits = [limit_of(w, twin.scenario, self.start.network.f_hz) for w in signals.sent]
        for wire, limit in zip(signals.sent, self.limits, strict=True):
            if limit.safe is None:
                raise ScenarioError(wire.place, f"{wire.name} needs a safe value, as a number")
        self._limiter = Limiter(self.limits, 1 / signals.rate_hz)
        self._rows = {wire.name: k for k, wire in enumerate(signals.sent)}
        self._asked = self._limiter.go_safe()
        self._columns = {wire.name: k for k, wire in enumerate(signals.received)}
        self._peer_time_s, self._frame_samples = 0.0, 1
        self._goal, self._commanded_at = 0.0, 0  # in samples
        self.slips = 0  # times that its user was so late that time was skipped
        self._is_in_episode, self._is_safe = False, True
        self._lock, self._closing, self._used_s = threading.RLock(), threading.Event(), 0.0
        self._guard = threading.Thread(target=self._watch_over_user, name="guard", daemon=True)

    @property
    def time_s(self) -> float:
        return self.stream.time_s

    @property
    def lead(self) -> int:
        """How many samples the peer is ahead of the time that `advance` was asked for."""
        return self._next - math.floor(self._goal + 1e-6)

    def flag(self, name: str) -> bool | None:
        """Return the peer's newest `ready` or `connected`, if it is in the map."""
        return self._newest[self._columns[name]] >= 0.5 if name in self._columns else None

    def read(self, signal: Any, truth: bool = False) -> Any:
        """Return the newest sample. Its truth is what the peer sent, before any attack."""
        return self.stream.read(signal, truth)

    def command(self, set_points: Mapping[str, float]) -> None:
        """Set what the next `advance` sends."""
        with self._lock:
            for name, value in set_points.items():
                if name not in self._rows or name == RESET:
                    raise InputError(f"hil.send has no {name}{suggest(name, self._rows)}")
                if not math.isfinite(value):
                    self._go_safe()
                    raise InputError(f"{name} is {value}, so the safe state was sent instead")
            cut = {getattr(attack, "inverter", None) for attack in self._acting()}
            for name, value in set_points.items():
                if name.partition(".")[0] not in cut:
                    self._asked[self._rows[name]] = value

    def reset(self) -> None:
        """Command the safe state, and wait until the peer is ready."""
        with self._lock:
            if not self._guard.ident:
                self._guard.start()
            self._is_in_episode, self.failure, self.is_stopped = False, None, False
            self._asked = self._limiter.go_safe()
            self._drain()
            deadline_s = time.monotonic() + (wait_s := self.settings.wait_s or _READY_WITHIN_S)
            for is_resetting in (True, False):
                if not is_resetting:
                    self._notice("reset", "an episode begins")
                    self._begin()
                while not (
                    self._exchange(self._safe(is_resetting), deadline_s)
                    and self.flag(READY) is not False
                ):
                    if time.monotonic() > deadline_s or self.is_stopped:
                        self._lose(self._with_complaint(f"the peer was not ready in {wait_s:g} s"))
            self._is_in_episode, self._is_safe, self._used_s = True, True, time.monotonic()
            self._goal, self._commanded_at = 1, self._next - self._frame_samples
            self._flush()

    def advance(self, seconds: float) -> None:
        """Send the commands until the peer's clock has moved on by this much.

        A call that comes late is made up for; but past `late_s`, that time is skipped.
        """
        with self._lock:
            if not self._is_in_episode:
                raise PeerLost("the remote plant needs a reset")
            self._drain()
            if self.lead > self._frame_samples + self.settings.late_s * self._rate_hz:
                self._goal, self.slips = self._next, self.slips + 1
            self._goal += seconds * self._rate_hz
            if self.lead >= 0:
                self._send(self._commands(), self._peer_time_s)
            while self.lead < 0:
                deadline_s = time.monotonic() + self.peer.watchdog_s
                if not self._exchange(self._commands(), deadline_s):
                    cause = f"the peer was silent for {self.peer.watchdog_s:g} s"
                    if not self.is_stopped:
                        self._notice_silence(f"{cause}; {self.safe_state}")
                    self._lose(self._with_complaint(cause))
            self._drain()
            self._flush()
            self._used_s = time.monotonic()

    def end_episode(self) -> None:
        """Command the safe state until the next `reset`."""
        with self._lock:
            self._is_in_episode = False
            self._go_safe()

    def close(self) -> None:
        self._closing.set()
        if self._guard.ident:
            self._guard.join()
            self._is_in_episode = False
            for _ in range(_FAREWELLS):
                self._drain()
                self._go_safe()
                time.sleep(RESEND_S)
            self._finish()

    def _tick(self) -> None:
        """With no policy, hold the safe state."""
        try:
            if not self._is_in_episode:
                self.reset()
            self.advance(CHORES_EVERY_S)
        except PeerLost:
            self.stop()

    def _attend(self) -> None:
        with self._lock:
            super()._attend()

    def _finish(self) -> None:
        with self._lock:
            super()._finish()

    def _exchange(self, commands: Sequence[float], deadline_s: float) -> bool:
        self._send(commands, self._peer_time_s)
        while not (frame := self.peer.take(CHORES_EVERY_S)):
            self.peer.prompt()
            self._attend()
            if time.monotonic() > deadline_s or self.is_stopped:
                return False
            if not self._is_in_episode and self.peer.silence_s > self.peer.watchdog_s:
                self.peer.forget()
        self._hear(frame)
        self._attend()
        return True

    def _drain(self) -> None:
        for _ in range(_MOST_DRAINED):
            if not (frame := self.peer.take(0)):
                return
            self._hear(frame)

    def _take(self, frame: Frame) -> None:
        before = self._next
        super()._take(frame)
        self._frame_samples = len(frame.values) // self._width
        self._peer_time_s = frame.time_s or 0.0
        is_unfit = self.failure or self.flag(READY) is False or self._next <= before
        if self._is_in_episode and is_unfit:
            self._lose(self.failure or "the peer is no longer ready, or its clock went back")

    def _begin(self) -> None:
        self._flush()
        self.audience.episode += 1
        self.nudges.begin(self.audience.episode)
        self._next, self._origin_s, self._is_fresh, self.peer.skipped = 0, None, True, 0

    def _replay_note(self, note: dict[str, Any]) -> None:
        if note.get("kind") == "reset":
            self._begin()
        super()._replay_note(note)

    def _acting(self) -> list[Any]:
        now_s = self._next / self._rate_hz
        return [a for a in self.stream.attacks if a.at_s < now_s <= (a.end_s or math.inf)]

    def _commands(self) -> list[float]:
        wanted, acting = self._asked.copy(), self._acting()
        cut = {getattr(attack, "inverter", None) for attack in acting}
        now_s = (self._next - 1) / self._rate_hz
        for offsets in (self.nudges.dither(now_s), self.nudges.probe(now_s)):
            for name, offset in offsets.items():
                if name in self._rows and name.partition(".")[0] not in cut:
                    wanted[self._rows[name]] += offset
        for attack in acting:
            for name, value in attack.forged_set_points().items():
                if (row := self._rows.get(name)) is not None:
                    wanted[row] = value
        passed = min(self._next - self._commanded_at, self._frame_samples)
        self._commanded_at, self._is_safe = self._next, False
        self.health.limited += self._limiter.ask(wanted)
        return self._limiter.step(max(passed, 1e-9))

    def _safe(self, is_resetting: bool = False) -> list[float]:
        safe = self._limiter.go_safe()
        if RESET in self._rows:
            safe[self._rows[RESET]] = float(is_resetting)
        return safe

    def _go_safe(self) -> None:
        self.nudges.call_off()
        self._asked, self._is_safe = self._safe(), True
        self._send(self._safe(), self._peer_time_s)

    def _lose(self, cause: str) -> None:
        self.end_episode()
        self.failure = self.failure if self.is_stopped else cause
        self._do_chores(time.perf_counter())
        raise PeerLost(cause)

    def _watch_over_user(self) -> None:
        while not self._closing.wait(self.peer.watchdog_s / 4):
            with self._lock, suppress(PeerLost, InputError):
                if time.monotonic() - self._used_s > self.peer.watchdog_s:
                    self._drain()  # or the answer would be for a sample long past
                    if not self._is_safe:
                        self._notice("idle", "the policy fell silent; " + self.safe_state)
                    asked = self._asked
                    self._go_safe()
                    self._asked = asked
                    self._flush()  # or samples would pile up for as long as the user is away
                    if self.journal:
                        self.journal.flush()
