"""The operator's alarms in a running batch, and which links are truly under attack.

On a table, `alarm:KIND` is 1 if that alarm stood at any time since the last step, and
`attacked:SENSOR` is 1 while one of the scenario's attacks acts on that sensor's link.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Self

import numpy as np

from ..core.arrays import Array
from ..core.signals import ON_STEP, RECEIVED
from ..estimation.control_room import ControlRoom, operator_of, topology_of, windows_on
from ..estimation.operator import ALARM_KINDS, Operator, looks_at_once
from ..estimation.topology import Topology
from .batch import Batch
from .inputs import split_tap


class AlarmTracker:
    """Fills the `alarm` and `attacked` columns of a table of signals."""

    def __init__(self, names: Sequence[str], batch: Batch) -> None:
        columns: dict[str, dict[str, int]] = defaultdict(dict)
        for column, (kind, owner, _) in enumerate(map(split_tap, names)):
            columns[kind][owner] = column
        self._kinds = [ALARM_KINDS.index(kind) for kind in columns["alarm"]]
        self._alarms, self._attacked = list(columns["alarm"].values()), columns["attacked"]
        self._streaks = np.zeros((len(batch.lanes), len(ALARM_KINDS)), int)
        self._is_sounding = self._streaks > 0
        scenario = batch.lanes[0].instance.scenario
        self._rates_hz = np.array([scenario.rate_of(sensor) for sensor in scenario.sensors])

    @classmethod
    def for_board(cls, names: Sequence[str], batch: Batch) -> Self | None:
        tracker = cls(names, batch)
        return tracker if tracker._alarms or tracker._attacked else None

    def fill(self, batch: Batch, runs: Sequence[int], table: Array, lanes: Sequence[int]) -> None:
        """Bring these lanes up to date. `runs` gives each lane's row of the table."""
        for k in (k for k in lanes if not batch.lanes[k].kept(ControlRoom).looks):
            self._streaks[k], self._is_sounding[k] = 0, False
            batch.lanes[k].kept(ControlRoom).looks = operator_of(batch.lanes[k]).first_look()
        has_sounded, has_looked = np.zeros_like(self._is_sounding), np.zeros(len(runs), bool)
        while due := self._due(batch, lanes):
            for (operator, topology), alike in due.items():
                self._look(batch, operator, topology, alike)
                has_sounded[alike] |= self._is_sounding[alike]
                has_looked[alike] = True
        has_sounded[~has_looked] = self._is_sounding[~has_looked]
        rows = np.take(runs, lanes)[:, None]
        table[rows, self._alarms] = has_sounded[lanes][:, self._kinds]
        for k in (k for k in lanes if batch.lanes[k].attacks):
            now_s = batch.clock(k) * batch.model.step_s
            acting = [a for a in batch.lanes[k].attacks if a.at_s <= now_s <= (a.end_s or math.inf)]
            for sensor, column in self._attacked.items():
                table[runs[k], column] = any(attack.touches(sensor) for attack in acting)

    def _due(
        self, batch: Batch, lanes: Sequence[int]
    ) -> dict[tuple[Operator, Topology], list[int]]:
        model, due = batch.model, defaultdict(list)
        for k in lanes:
            lane = batch.lanes[k]
            operator = operator_of(lane)
            look_s = lane.kept(ControlRoom).looks / operator.settings.rate_hz
            if look_s <= (batch.clock(k) + ON_STEP) * model.step_s:
                due[operator, topology_of(lane, look_s)].append(k)
        return due

    def _look(self, batch: Batch, operator: Operator, topology: Topology, due: list[int]) -> None:
        tapes, estimator = batch.model.tapes, operator.estimator(topology, is_averaged=True)
        earliest, per_cycle = operator.first_look(), self._rates_hz / operator.network.f_hz
        for first in range(0, len(due), at_once := looks_at_once(estimator)):
            lanes = np.array(due[first : first + at_once])
            now = np.array([batch.lanes[k].kept(ControlRoom).looks for k in lanes])
            looks = np.column_stack([now, np.maximum(now - 1, earliest)])
            times_s = looks.T[..., None] / operator.settings.rate_hz
            rows = (times_s * self._rates_hz + ON_STEP).astype(int) + tapes.first_rows
            means, before = tapes.cycles(lanes[:, None], RECEIVED, rows, per_cycle)
            windows = windows_on(tapes, lanes, RECEIVED)
            readings = operator.readings(estimator, means, windows, times_s[0, :, 0])
            found = operator.findings(estimator, readings, before)
            self._streaks[lanes] = streaks = (self._streaks[lanes] + 1) * found
            self._is_sounding[lanes] = streaks >= operator.needed
        for k in due:
            batch.lanes[k].kept(ControlRoom).looks += 1
