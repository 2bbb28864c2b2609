"""The truth about a game, for centralised critics."""

import numpy as np

from .env_core import EnvCore
from .observations import Scaler
from .signal_table import STEPS, STEPS_LEFT, Vector, normalise
from .task import LEVELS, Entry


class GlobalState:
    """Every sensor's true levels, what the task hides, and the share of the episode gone by."""

    def __init__(self, arena: EnvCore) -> None:
        scenario, hidden = arena.task.scenario, arena.task.hidden
        signals = [
            f"{sensor.name}.{channel}"
            for sensor in scenario.sensors
            for channel in scenario.channels_of(sensor)
            if channel in (*LEVELS, "vdc_v", "soc_pu")
        ]
        entries = [*(Entry(x, f"truth:{x}") for x in signals), *hidden, Entry("progress", "")]
        self.names = [entry.label for entry in entries]
        self._true = tuple(entry.source for entry in entries[: len(signals)])
        self._hidden = arena.board.columns(entry.source for entry in hidden)
        self._scaler = Scaler(entries, scenario)

    def of(self, arena: EnvCore) -> Vector:
        board, plant = arena.board.values, arena.plants.describe(0)
        progress = board[:, STEPS] / (board[:, STEPS] + board[:, STEPS_LEFT])
        values = np.column_stack([arena.plants.read(self._true), board[:, self._hidden], progress])
        scales = self._scaler.scales(plant, arena.task.total_va(plant))
        state = np.empty(values.shape, np.float32)
        normalise(np.ascontiguousarray(values), np.arange(len(self.names)), scales[None], state)
        return state
