"""A live run: what its listeners hear, what a watcher sees, and the orders that it takes."""

import math
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from itertools import islice
from typing import Any

from ..components.base.actions import Attack, Event
from ..components.scenario import validate_action
from ..core.errors import InputError
from ..simulation.recording.recording import Recording
from ..simulation.twin import Twin
from .health import Health
from .pacing import Pacer, undisturbed
from .stream import KEPT_S, Feed
from .subscribers import Finding, Listeners, Subscribers
from .terminals import Terminals
from .worker_process import WorkerLost

CHORES_EVERY_S = 0.01
_SLOWEST, _FASTEST = 1e-3, 1e3
_MOST_FINDINGS = 10_000
_MOST_ORDERS = 100


@dataclass
class _Watcher:
    show: Callable[["LiveRun"], None]
    every_s: float
    due_s: float = 0.0


class LiveRun:
    """One thread calls `run`. Others may call `order` and `stop`, and nothing else.

    Attributes
    ----------
    start
        A recording from before the first tick, which describes the plant.
    feed
        The newest samples, and the run's clock.
    health
        Of the link, if there is one.
    pacer
        With the speed and the lateness, if the run is paced.
    findings
        The listeners' newest verdicts and the run's own notices; `finding_count` counts them all.
    failure
        Why the run stopped early, if it did.
    takers
        Each is called with each part of the recording, before the run forgets it.
    """

    ORDERS: tuple[str, ...] = ()

    def __init__(self, start: Recording, feed: Feed, listeners: Listeners, is_timed: bool) -> None:
        self.start, self.feed = start, feed
        self.audience = Subscribers(feed.scenario, listeners, is_aside=is_timed)
        self.takers: list[Callable[[Recording], None]] = []
        self.health: Health | None = None
        self.pacer: Pacer | None = None
        self.failure: str | None = None
        self.findings: deque[Finding] = deque(maxlen=_MOST_FINDINGS)
        self.finding_count, self.is_paused, self.is_stopped = 0, False, False
        self._orders: deque[tuple[str, Any, Future[None]]] = deque()
        self._watchers: list[_Watcher] = []
        self._chores_due_s = 0.0

    @property
    def elapsed_s(self) -> float:
        """How much of the run's own time has passed."""
        return self.feed.time_s

    @property
    def actions(self) -> tuple[Sequence[Event], Sequence[Attack]]:
        """Every event and every attack so far, those that are still to come included."""
        raise NotImplementedError

    def watch(self, show: Callable[["LiveRun"], None], every_s: float) -> None:
        """Call `show` between ticks, by the wall clock, also in a pause. It must not block."""
        self._watchers.append(_Watcher(show, every_s))

    def order(self, kind: str, value: Any) -> "Future[None]":
        """Ask for `pause` (true or false), `speed` (a factor) or `inject` (an event or attack).

        `end` ends one that is in force, named by its place in `actions`, as `["event", 0]`.
        The future fails with an `InputError` if the order is refused.
        """
        outcome: Future[None] = Future()
        if kind not in self.ORDERS:
            outcome.set_exception(InputError(f"this run takes no order to {kind}"))
        elif len(self._orders) >= _MOST_ORDERS:
            outcome.set_exception(InputError("too many orders are waiting"))
        else:
            self._orders.append((kind, value, outcome))
        return outcome

    def stop(self) -> None:
        self.is_stopped = True

    def run(self, seconds: float = math.inf) -> None:
        """Go on until this much of the run's own time has passed, or until it is stopped."""
        with undisturbed():
            self._anchor()
            try:
                while self.elapsed_s < seconds - 1e-9 and not self.is_stopped:
                    if self.is_paused:
                        time.sleep(CHORES_EVERY_S)
                    else:
                        self._tick()
                    self._attend()
            finally:
                self._finish()

    def report(self, finding: Finding) -> None:
        self.findings.append(finding)
        self.finding_count += 1

    def findings_after(self, count: int) -> list[Finding]:
        """Return those that have come since `finding_count` was this."""
        return list(islice(reversed(self.findings), self.finding_count - count))[::-1]

    def _fail(self, cause: str) -> None:
        self.failure = self.failure or cause
        self.stop()

    def _tick(self) -> None:
        """Do one step of the run, or return within about `CHORES_EVERY_S` without."""
        raise NotImplementedError

    def _inject(self, action: Mapping[str, Any]) -> None:
        raise NotImplementedError

    def _end(self, action: Event | Attack, until_s: float) -> None:
        raise NotImplementedError

    def _end_now(self, place: Any) -> None:
        listed: dict[str, Sequence[Event | Attack]]
        listed = {"event": self.actions[0], "attack": self.actions[1]}
        match place:
            case [str(kind), int(k)] if 0 <= k < len(listed.get(kind, ())):
                action = listed[kind][k]
            case _:
                raise InputError("there is no such event or attack to end")
        # The newest sample has been delivered, so an attack can only end after it.
        now_s, step_s = self.feed.time_s, self.feed.scenario.solver_step_s
        until_s = round(max(now_s + step_s * (kind == "attack"), action.at_s + step_s), 12)
        if action.at_s > now_s + 1.5 * step_s or (action.end_s or math.inf) <= until_s:
            raise InputError("it is not in force")
        self._end(action, until_s)

    def _anchor(self) -> None:
        if self.pacer:
            self.pacer.anchor(self.feed.time_s)

    def _attend(self) -> None:
        if (now_s := time.perf_counter()) >= self._chores_due_s:
            self._chores_due_s = now_s + CHORES_EVERY_S
            self._do_chores(now_s)

    def _do_chores(self, now_s: float) -> None:
        self._consult_listeners(can_wait=False)
        for watcher in self._watchers:
            if now_s >= watcher.due_s:
                watcher.due_s = now_s + watcher.every_s
                watcher.show(self)
        while self._orders:  # last, so that a watcher's is obeyed at the time that it saw
            kind, value, outcome = self._orders.popleft()
            if outcome.set_running_or_notify_cancel():
                try:
                    self._obey(kind, value)
                    outcome.set_result(None)
                except InputError as error:
                    outcome.set_exception(error)

    def _consult_listeners(self, can_wait: bool) -> None:
        self.audience.offer(self.feed)
        try:
            for finding in self.audience.news(can_wait):
                self.report(finding)
        except WorkerLost as error:
            self._fail(str(error))

    def _obey(self, kind: str, value: Any) -> None:
        if kind == "inject":
            if not isinstance(value, Mapping):
                raise InputError("an event or attack is a mapping with a type")
            self._inject(value)
            return
        if kind == "end":
            self._end_now(value)
            return
        if kind == "pause":
            self.is_paused = bool(value)
        elif self.pacer and isinstance(value, int | float) and _SLOWEST <= value <= _FASTEST:
            self.pacer.speed = value
        else:
            raise InputError(f"a paced run's speed lies between {_SLOWEST:g} and {_FASTEST:g}")
        self._anchor()

    def _finish(self) -> None:
        self._consult_listeners(can_wait=True)
        for watcher in self._watchers:
            watcher.due_s = 0.0
        self._do_chores(time.perf_counter())


class TwinRun(LiveRun):
    """A twin that advances by `interval_s` a tick, at `speed` times the clock or else unpaced."""

    ORDERS = ("pause", "speed", "inject", "end")

    def __init__(
        self,
        twin: Twin,
        listeners: Listeners = (),
        interval_s: float = 1e-3,
        speed: float | None = 1.0,
    ) -> None:
        start, self.terminals = twin.recording(), Terminals(twin, interval_s)
        super().__init__(start, self.terminals, listeners, is_timed=speed is not None)
        self.twin, self.interval_s = twin, interval_s
        self.pacer = Pacer(interval_s, speed) if speed else None
        self.keeps_all = False  # or else only the last seconds, in bounded memory

    @property
    def actions(self) -> tuple[Sequence[Event], Sequence[Attack]]:
        return self.terminals.events, self.terminals.attacks

    def _tick(self) -> None:
        if self._has_waited():
            self._advance()

    def _has_waited(self) -> bool:
        """Wait for the next tick's time, unless chores come first."""
        if self.pacer:
            due_s = self.twin.time_s + self.interval_s
            if self.pacer.left_s(due_s) > 2 * CHORES_EVERY_S:
                time.sleep(CHORES_EVERY_S)
                return False
            self.pacer.wait(due_s)
        return True

    def _advance(self) -> None:
        self.twin.advance(self.interval_s)
        if self.terminals.is_part_full and not self.keeps_all:
            self.audience.offer(self.feed)
            self._hand_over()
            self.terminals.start_part()
        self.terminals.make_room()

    def _hand_over(self) -> None:
        for take in self.takers:
            take(self.twin.recording())

    def _inject(self, action: Mapping[str, Any]) -> None:
        checked = validate_action(action, 0, "injected")
        if isinstance(checked, Attack) and checked.look_back_s > KEPT_S:
            cause = "so delay_s and replay_s can be no longer"
            raise InputError(f"a live run keeps {KEPT_S:g} s, {cause}")
        self.twin.apply(action)

    def _end(self, action: Event | Attack, until_s: float) -> None:
        self.terminals.end(action, until_s)
