"""The only part of the dashboard that works in the run's process. It copies, and never waits."""

import time
from concurrent.futures import Future
from contextlib import suppress
from itertools import cycle, islice
from typing import Any, NamedTuple

from ..twin.components.base.actions import ATTACKS
from ..twin.hil.run import LiveRun, TwinRun
from ..twin.hil.stream import Samples, both_sides
from ..twin.hil.subscribers import Finding
from ..twin.hil.worker_process import WorkerProcess
from .actions import RunActions, actions_of

_EVERY_S, _FIGURES_EVERY_S = 0.025, 0.5
_SENSORS_A_TURN = 4  # so that a large plant holds up a tick no longer than a small one
_MOST_SAMPLES = 4000
_MOST_WAITING = 200


class Order(NamedTuple):
    """A request from the dashboard's page to the run, numbered so that it can be answered."""

    number: int
    kind: str
    value: Any


class Update(NamedTuple):
    """What has changed in the run since the last one."""

    wall_s: float
    time_s: float
    state: dict[str, Any]
    blocks: dict[str, tuple[int, Samples]]  # the first's number, and (truth or received, ...)
    findings: list[Finding]
    actions: RunActions | None
    refusals: dict[int, str | None]  # by the number of each order that is done


class Publisher:
    """The server answers the first update with its address, and later ones with orders.

    If it falls behind, samples are left out. If it fails, the run goes on without it.
    """

    def __init__(self, run: LiveRun, server: WorkerProcess) -> None:
        self._run, self._server, self._is_open = run, server, True
        self._counts = {sensor.name: 0 for sensor in run.feed.scenario.sensors}
        self._turns, self._finding_count = cycle(self._counts), 0
        self._actions: RunActions | None = None
        self._orders: dict[int, Future[None]] = {}
        self._due_s = self._figures_due_s = 0.0
        server.post(self.update())
        self.url: str = server.finish()[0]

    def __call__(self, run: LiveRun) -> None:
        if not self._is_open:
            return
        now_s, server = time.perf_counter(), self._server
        if run.is_stopped or (now_s >= self._due_s and len(server.outbox) < _MOST_WAITING):
            self._due_s = now_s + _EVERY_S
            server.post(self.update())
        try:
            # A run that has stopped may not call again, and the page should hear why.
            for order in server.finish() if run.is_stopped else server.exchange():
                self._orders[order.number] = run.order(order.kind, self._timed(order))
        except RuntimeError as error:
            self._is_open = False
            run.report({"kind": "complaint", "t_s": run.feed.time_s, "text": str(error)})

    def close(self) -> None:
        """Let the page hear how the run ended, and the server finish any saving."""
        if self._is_open:
            with suppress(RuntimeError):
                self._server.post(self.update())
                self._server.post(None)
                self._server.finish()
        self._is_open = False
        self._server.close()

    def update(self) -> Update:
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
        return Update(now_s, run.feed.time_s, state, self._blocks(), news, self._acted(), refusals)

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

    def _acted(self) -> RunActions | None:
        before, self._actions = self._actions, actions_of(self._run)
        return None if self._actions == before else self._actions

    def _timed(self, order: Order) -> Any:
        """An attack starts after the newest sample, so that a scenario with it does the same."""
        if order.kind != "inject" or not isinstance(order.value, dict):
            return order.value
        feed, is_attack = self._run.feed, ATTACKS.get(str(order.value.get("type")))
        if not isinstance(self._run, TwinRun) or order.value.get("after"):
            return order.value
        at_s = feed.time_s + feed.scenario.solver_step_s * bool(is_attack)
        return {"at_s": round(at_s, 12)} | order.value
