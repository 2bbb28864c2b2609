"""The roles in which the twin simulates: Plant, and Coupled."""

import cmath
import math
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ...core.errors import DivergenceError, InputError, ScenarioError
from ..journal import COMMANDED, HilRecord
from ..run import CHORES_EVERY_S, TwinRun
from ..signals import BOUNDARY_POWER, THEVENIN, TIME, Wire, breaker_of
from ..transports.link import Frame, MapRow
from ..transports.pmu import Pmu
from .answers import AnswerWatch
from .linked import Bench, LinkedRun
from .safety import Limiter, limit_of

_MOST_FRAMES_A_TICK = 256
_SAME_OUTPUT = 1e-6


class PlantRun(LinkedRun, TwinRun):
    """Each tick applies the newest commands, advances one interval, and sends what is measured.

    An answer to the sample at t acts from t on, if it comes before the next tick or is waited for.
    """

    safe_state = "commands take their safe values"

    def __init__(self, bench: Bench) -> None:
        twin, signals, link, listeners, is_live, _ = bench
        settings, interval_s = signals.settings, 1 / signals.rate_hz
        is_paced = is_live and not settings.lockstep
        TwinRun.__init__(self, twin, listeners, interval_s, 1.0 if is_paced else None)
        wires, f_hz = signals.received, self.start.network.f_hz
        boundary_v = self.terminals.boundary_v
        self.join(bench, [limit_of(w, twin.scenario, f_hz, boundary_v) for w in wires])
        self.pmu = settings.c37118 and Pmu(settings.c37118, settings, twin.scenario, f_hz)
        self.ends += [self.pmu] if self.pmu else []
        self._limiter = Limiter(self.limits, interval_s)
        self._names = [wire.name for wire in wires]
        self._breakers = {
            k: x for k, w in enumerate(wires) if (x := breaker_of(w.name)) and self._meter(w)
        }
        self._asked_closed: dict[int, float] = {}
        self._tripped: set[str] = set()
        self._offsets: dict[str, float] = {}
        self._delay = math.ceil(settings.delay_s / interval_s - 1e-6)
        self._ticks, self._in_transit = 0, deque[tuple[int, Sequence[float]]]()
        own = {k: meter for k, w in enumerate(signals.sent) if (meter := self._meter(w))}
        self._meters = list(own.items())
        self._sensed = tuple(w.name for k, w in enumerate(signals.sent) if k not in own)
        self._has_sent = self._is_due = False
        self._answers = self.pacer and AnswerWatch(settings, self.pacer, link.is_stamped)
        is_patient = settings.wait_s if settings.wait_s is not None else not settings.modbus_server
        self._is_starting = bool(wires and is_patient)

    def map_rows(self) -> dict[str, list[MapRow]]:
        return super().map_rows() | {"c37118": self.pmu.rows() if self.pmu else []}

    def summary(self) -> dict[str, Any]:
        summary = super().summary()
        if self._answers:
            summary["pacing"] |= self._answers.figures()
        return summary

    def replay(self, record: HilRecord) -> None:
        super().replay(record)
        self._hand_over()
        if self.replay_error > _SAME_OUTPUT:
            self._fail(
                f"the twin's output differs from the record's by up to {self.replay_error:.3g}; "
                "the scenario or gridtwin has changed since"
            )

    def _meter(self, wire: Wire) -> Callable[[], float] | None:
        """Return how to read what is no sensor's signal."""
        if not (element := breaker_of(wire.name)):
            return (lambda: self.twin.time_s) if wire.name == TIME else None
        try:
            return self.terminals.status_of(element)
        except ScenarioError as error:
            raise ScenarioError(wire.place, error.cause) from None

    def _measure(self) -> list[float]:
        values: list[float] = self.twin.read(self._sensed).tolist()
        for k, meter in self._meters:
            values.insert(k, meter())
        return values

    def _tick(self) -> None:
        if not self._has_sent:
            self._has_sent = True
            self._send(self._measure())
        if self._answers and not self._is_starting:
            is_ready = self._has_kept_pace(self._answers)
        else:
            is_ready = self._has_answer()
        if is_ready and self._step():
            self._send(self._measure())
            if self.pmu:
                self.pmu.publish(self.feed)

    def _has_answer(self) -> bool:
        """Wait for the answer to the newest sample: in lock-step, and before a paced run starts."""
        now_s, slack_s, link = self.twin.time_s, 0.25 * self.interval_s, self.link
        if not (frame := self.peer.take(CHORES_EVERY_S, (now_s - slack_s, now_s + slack_s))):
            self.peer.prompt()
            self._check_silence()
            return False
        self._hear(frame)
        if self._is_starting:
            self._is_starting = False
            self._anchor()
        if self._answers:
            self._answers.is_answered = True
            return False
        for _ in range(0 if link.is_stamped else _MOST_FRAMES_A_TICK):
            if not self.peer.take(0):
                break
            link.drop("late", "one sample was answered twice")
        return True

    def _has_kept_pace(self, answers: AnswerWatch) -> bool:
        """Wait for the clock, and then briefly for an answer that is owed."""
        due_s = self.twin.time_s + self.interval_s
        if not self._is_due:
            if not self._has_waited():
                return False
            self._is_due = True
            self._listen(answers, 0.0)
        if answers.is_owed and self.health.state == "live":
            left_s = answers.wait_left_s(due_s)
            self._listen(answers, min(max(left_s, 0.0), CHORES_EVERY_S))
            if answers.is_owed and left_s > 0:
                self.peer.prompt()
                return False
            if answers.is_owed:
                self._notice("pace", f"{answers.give_up(due_s)}, so it no longer waits for answers")
        self._is_due = False
        if self.health.state != "waiting":  # a peer that is yet to appear keeps its trust
            answers.close_tick(due_s)
        return True

    def _listen(self, answers: AnswerWatch, wait_s: float) -> None:
        """Hear all that has come, or else what comes first within this time."""
        now_s, slack_s = self.twin.time_s, 0.25 * self.interval_s
        span_s = now_s - self.settings.late_s - slack_s, now_s + slack_s
        for _ in range(_MOST_FRAMES_A_TICK):
            if not (frame := self.peer.take(wait_s, span_s)):
                self._check_silence()
                return
            self._hear(frame)
            answers.is_answered |= frame.time_s is None or frame.time_s > now_s - slack_s
            if wait_s:
                return

    def _take(self, frame: Frame) -> None:
        self._in_transit.append((self._ticks + self._delay, frame.values))

    def _step(self) -> bool:
        """Return whether the twin is still sound."""
        limiter, in_transit = self._limiter, self._in_transit
        while in_transit and in_transit[0][0] <= self._ticks:
            self.health.limited += limiter.ask(in_transit.popleft()[1])
        self._ticks += 1
        try:
            if limiter.is_moving:
                self._command(self._recorded(limiter.step()))
            if self.probes:
                self._nudge(self.nudges.probe(self.twin.time_s))
            self._advance()
        except DivergenceError as error:
            self._fail(str(error))
            return False
        return True

    def _nudge(self, offsets: dict[str, float]) -> None:
        """Inside the inverters, where the peer's commands do not undo it."""
        if offsets != self._offsets:
            self._offsets, sizes = offsets, {}
            for name, rating_va in self.nudges.ratings_va.items():
                sizes[f"{name.rpartition('_')[0]}_pu"] = offsets.get(name, 0.0) / rating_va
            self.twin.nudge(sizes)

    def _recorded(self, commands: list[float]) -> list[float]:
        if self.journal:
            self.journal.add(COMMANDED, self.twin.time_s, *commands)
        return commands

    def _command(self, commands: list[float]) -> None:
        if set_points := self._switched(commands):
            self.twin.command(set_points)

    def _switched(self, commands: list[float]) -> dict[str, float]:
        """Operate the breakers, and return the other commands that are given.

        A breaker acts only when its command changes, so it stays open after the twin's own trip.
        """
        for k, element in self._breakers.items():
            wanted, commands[k] = commands[k], math.nan
            if wanted == wanted and wanted != self._asked_closed.get(k):
                self._asked_closed[k] = wanted
                state = "closed" if wanted else "open"
                self.twin.apply({"type": "breaker", "state": state, **element})
        return {name: x for name, x in zip(self._names, commands, strict=True) if x == x}

    def _fall_silent(self) -> None:
        """As events, which no attack on the command link can stop."""
        twin, inverters = self.twin, {unit.name for unit in self.twin.scenario.inverters}
        self._in_transit.clear()
        safe = self._switched(self._recorded(self._limiter.go_safe()))
        for name, value in sorted(safe.items(), key=lambda item: item[0].endswith(".automatic")):
            owner, _, key = name.partition(".")
            kind = "inverter" if owner in inverters else "device"
            twin.apply({"type": "setpoint", kind: owner, key: value})
        for name, limit in zip(self._names, self.limits, strict=True):
            if limit.trips and (owner := name.partition(".")[0]) not in self._tripped:
                self._tripped.add(owner)
                twin.apply({"type": "trip", "inverter": owner, "cause": "a silent controller"})

    def _inject(self, action: Mapping[str, Any]) -> None:
        reset = str(action.get("inverter")) if action.get("type") == "reset_trip" else None
        if reset in self._tripped and self.health.state == "silent":
            raise InputError(f"{reset} stays tripped while its controller is silent")
        super()._inject(action)
        self._tripped -= {reset}  # so that the next silence trips it again

    def _replay_sent(self, time_s: float, values: Sequence[float]) -> None:
        if self._has_sent and not self._step():
            return
        self._has_sent = True
        self.health.sent += 1
        errors = (abs(a - b) for a, b in zip(self._measure(), values, strict=True))
        self.replay_error = max(self.replay_error, max(errors, default=0))


class CoupledRun(PlantRun):
    """The peer holds the network beyond the boundary, and sends its Thevenin equivalent."""

    safe_state = "the boundary's source holds its last value"

    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        self._outside = self.terminals.take_over_boundary()

    def _meter(self, wire: Wire) -> Callable[[], float] | None:
        if wire.name not in BOUNDARY_POWER:
            return super()._meter(wire)
        part = "real" if wire.name.endswith("p_w") else "imag"
        return lambda: getattr(self.terminals.boundary_power(), part)

    def _command(self, commands: list[float]) -> None:
        given = self._switched(commands)
        emf_v, emf_deg, r_ohm, x_ohm = (given.pop(name, 0.0) for name in THEVENIN)
        self._outside.emf = cmath.rect(emf_v, math.radians(emf_deg))
        self._outside.z = complex(r_ohm, x_ohm)
        if given:
            self.twin.command(given)

    def _advance(self) -> None:
        self.terminals.drive_boundary(self.interval_s)
        super()._advance()

    def _fall_silent(self) -> None:
        self._outside.emf = 0j
        super()._fall_silent()
