"""The truth about a game, for centralised critics."""

import numpy as np

from .env_core import EnvCore
from .observations import ObservationScaler
from .signal_table import STEPS, STEPS_LEFT, Vector, normalise
from .task import LEVELS, Entry


class GlobalState:
    """Every sensor's true levels, what the task hides, and the share of the episode gone by."""

    def __init__(self, core: EnvCore) -> None:
        scenario, hidden = core.task.scenario, core.task.hidden
        signals = [
            f"{sensor.name}.{channel}"
            for sensor in scenario.sensors
            for channel in scenario.channels_of(sensor)
            if channel in (*LEVELS, "vdc_v", "soc_pu")
        ]
        entries = [*(Entry(x, f"truth:{x}") for x in signals), *hidden, Entry("progress", "")]
        self.names = [entry.label for entry in entries]
        self._true = tuple(entry.source for entry in entries[: len(signals)])
        self._hidden = core.table.columns(entry.source for entry in hidden)
        self._scaler = ObservationScaler(entries, scenario)

    def of(self, core: EnvCore) -> Vector:
        table, plant = core.table.values, core.plants.describe(0)
        progress = table[:, STEPS] / (table[:, STEPS] + table[:, STEPS_LEFT])
        values = np.column_stack([core.plants.read(self._true), table[:, self._hidden], progress])
        scales = self._scaler.scales(plant, core.task.total_va(plant))
        state = np.empty(values.shape, np.float32)
        normalise(np.ascontiguousarray(values), np.arange(len(self.names)), scales[None], state)
        return state
