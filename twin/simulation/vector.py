"""Runs of one scenario that step together and restart on their own, as environments need."""

import copy
import dataclasses
from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from ..core.arrays import Floats
from ..core.signals import CHANNEL_COUNT
from ..estimation.control_room import topology_of
from ..estimation.topology import Topology
from ..scenario.distributions import stream_key
from .batch import start_batch
from .batch_slot import IDLE, BatchSlot
from .initial_states import InitialStates, Ready
from .inputs import Inputs
from .recording.recording import Recording
from .run_state import RunState
from .runs import width_for
from .taps import written_columns
from .template import ScenarioTemplate
from .twin import Twin
from .vector_plant import CONNECTED, Described

_MOST_IDLE_GROUPS = 32


def next_seed(seed: int) -> int:
    """Return the seed of the run that follows another when none is asked for."""
    return stream_key(seed, "next run")


class VectorSimulator:
    """The simulated `Plants`. Runs whose draws differ in structure go to separate batches."""

    def __init__(
        self,
        template: ScenarioTemplate,
        size: int,
        names: Sequence[str],
        interval_s: float,
        workers: int = 1,
    ) -> None:
        self.names, self.interval_s, self._workers = tuple(names), interval_s, workers
        self._starts = InitialStates(template, width_for(size))
        self._groups: list[BatchSlot] = []
        self._running: list[BatchSlot] = []
        self._homes: dict[int, tuple[BatchSlot, int]] = {}  # each run's group, and its lane there
        self._seeds = [-2] * size
        self._connected = names.index(CONNECTED) if CONNECTED in names else None
        self._written = written_columns(names)
        self._log: list[Floats] = []  # what was written at each step
        self._logged_from = np.zeros(size, int)

    def __deepcopy__(self, memo: dict[int, Any]) -> "VectorSimulator":
        copied = copy.copy(self)
        memo[id(self._log)] = list(self._log)  # its entries never change
        vars(copied).update(copy.deepcopy(vars(self), memo))
        return copied

    def step(self, table: Floats) -> None:
        self._log.append(table.take(self._written, 1))
        for group in self._running:
            group.step(table, self._workers)
            if group.batch.switched:
                self._note_connections(group, table)

    def restart(self, runs: Sequence[int], seeds: Sequence[int], table: Floats) -> None:
        starts = self._starts.take(seeds, self._likely_after(runs, seeds))
        for run, seed in zip(runs, seeds, strict=True):
            self._seeds[run] = seed
            if run in self._homes:
                group, k = self._homes.pop(run)
                group.runs[k] = IDLE
        self._groups = [group for group in self._groups if not group.is_lent]
        alike: dict[Hashable, deque[tuple[int, Ready]]] = defaultdict(deque)
        for run, start in zip(runs, starts, strict=True):
            alike[start.model.structure].append((run, start))
        for structure, waiting in alike.items():
            self._place(structure, waiting)
        for group in self._groups:
            group.locate()
        self._running = [group for group in self._groups if len(group.places)]
        idle = [group for group in self._groups if not len(group.places)]
        self._groups = self._running + idle[:_MOST_IDLE_GROUPS]
        restarted = defaultdict(list)
        for group, k in map(self._homes.__getitem__, runs):
            restarted[group].append(k)
        for group, lanes in restarted.items():
            group.batch.advance(0)
            group.fill(table, lanes)
            self._note_connections(group, table)
        self._logged_from[runs] = len(self._log)
        del self._log[: (oldest := self._logged_from.min())]
        self._logged_from -= oldest

    def _likely_after(self, runs: Sequence[int], seeds: Sequence[int]) -> Iterator[int]:
        """Yield the seeds to expect if callers go on as they have: counting, or giving none."""
        before, size = self._seeds[runs[0]], len(self._seeds)
        if seeds[0] == before + size:
            yield from range(seeds[0], seeds[0] + self._starts.at_once)
        elif seeds[0] == next_seed(before):
            given = dict(zip(runs, seeds, strict=True))
            upcoming = [given.get(run) or next_seed(seed) for run, seed in enumerate(self._seeds)]
            for _ in range(max(self._starts.at_once // size, 1)):
                yield from upcoming
                upcoming = list(map(next_seed, upcoming))

    def _place(self, structure: Hashable, waiting: deque[tuple[int, Ready]]) -> None:
        for group in (g for g in self._groups if g.batch.model.structure == structure):
            for k in (k for k, run in enumerate(group.runs) if run == IDLE and waiting):
                run, start = waiting.popleft()
                group.batch.restart(k, *start)
                group.runs[k], self._homes[run] = run, (group, k)
        if waiting:
            template, instances = self._starts.template, [start.instance for _, start in waiting]
            batch = start_batch(template, instances, self._starts.width, is_bounded=False)
            with template.document.locating():
                self._groups.append(
                    group := BatchSlot(batch, self.names, self.interval_s, waiting[-1][1])
                )
            for k, (run, _) in enumerate(waiting):
                group.runs[k], self._homes[run] = run, (group, k)

    def _note_connections(self, group: BatchSlot, table: Floats) -> None:
        for k in group.batch.switched if self._connected is not None else ():
            if group.runs[k] != IDLE:
                table[group.runs[k], self._connected] = group.batch.model.is_connected(k)
        group.batch.switched.clear()

    def describe(self, run: int) -> Described:
        group, k = self._homes[run]
        model = group.batch.model
        return Described(self.lane(run).instance, model.full_scale[k], model.sensor_v[k])

    def lane(self, run: int) -> RunState:
        group, k = self._homes[run]
        return group.batch.lanes[k]

    def operations(self, run: int) -> tuple[tuple[float, float, float] | None, Topology]:
        """Return what a run's operator knows beside signals: the orders and the breakers."""
        group, k = self._homes[run]
        model, clock = group.batch.model, group.batch.clock(k)
        return model.orders(k), topology_of(self.lane(run), clock * model.step_s)

    def read(self, names: tuple[str, ...]) -> Floats:
        values = np.zeros((len(self._seeds), len(names)))
        for group in self._running:
            group.read(group.taps(names), values)
        return values

    def newest(self, sensor: int, count: int) -> Floats:
        samples = np.empty((len(self._seeds), count, CHANNEL_COUNT))
        for group in self._running:
            group.newest(sensor, samples)
        return samples

    def recording(self, run: int) -> Recording:
        group, k = self._homes[run]
        recording = group.batch.recording(k)
        return dataclasses.replace(recording, samples=[x.copy() for x in recording.samples])

    def inputs(self, run: int) -> Inputs:
        """Return what was written to a run at each of its steps."""
        rows = [step[run] for step in self._log[self._logged_from[run] :]]
        names = tuple(self.names[column] for column in self._written)
        return Inputs(names, np.reshape(rows, (len(rows), len(names))), self.interval_s)

    def twin(self) -> Twin:
        """Return the only run as a Twin."""
        group, _ = self._homes[0]
        group.is_lent = True
        return Twin.of_batch(group.batch)
