"""The defender's questions to the plant, as secret shifts of the inverters' frequency set-points.

A watermark moves every inverter alike, and so moves the frequency that each link must report. A
probe moves some up and others down, so that it shows only in each inverter's own power.
"""

import numpy as np
from numpy.typing import NDArray

from ....twin.core.arrays import Floats
from ....twin.core.errors import ScenarioError
from ....twin.scenario.distributions import stream_key
from ....twin.simulation.vector_plant import Described
from ...core.signal_table import STEPS
from ...core.task import Task

QUESTIONS = ("watermark", "probe")


class Dither:
    """Commands the inverters that have a droop. Arrays over them follow `units`."""

    def __init__(self, task: Task) -> None:
        scenario, table = task.scenario, task.table
        self._rows = [
            k
            for k, x in enumerate(scenario.inverters)
            if x.law.is_forming and "f_hz" in scenario.set_points_of(x.name)
        ]
        if not self._rows:
            raise ScenarioError((), "needs an inverter with control vsg or droop")
        self.units = [scenario.inverters[k].name for k in self._rows]
        self._table, self._settings = table, task.settings
        self.commands, self._usual, self._signs = (
            table.columns(f"{kind}:{x}.f_hz" for x in self.units)
            for kind in ("command", "usual", "probe_sign")
        )
        # Nameplate data: the rating, and the fall of frequency and voltage at that power.
        self.ratings, self.spans_hz, self.spans_pu = (
            table.columns(f"{kind}:{x}" for x in self.units)
            for kind in ("rating", "span_hz", "span_pu")
        )
        self.asked, self.signs, self._keys = (
            table.columns(f"{kind}:{x}" for x in QUESTIONS) for kind in ("ask", "sign", "key")
        )

    def begin(self, row: Floats, plant: Described) -> None:
        instance, f_hz = plant.instance, plant.instance.network.f_hz
        units = [instance.scenario.inverters[k] for k in self._rows]
        row[self.commands] = row[self._usual] = [x.f_hz or f_hz for x in units]
        row[self.ratings] = ratings = np.array([x.rating_va for x in units])
        row[self.spans_hz] = [x.droop_pu * f_hz for x in units]
        row[self.spans_pu] = [x.q_droop_pu for x in units]
        is_up = np.arange(len(units)) % 2 == 0
        up_va, down_va = ratings @ is_up, ratings @ ~is_up
        row[self._signs] = np.where(is_up, down_va, -up_va) / max(up_va, down_va)
        row[self._keys] = [stream_key(instance.seed, x) for x in QUESTIONS]

    def send(self) -> None:
        """Draw a sign for each question that the defender asks in this step."""
        values, own = self._table.values, self._settings
        values[:, self.asked] = is_asked = values[:, self.asked] > 0
        counters = (values[:, self._keys] + values[:, [STEPS]]).astype(np.uint64)
        values[:, self.signs] = is_asked * _coin(counters)
        shares = own.watermark_pu * values[:, self.signs[:1]] + self.probe_pu(values)
        values[:, self.commands] = values[:, self._usual] + shares * values[:, self.spans_hz]

    def probe_pu(self, values: Floats) -> Floats:
        """Return the power that the probe asks of each inverter, in these rows of the table."""
        return np.asarray(
            self._settings.probe_pu * values[:, self.signs[1:]] * values[:, self._signs]
        )


def _coin(x: NDArray[np.uint64]) -> Floats:
    """Return 1 or -1 for each counter, by a hash that mixes all its bits into the highest."""
    for _ in range(3):
        x = (x ^ (x >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
    return np.where(x >> np.uint64(63), 1.0, -1.0)
