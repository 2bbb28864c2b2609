"""The diagnoser, and how it follows live signals and files."""

import cmath
import copy
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from pydantic import Field

from ...twin.components.inverter.sizing import TRANSFORMER_TURN
from ...twin.core.arrays import Array
from ...twin.core.errors import InputError
from ..core.diagnoser import Scores
from ..data.classes import parse_class
from ..data.spec import Floats32
from ..neural import TorchDiagnoser, TorchSettings
from .classes import CLASSES, masked_by
from .cycles import POINTS, newest_cycles, turned
from .surges import past_amplitude, ruled_out

if TYPE_CHECKING:
    from torch import Tensor

    from ..training.loop import TrainingBatch
    from .network import CycleNet

_PROBES = 200
_LOOKS_A_CYCLE = 4
_HISTORY_CYCLES = 3.5  # of the slowest fundamental, which leaves room to search beyond it
_STOPPED_BELOW = 0.02  # of the record's largest current


class Switches(TorchDiagnoser):
    """`predict_proba` takes what `cut` returns."""

    name = "switches"
    is_traceable = True
    module: "CycleNet"
    three_wire, silence = True, "no steady currents of a known kind that sum to zero"
    # Live, these suit fundamentals from about 25 to 100 Hz.
    history_s, interval_s, floor_a = 0.1, 5e-3, 0.0
    past_size = 1
    turn = 0.0  # from the sensor's currents to the bridge's

    class Settings(TorchSettings):
        """What `--set` can change in this method."""

        epochs: int = Field(14, ge=1)
        batch_size: int = Field(256, ge=1)
        optimiser: Literal["adamw", "muon"] = "muon"
        width: int = Field(48, ge=3, le=512)

    def build(self) -> "CycleNet":
        from .network import CycleNet

        if self.spec.classes != CLASSES or self.spec.shape != (3, POINTS):
            raise InputError("switches learns only from the dataset of the switches recipe")
        return CycleNet(self.settings.width)

    def loss(self, batch: "TrainingBatch") -> "Tensor":
        from ..core.layers import lenient_loss

        return lenient_loss(self.module.random_view(batch["x"]), batch["acceptable"])

    def cut(self, history: Array, rate_hz: float) -> Floats32:
        """Return the newest window of each of (row, phase, sample), or NaN if it has none."""
        return _of_size_one(self.cut_with_past(history, rate_hz)[0])

    def cut_with_past(self, history: Array, rate_hz: float) -> tuple[Floats32, Floats32]:
        """Return those windows in amperes, and the amplitude before each."""
        history = turned(history, self.turn) if self.turn else history
        samples = history.shape[2]
        found = newest_cycles(history, np.full((len(history), 1), samples - 1), samples)
        windows, rms = found.windows[:, 0], found.rms[..., None]
        scale = rms / np.sqrt(windows.var(axis=2, keepdims=True).mean(axis=1, keepdims=True))
        currents = np.where(rms > self.floor_a, windows * scale, np.nan).astype(np.float32)
        return currents, past_amplitude(history)[:, None].astype(np.float32)

    def against(self, currents: Floats32, past: Floats32) -> Scores:
        """Decide whether a switch can be to blame at all, and only then which."""
        proba = self.predict_proba(_of_size_one(currents))
        doubted = proba * ruled_out(currents, past[:, 0])
        proba -= doubted
        proba[:, -1] += doubted.sum(axis=1)
        return proba

    def through_transformer(self) -> Self:
        """Return a copy for currents on the bus's side of the inverter's own transformer."""
        model = copy.copy(self)
        model.turn = -cmath.phase(TRANSFORMER_TURN)
        return model

    def for_record(self, currents: Array, rate_hz: float) -> Self:
        """Return a copy whose looks and memory suit the fundamentals of one record."""
        samples, model = currents.shape[1], copy.copy(self)
        ends = np.linspace(0, samples - 1, _PROBES).astype(int)
        _, periods, rms = newest_cycles(currents[None], ends[None], samples)
        if np.isfinite(rms).any():
            model.floor_a = _STOPPED_BELOW * float(np.nanmax(rms))
            # A look at noise or at a step may find any period, but seldom the same one twice.
            periods = periods[rms > model.floor_a]
            support = (np.abs(np.log(periods / periods[:, None])) < 0.1).sum(axis=1)
            periods = periods[support >= min(_PROBES // 40, support.max())]
            model.history_s = _HISTORY_CYCLES * float(periods.max()) / rate_hz
            model.interval_s = float(periods.min()) / _LOOKS_A_CYCLE / rate_hz
        return model

    def alternatives(self, name: str) -> list[str]:
        """Return the faults that give the same currents as this one."""
        switches = parse_class(name).switches
        if third := masked_by(switches):
            return [" ".join(sorted([*switches, third]))]
        if len(switches) == 2 and switches[0][0] == switches[1][0]:
            return [f"a broken wire in phase {switches[0][0]}"]
        return []


def _of_size_one(currents: Floats32) -> Floats32:
    rms = np.sqrt(np.square(currents, dtype=float).mean(axis=(1, 2), keepdims=True))
    return np.asarray(currents / rms, np.float32)
