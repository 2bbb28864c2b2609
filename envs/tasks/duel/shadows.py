"""A shadow twin for each lane of the duel."""

import copy
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ....twin.components.microgrid_controller.component import Orders
from ....twin.core.arrays import Floats, Integers
from ....twin.core.errors import InputError, ScenarioError
from ....twin.scenario.distributions import stream_key
from ....twin.shadow import Shadow
from ....twin.simulation.vector import VectorSimulator
from ....twin.simulation.vector_plant import VectorPlant
from ...core.signal_table import STEPS
from ...core.task import Entry, Task

_LOOK_S = 0.04  # a look costs more than the plant's own 20 ms
_MISTAKES = 16  # sets of wrong parameters, of which each episode has one


class LaneShadows:
    """Each shadow looks at the mean of all samples since its last look, so no lie hides between.

    In the signal table, `replacement:SIGNAL` is what a signal should read, `score:SIGNAL` is
    log(1 + its disagreement in deviations), and `suspect:SIGNAL` is whether it is left out.
    """

    def __init__(self, task: Task, signals: Sequence[str]) -> None:
        self._template, self._error_pu = task.template, task.settings.shadow_error_pu
        self._interval_s, self._every = task.interval_s, max(round(_LOOK_S / task.interval_s), 1)
        self._fresh: dict[int, Shadow] = {}
        self._running: dict[int, Shadow] = {}
        self._orders: dict[int, Orders | None] = {}  # at each lane's last look
        self._told: dict[int, list[float]] = {}
        first, table, scenario = self._new(0), task.table, task.scenario
        known = first.signals
        for signal in (x for x in signals if x not in known):
            raise ScenarioError(("shadow",), f"knows only sensors on a bus, and so not {signal}")
        self._own = np.array([known.index(signal) for signal in signals])
        rates_hz = np.array([scenario.rate_of(scenario.sensors[k]) for k in first.plans.rows])
        # Whole half cycles, over which the ripple of unbalance cancels.
        ripple_hz = 2 * task.instance.network.f_hz
        span_s = math.ceil(self._every * self._interval_s * ripple_hz - 1e-9) / ripple_hz
        self._counts = np.maximum(np.rint(rates_hz * span_s), 1).astype(int)
        self._starts = np.cumsum(self._counts) - self._counts
        self._samples = tuple(
            f"received:{signal}[-{age}]"
            for signal, count in zip(known, self._counts, strict=True)
            for age in range(count)
        )
        self._mistake = table.column("plan:mistake")
        self._choices, self._values, self._scores, self.suspects = (
            table.columns(f"{kind}:{x}" for x in signals)
            for kind in ("choice", "replacement", "score", "suspect")
        )
        self.entries = [
            Entry(f"{k}.{x}", f"{k}:{x}") for k in ("score", "suspect") for x in signals
        ]

    def __deepcopy__(self, memo: Any) -> "LaneShadows":
        shadows = copy.copy(self)
        shadows._running = {lane: x.fork() for lane, x in self._running.items()}
        shadows._orders, shadows._told = dict(self._orders), dict(self._told)
        return shadows

    def _new(self, mistake: int) -> Shadow:
        if mistake not in self._fresh:
            self._fresh[mistake] = Shadow(self._template, self._error_pu, mistake)
        return self._fresh[mistake].fork()

    def begin(self, row: Floats, seed: int) -> None:
        row[self._mistake] = stream_key(seed, "shadow") % _MISTAKES

    def start(self, values: Floats, plants: VectorPlant) -> None:
        """Before an episode's first step, show a new shadow the plant as it has stood."""
        if due := [k for k, step in enumerate(values[:, STEPS].tolist()) if not step]:
            for lane in due:
                self._running[lane] = self._new(int(values[lane, self._mistake]))
                self._orders.pop(lane, None)
                self._told.pop(lane, None)
            self._look(values, plants, due)

    def tell(self, values: Floats, units: Sequence[str], commands: Integers) -> None:
        """Let the shadows know of frequency set-points that have changed."""
        for lane, row in enumerate(values[:, commands].tolist()):
            if self._told.get(lane) != row:
                self._running[lane].command(
                    {f"{x}.f_hz": f for x, f in zip(units, row, strict=True)}
                )
                self._told[lane] = row

    def follow(self, values: Floats, plants: VectorPlant) -> None:
        if due := [k for k, step in enumerate(values[:, STEPS].tolist()) if not step % self._every]:
            self._look(values, plants, due)

    def _look(self, values: Floats, plants: VectorPlant, due: list[int]) -> None:
        if not isinstance(plants, VectorSimulator):
            raise InputError("shadow needs a simulated plant")
        times_s = (values[:, STEPS] * self._interval_s).tolist()
        means = np.add.reduceat(plants.read(self._samples), self._starts, axis=1) / self._counts
        distrusted = np.zeros(means.shape, bool)
        distrusted[:, self._own] = values[:, self._choices] * values[:, [STEPS]] != 0
        for lane in due:
            orders, topology = plants.operations(lane)
            shadow, before = self._running[lane], self._orders.get(lane, orders)
            shadow.stand(topology)
            shadow.look(times_s[lane], means[lane], _between(before, orders), distrusted[lane])
            self._orders[lane] = orders
        shadows, rows = [self._running[lane] for lane in due], np.array(due)[:, None]
        found = np.array([(x.values, x.scores, x.is_suspect) for x in shadows])[..., self._own]
        values[rows, self._values], values[rows, self.suspects] = found[:, 0], found[:, 2]
        values[rows, self._scores] = np.log1p(np.abs(found[:, 1]))


def _between(old: Orders | None, new: Orders | None) -> Orders | None:
    return old and new and ((old[0] + new[0]) / 2, (old[1] + new[1]) / 2, (old[2] + new[2]) / 2)
