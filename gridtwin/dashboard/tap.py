"""The only part of the dashboard that works in the run's own thread. It copies, and never waits."""

import time
from collections import deque
from itertools import cycle, islice
from typing import Any, NamedTuple

import numpy as np

from ..twin.hil.audience import Finding
from ..twin.hil.run import Run, TwinRun
from ..twin.hil.stream import Samples
from ..twin.scenario.attacks import AnyAttack
from ..twin.scenario.events import AnyEvent

EVERY_S = 0.025
_SENSORS_A_TURN = 4  # so that a large plant holds up a tick no longer than a small one
_MOST_SAMPLES = 4000
_MOST_WAITING = 200


class Glance(NamedTuple):
    wall_s: float
    time_s: float
    state: dict[str, Any]
    blocks: dict[str, tuple[int, Samples]]  # the first's number, and (truth or received, ...)
    findings: list[Finding]
    events: tuple[AnyEvent, ...]
    attacks: tuple[AnyAttack, ...]


class Tap:
    """If nobody takes the glances, the oldest are dropped."""

    def __init__(self, run: Run) -> None:
        self.glances: deque[Glance] = deque(maxlen=_MOST_WAITING)
        self._counts = {sensor.name: 0 for sensor in run.feed.scenario.sensors}
        self._turns, self._finding_count = cycle(self._counts), 0

    def __call__(self, run: Run) -> None:
        feed, blocks = run.feed, {}
        for sensor in islice(self._turns, min(_SENSORS_A_TURN, len(self._counts))):
            count = feed.sample_count(sensor)
            new = count - self._counts[sensor]
            size = min(new if new >= 0 else count, _MOST_SAMPLES)  # a sender's clock can restart
            block = np.array([feed.newest(sensor, size, True), feed.newest(sensor, size)])
            self._counts[sensor] = count
            if block.size:
                blocks[sensor] = count - block.shape[1], block
        news = list(islice(reversed(run.findings), run.finding_count - self._finding_count))
        self._finding_count = run.finding_count
        acted = run.twin.recording() if isinstance(run, TwinRun) else feed
        state = {
            "is_paused": run.is_paused,
            "speed": run.pacer and run.pacer.speed,
            "failure": run.failure,
            "health": run.health and vars(run.health).copy(),
        }
        events, attacks = (tuple(getattr(acted, key, ())) for key in ("events", "attacks"))
        self.glances.append(
            Glance(time.perf_counter(), feed.time_s, state, blocks, news[::-1], events, attacks)
        )
