"""The only part of the dashboard that works in the run's process. It copies, and never waits."""

import time
from concurrent.futures import Future
from contextlib import suppress
from itertools import cycle, islice
from typing import Any, NamedTuple

from ..twin.components.base.actions import Attack, Event
from ..twin.hil.run import LiveRun, TwinRun
from ..twin.hil.stream import Samples, both_sides
from ..twin.hil.subscribers import Finding
from ..twin.hil.worker_process import WorkerProcess

_EVERY_S, _FIGURES_EVERY_S = 0.025, 0.5
_SENSORS_A_TURN = 4  # so that a large plant holds up a tick no longer than a small one
_MOST_SAMPLES = 4000
_MOST_WAITING = 200
_LAST_FRAMES_S = 0.2

Actions = tuple[tuple[Event, ...], tuple[Attack, ...]]


class Order(NamedTuple):
    """A request from the dashboard's page to the run, numbered so that it can be answered."""

    number: int
    kind: str
    value: Any


class Glance(NamedTuple):
    """What has changed in the run since the last one."""

    wall_s: float
    time_s: float
    state: dict[str, Any]
    blocks: dict[str, tuple[int, Samples]]  # the first's number, and (truth or received, ...)
    findings: list[Finding]
    actions: Actions | None
    refusals: dict[int, str | None]  # by the number of each order that is done


class Tap:
    """The server answers the first glance with its address, and later ones with orders.

    If it falls behind, samples are left out. If it fails, the run goes on without it.
    """

    def __init__(self, run: LiveRun, server: WorkerProcess) -> None:
        self._run, self._server, self._is_open = run, server, True
        self._counts = {sensor.name: 0 for sensor in run.feed.scenario.sensors}
        self._turns, self._finding_count = cycle(self._counts), 0
        self._actions: Actions = (), ()
        self._orders: dict[int, Future[None]] = {}
        self._due_s = self._figures_due_s = 0.0
        server.post(self.glance())
        self.url: str = server.finish()[0]

    def __call__(self, run: LiveRun) -> None:
        if not self._is_open:
            return
        now_s, server = time.perf_counter(), self._server
        if now_s >= self._due_s and len(server.outbox) < _MOST_WAITING:
            self._due_s = now_s + _EVERY_S
            server.post(self.glance())
        try:
            for order in server.exchange():
                self._orders[order.number] = run.order(order.kind, order.value)
        except RuntimeError as error:
            self._is_open = False
            run.report({"kind": "complaint", "t_s": run.feed.time_s, "text": str(error)})

    def close(self) -> None:
        if self._is_open and self._run.failure:  # let the page hear why
            with suppress(RuntimeError):
                self._server.post(self.glance())
                self._server.finish()
                time.sleep(_LAST_FRAMES_S)
        self._is_open = False
        self._server.close()

    def glance(self) -> Glance:
        run, now_s = self._run, time.perf_counter()
        state = {
            "is_paused": run.is_paused,
            "speed": run.pacer and run.pacer.speed,
            "failure": run.failure,
            "health": run.health and vars(run.health),
        }
        if run.pacer and run.pacer.ticks > 1 and now_s >= self._figures_due_s:
            state["pacing"], self._figures_due_s = run.pacer.figures(), now_s + _FIGURES_EVERY_S
        news, self._finding_count = run.findings_after(self._finding_count), run.finding_count
        done = [number for number, outcome in self._orders.items() if outcome.done()]
        refusals = {k: str(self._orders.pop(k).exception() or "") or None for k in done}
        return Glance(now_s, run.feed.time_s, state, self._blocks(), news, self._acted(), refusals)

    def _blocks(self) -> dict[str, tuple[int, Samples]]:
        feed, blocks = self._run.feed, {}
        for sensor in islice(self._turns, min(_SENSORS_A_TURN, len(self._counts))):
            count = feed.sample_count(sensor)
            new = count - self._counts[sensor]
            size = min(new if new >= 0 else count, _MOST_SAMPLES)  # a sender's clock can restart
            block, self._counts[sensor] = both_sides(feed, sensor, size), count
            if block.size:
                blocks[sensor] = count - block.shape[1], block
        return blocks

    def _acted(self) -> Actions | None:
        run = self._run
        acted = run.twin.recording() if isinstance(run, TwinRun) else run.feed
        before = self._actions
        self._actions = tuple(getattr(acted, "events", ())), tuple(getattr(acted, "attacks", ()))
        return None if self._actions == before else self._actions
