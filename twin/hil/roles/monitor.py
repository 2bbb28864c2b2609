"""The Monitor role: samples stream in, and listeners look at them on the sender's clock."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...components.base.actions import Attack, Event
from ...components.scenario import validate_action
from ...core.errors import InputError
from ...core.signals import CHANNEL_COUNT
from ...simulation.recording.recording import Recording
from ..run import CHORES_EVERY_S, LiveRun
from ..stream import both_sides
from ..transports.link import Frame
from .linked import Bench, LinkedRun
from .tampered import TamperedStream

_LONGEST_HELD_S = 1e-3
_JITTER_SAMPLES = 0.75
_MOST_STRAYS = 50


class MonitorRun(LinkedRun):
    """A short gap is filled with the sample before it. After a longer one, listeners start anew."""

    ORDERS = ("inject", "end")
    safe_state = "no verdict is given"

    def __init__(self, bench: Bench) -> None:
        twin, signals, _, listeners, is_live, _ = bench
        start = twin.recording()  # the twin only describes the plant
        self.stream = TamperedStream(start)
        can_wait = not is_live or ((file := signals.settings.file) and file.mode == "append")
        LiveRun.__init__(self, start, self.stream, listeners, is_timed=not can_wait)
        self.join(bench)
        self._rate_hz, self._width = signals.rate_hz, len(signals.received)
        self._places: dict[str, tuple[list[int], list[int]]] = {}  # in a frame, and on the tape
        for k, wire in enumerate(signals.received):
            sensor, dot, _ = wire.name.partition(".")
            if dot:
                in_frame, on_tape = self._places.setdefault(sensor, ([], []))
                in_frame.append(k)
                on_tape.append(start.scenario.signal_position(wire.name)[1])
        self._pending: list[float] = []
        self._newest: Sequence[float] = ()
        self._next, self._samples, self._strays = 0, 0, 0.0
        self._origin_s: float | None = 0.0  # on the sender's clock; None takes the next frame's
        self._is_fresh, self._was_silent = True, False

    @property
    def elapsed_s(self) -> float:
        return self._samples / self._rate_hz

    @property
    def actions(self) -> tuple[Sequence[Event], Sequence[Attack]]:
        return (), self.stream.attacks

    def _tick(self) -> None:
        if frame := self.peer.take(CHORES_EVERY_S):
            self._hear(frame)
        else:
            self._check_silence()

    def _first_sample(self, frame: Frame) -> int:
        if frame.time_s is None:
            return self._next + self.peer.skipped * (len(frame.values) // self._width)
        if self._origin_s is None:
            self._origin_s = frame.time_s
        sample = (frame.time_s - self._origin_s) * self._rate_hz
        return self._next if abs(sample - self._next) < _JITTER_SAMPLES else round(sample)

    def _time_of(self, frame: Frame) -> float:
        return self._first_sample(frame) / self._rate_hz

    def _take(self, frame: Frame) -> None:
        first, samples = self._first_sample(frame), len(frame.values) // self._width
        gap = first - self._next
        is_unplaced = self._was_silent and frame.time_s is None
        self._was_silent = False
        if self._is_fresh or is_unplaced or not 0 <= gap <= max(_LONGEST_HELD_S * self._rate_hz, 1):
            self._break()
        elif gap:
            self._pending += [*self._newest] * gap
            self._samples += gap
        is_stray = gap and samples == 1 and self.link.sequence_span and not self.peer.skipped
        self._strays = self._strays + 1 if is_stray else max(self._strays - 0.25, 0)
        if self._strays > _MOST_STRAYS:
            self._fail(f"the sender's clock does not show the sensors' {self._rate_hz:g} Hz")
        self._pending += frame.values
        self._newest, self._next = frame.values[-self._width :], first + samples
        self._samples += samples

    def _flush(self) -> None:
        """Samples are gathered in a list, since each costs far less there than in an array."""
        if not self._pending:
            return
        block, self._pending = np.reshape(self._pending, (-1, self._width)), []
        for sensor, (in_frame, on_tape) in self._places.items():
            rows = np.full((len(block), CHANNEL_COUNT), np.nan)
            rows[:, on_tape] = block[:, in_frame]
            self.stream.append(sensor, self._next - len(block), rows)
        self.stream.time_s = (self._next - 1) / self._rate_hz
        self.audience.offer(self.stream)
        for take in self.takers:
            take(self._part(len(block)))

    def _part(self, samples: int) -> Recording:
        """Return the newest samples. Their truth is what was sent, and no event is known."""
        stream, sensors = self.stream, self.start.sensors
        return replace(
            self.start,
            duration_s=stream.time_s,
            events=(),
            attacks=tuple(stream.attacks),
            samples=[both_sides(stream, sensor, samples) for sensor in sensors],
            first_samples=[self._next - samples] * len(sensors),
        )

    def _break(self) -> None:
        self._flush()
        self.health.gaps += not self._is_fresh
        self._is_fresh = False
        self.audience.mark_gap()
        for track in self.stream.tracks.values():
            track.forget()

    def _fall_silent(self) -> None:
        self._was_silent = True

    def _inject(self, action: Mapping[str, Any]) -> None:
        self._flush()
        stream = f"applied/{len(self.stream.attacks)}"
        now = {"at_s": max(self._next / self._rate_hz, 0)}
        attack = validate_action(now | dict(action), self.start.seed, stream)
        if not isinstance(attack, Attack):
            raise InputError("the plant is outside, so only an attack can be injected")
        self.stream.scenario.check_action(attack, ())
        self.stream.add_attack(attack)

    def _end_now(self, place: Any) -> None:
        self._flush()
        super()._end_now(place)

    def _end(self, action: Event | Attack, until_s: float) -> None:
        self.stream.end_attack(action, until_s)

    def _do_chores(self, now_s: float) -> None:
        self._flush()
        super()._do_chores(now_s)

    def _finish(self) -> None:
        self._flush()
        super()._finish()
