"""The diagnoser, and how it follows live signals and files."""

import copy
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from pydantic import Field

from ...twin.core.arrays import Array
from ...twin.core.errors import InputError
from ...twin.core.signals import PHASE_WAVES
from ..core.diagnoser import Scores
from ..data.spec import Floats32
from ..neural import TorchDiagnoser, TorchSettings
from .rows import CLASSES, HISTORY_CYCLES, POINTS, ROW_POINTS, newest_rows, period_of

if TYPE_CHECKING:
    from torch import Tensor

    from ..data.dataset import Dataset
    from ..training.loop import TrainingBatch
    from .network import PhaseSelector

_LOOKS_A_CYCLE = 4
_LEAST_PERIOD = 6  # samples


class ShortCircuits(TorchDiagnoser):
    """`predict_proba` takes what `cut` returns, at any level and in either phase sequence."""

    name = "short_circuits"
    is_traceable = True
    silence = "no three-phase wave of a steady frequency"
    f_hz: float | None = None  # of the signals that it follows

    class Settings(TorchSettings):
        """What `--set` can change in this method."""

        epochs: int = Field(20, ge=1)
        batch_size: int = Field(256, ge=1)
        optimiser: Literal["adamw", "muon"] = "muon"
        width: int = Field(96, ge=2, le=1024)

    def build(self) -> "PhaseSelector":
        from .network import PhaseSelector

        if self.spec.classes != CLASSES or self.spec.shape != (len(PHASE_WAVES), ROW_POINTS):
            raise InputError("short_circuits learns only from the dataset of its own recipe")
        return PhaseSelector(self.settings.width)

    def loss(self, batch: "TrainingBatch") -> "Tensor":
        from ..core.layers import lenient_loss

        return lenient_loss(self.module(batch["x"]), batch["acceptable"])

    def calibrate(self, train: "Dataset", validation: "Dataset") -> None:
        super().calibrate(train, validation)
        self.novelty = {}  # no level is strange

    @property
    def history_s(self) -> float:
        return HISTORY_CYCLES / (self.f_hz or self.spec.f_hz)

    @property
    def interval_s(self) -> float:
        return self.history_s / HISTORY_CYCLES / _LOOKS_A_CYCLE

    def for_grid(self, f_hz: float) -> Self:
        """Return a copy for a grid's nominal frequency, unless it has found a record's own."""
        model = copy.copy(self)
        model.f_hz = self.f_hz or f_hz
        return model

    def for_record(self, waves: Array, rate_hz: float) -> Self:
        period = period_of(waves[:3])
        is_found = period and _LEAST_PERIOD <= period <= waves.shape[1]
        return self.for_grid(rate_hz / (period if period and is_found else 4 * POINTS))

    def cut(self, history: Array, rate_hz: float) -> Floats32:
        period = rate_hz * self.history_s / HISTORY_CYCLES
        if period < _LEAST_PERIOD:
            return np.full((len(history), *self.spec.shape), np.nan, np.float32)
        return newest_rows(history, period)

    def cut_with_past(self, history: Array, rate_hz: float) -> tuple[Floats32, Floats32]:
        x = self.cut(history, rate_hz)
        return x, x[:, :, :POINTS].reshape(len(x), self.past_size)

    past_size = len(PHASE_WAVES) * POINTS

    def against(self, x: Floats32, past: Floats32) -> Scores:
        cycle = past.reshape(len(x), len(PHASE_WAVES), POINTS)
        return self.predict_proba(np.concatenate([cycle, x[:, :, POINTS:]], axis=2))
