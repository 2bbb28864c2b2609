"""What the four roles share: a peer, a watchdog, a record, and replay from it."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

from ...core.errors import InputError
from ...simulation.twin import Twin
from ..health import Health
from ..journal import NOTE, RECEIVED, SENT, HilRecord, Journal
from ..run import LiveRun
from ..signals import SignalMap
from ..subscribers import Finding, Listeners
from ..transports.link import End, Frame, Link, MapRow, are_sound
from .nudging import PROBE, Nudges
from .peer import Peer
from .safety import Limit

_COMPLAIN_EVERY_S = 5.0


class Bench(NamedTuple):
    """What a role is made from."""

    twin: Twin
    signals: SignalMap
    link: Link
    listeners: Listeners
    is_live: bool  # or else replayed
    probes: bool = False  # whether an observer does


class LinkedRun(LiveRun):
    """A role changes only in `_take`, `_fall_silent`, `_inject`, `_end` and by sending.

    Each of these is recorded, so a replay makes the same calls with no link and no clock.
    """

    health: Health
    safe_state = "nothing changes"

    def join(self, bench: Bench, limits: Sequence[Limit] = ()) -> None:
        _, signals, link, _, self._is_live, self.probes = bench
        self.signals, self.settings = signals, signals.settings
        self.nudges = Nudges(signals.scenario, self.start.seed)
        self.link, self.limits = link, limits
        self.ends: list[End] = [link] if type(link) is not Link else []
        self.health, self.peer = link.health, Peer(link, signals.watchdog_s)
        self.journal: Journal | None = None
        self._told, self._has_begun = ("", -math.inf), False
        self.replay_error = 0.0  # the most that a replay's output has differed from the record's

    def about(self) -> dict[str, Any]:
        """What a record and a scenario must agree on."""
        return {
            "role": self.settings.role,
            "rate_hz": self.signals.rate_hz,
            "send": [wire.name for wire in self.signals.sent],
            "receive": [wire.name for wire in self.signals.received],
        }

    def map_rows(self) -> dict[str, list[MapRow]]:
        rows = self.link.rows()
        commands = rows["receive" if self.settings.holds_plant else "send"]
        for row, limit in zip(reversed(commands), reversed(self.limits), strict=False):
            bounds = {"min": limit.least, "max": limit.most, "max_per_s": limit.per_s}
            row |= {k: x for k, x in bounds.items() if abs(x) < 1e15} | {"safe": limit.safe_text()}
        return rows

    def summary(self) -> dict[str, Any]:
        return {
            "role": self.settings.role,
            "elapsed_s": self.elapsed_s,
            "health": asdict(self.health),
            "last_drop": self.link.last_drop or None,
            "pacing": self.pacer.figures() if self.pacer else None,
            "skipped_deliveries": self.audience.skipped,
            "error": self.failure,
        }

    def report(self, finding: Finding) -> None:
        super().report(finding)
        if finding.get("kind") == PROBE and self._is_live and self.probes:
            self.nudges.take(finding)
        if self.journal:
            self.journal.note(finding)

    def replay(self, record: HilRecord) -> None:
        """Go through a recorded run as fast as possible. Listeners look at it anew."""
        for key, own in self.about().items():
            if record.about[key] != own:
                cause = (
                    f"its {key} is {record.about[key]!s:.200}, but the scenario's is {own!s:.200}"
                )
                raise InputError(f"{record.path}: {cause}")
        try:
            for kind, item in record:
                if kind == RECEIVED:
                    _, time_s, skipped, *values = item
                    if not are_sound([x for x in item if x == x]):
                        raise InputError(f"{record.path}: is damaged")
                    self.health.received += 1
                    self.peer.skipped = int(skipped) if skipped > 0 else 0
                    self._hear(Frame(values, None if math.isnan(time_s) else time_s))
                elif kind == SENT:
                    self._replay_sent(item[0], item[1:])
                elif kind == NOTE:
                    self._replay_note(item)
                self._attend()
        finally:
            self._finish()

    def close(self) -> None:
        """Leave the peer safe."""

    def _anchor(self) -> None:
        super()._anchor()
        if not self._has_begun:  # the wait for a peer counts from here
            self._has_begun = True
            self.peer.hear_from_now()

    def _replay_note(self, note: dict[str, Any]) -> None:
        if note.get("kind") == "silence":
            self._notice_silence(str(note.get("text")))
        elif note.get("kind") == "injection":
            self._obey("inject", note.get("action"))
        elif note.get("kind") == PROBE:  # when it was sent, not when the listeners now ask
            self.nudges.take(note)
        elif note.get("kind") == "ending":
            self._obey("end", note.get("place"))

    def _take(self, frame: Frame) -> None:
        raise NotImplementedError

    def _fall_silent(self) -> None:
        """Bring about the safe state."""

    def _replay_sent(self, time_s: float, values: Sequence[float]) -> None:
        """Do what led to these values being sent."""

    def _time_of(self, frame: Frame) -> float:
        return self.feed.time_s

    def _hear(self, frame: Frame) -> None:
        if self.health.state != "live":
            word = "is back" if self.health.state == "silent" else "is heard"
            self.health.state = "live"
            self._notice("link", f"the peer {word}")
        if self.journal:
            time_s = math.nan if frame.time_s is None else frame.time_s
            head = self._time_of(frame), time_s, self.peer.skipped
            self.journal.add(RECEIVED, *head, *frame.values)
        self._take(frame)

    def _send(self, values: Sequence[float], stamp_s: float | None = None) -> None:
        time_s = self.feed.time_s
        self.peer.send(time_s if stamp_s is None else stamp_s, values)
        if self.journal:
            self.journal.add(SENT, time_s, *values)

    def _check_silence(self) -> None:
        """Call this when nothing is waiting to be read."""
        settings, silence_s = self.settings, self.peer.silence_s
        if self.health.state == "live" and silence_s > self.peer.watchdog_s:
            cause = self._with_complaint(f"the peer was silent for {self.peer.watchdog_s:g} s")
            self._notice_silence(f"{cause}; {self.safe_state}")
            if settings.on_silence == "stop":
                self._fail(cause)
        elif self.health.state != "live" and settings.wait_s and silence_s > settings.wait_s:
            self._fail(self._with_complaint(f"no peer was heard for {settings.wait_s:g} s"))

    def _notice_silence(self, text: str) -> None:
        self.health.state = "silent"
        self.health.silences += 1
        self.peer.forget()
        self._notice("silence", text)
        self.nudges.call_off()
        self._fall_silent()

    def _with_complaint(self, cause: str) -> str:
        return f"{cause} ({self.link.complaint})" if self.link.complaint else cause

    def _notice(self, kind: str, text: str, **more: Any) -> None:
        self.report({"kind": kind, "t_s": self.feed.time_s, "text": text, **more})

    def _obey(self, kind: str, value: Any) -> None:
        super()._obey(kind, value)
        if kind == "inject":
            self._notice("injection", f"injected {value.get('type')}", action=dict(value))
        elif kind == "end":
            self._notice("ending", f"ended an {value[0]}", place=list(value))
        elif kind == "pause":
            self.peer.hear_from_now()

    def _do_chores(self, now_s: float) -> None:
        super()._do_chores(now_s)
        (told, told_s), complaint = self._told, self.link.complaint
        is_news = complaint not in ("", told) and self.health.state != "live"
        if is_news and now_s >= told_s + _COMPLAIN_EVERY_S:  # say why nothing is heard
            self._told = complaint, now_s
            self._notice("complaint", complaint)
        if self.journal:
            self.journal.flush()
