"""One batch of a vector simulator: the runs in its lanes, and how their values reach the table."""

import numpy as np

from ..components.sensor.state import SensorState
from ..core.arrays import Floats, Integers
from ..solver.cycles import gather_cycles
from .alarm_tracker import AlarmTracker
from .batch import Batch
from .commands import feed
from .initial_states import Ready
from .taps import Taps, find_taps, gather, gather_newest, gather_past, scatter, written_columns

IDLE = -1


class BatchSlot:
    """A batch, with the place in the table of each run in its lanes."""

    def __init__(
        self, batch: Batch, names: tuple[str, ...], interval_s: float, spare: Ready
    ) -> None:
        self.batch, self.names, self._spare = batch, names, spare
        self.steps = batch.model.steps_in(interval_s)
        self.runs = [IDLE] * len(batch.lanes)
        self.is_lent = False  # a user holds a Twin of it, which a new run must not disturb
        self._written = written_columns(names)
        # A finished run may take one more step while it waits to be restarted.
        self._longest = batch.final_step + 2 * self.steps
        batch.model.reserve(self._longest)
        self._memo, self._taps = batch.model.memo, self.taps(names)
        self._tracker = AlarmTracker.for_board(names, batch)
        self.locate()

    def locate(self) -> None:
        """Note where the runs now are."""
        width = self.batch.model.memory.width
        self._active = [k for k, run in enumerate(self.runs) if run != IDLE]
        places = [(self.runs[k], *divmod(k, width)) for k in self._active]
        self.places: Integers = np.array(places, int).reshape(-1, 3)
        self.batch.idle = [k for k, run in enumerate(self.runs) if run == IDLE]

    def taps(self, names: tuple[str, ...]) -> Taps:
        model = self.batch.model
        if (taps := model.memo.get(names)) is None:
            taps = model.memo[names] = find_taps(model, self.batch.lanes[0].instance, names)
        return taps

    def step(self, table: Floats, workers: int) -> None:
        batch = self.batch
        if batch.model.memo is not self._memo:  # an applied event has rebuilt the circuit
            self._memo, self._taps = batch.model.memo, self.taps(self.names)
        for k in batch.idle:
            if batch.clock(k) + self.steps > self._longest:
                batch.restart(k, *self._spare)
        if batch.has_command_link:
            self._feed(table)
        else:
            scatter(batch.model.memory.data, self.places, self._taps.writes, table)
        batch.advance(self.steps, workers)
        self.fill(table, self._active)

    def fill(self, table: Floats, lanes: list[int]) -> None:
        """Put the newest values in the table, with the alarms of these lanes."""
        self.read(self._taps, table)
        if self._tracker:
            self._tracker.fill(self.batch, self.runs, table, lanes)

    def read(self, taps: Taps, table: Floats) -> None:
        data, tapes = self.batch.model.memory.data, self.batch.model.tapes
        gather(data, self.places, taps.reads, table)
        if len(taps.cycles):
            gather_cycles(data, tapes.array, self.places, taps.cycles, table)
        if len(taps.past):
            gather_past(
                data, tapes.array, np.array(tapes.first_rows), self.places, taps.past, table
            )

    def newest(self, sensor: int, out: Floats) -> None:
        """Write each run's newest received samples into `out`, over (run, sample, column)."""
        memory, tapes = self.batch.model.memory, self.batch.model.tapes
        where = tapes.first_rows[sensor], memory.slot(SensorState.samples, sensor)
        gather_newest(memory.data, tapes.array, self.places, *where, out)

    def _feed(self, table: Floats) -> None:
        names = [self.names[column] for column in self._written]
        for k in self._active:
            values = table[self.runs[k], self._written].tolist()
            feed(self.batch.now(k), names, values)
