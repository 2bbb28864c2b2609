"""Honest sensor streams. The attacker cannot move the plant, so they are simulated once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....diagnosis.data.spec import Floats32
from ....diagnosis.online.sample_buffer import SensorSpec
from ....twin.core.signals import CHANNEL_COUNT, COLUMNS

STEP_S = 0.01
LEAD_S = 0.03  # is left alone, since the observer fills its first windows with copies of it
ONSETS_S = (0.08, 0.28)
DEADLINE_S = 0.1  # after the onset
DURATION_S = ONSETS_S[1] + DEADLINE_S + 2 * STEP_S
_BY_STREAM = ("x", "labels", "onset_s", "seeds", "noise_pu")


@dataclass(frozen=True, eq=False)
class Streams:
    """Honest runs. `x` is over (stream, sample, column), with ten columns for each sensor.

    A healthy stream has an onset too, which only sets when its episode ends. `noise_pu` is over
    (stream, sensor). `signatures` are what the attacker knows of how each fault shows.
    """

    x: Floats32
    labels: NDArray[np.str_]
    onset_s: NDArray[np.float64]
    seeds: NDArray[np.int64]
    noise_pu: NDArray[np.float64]
    meters: Sequence[SensorSpec]
    has_three_phases: Mapping[int, bool]  # for each sensor that has waves to forge
    signatures: Mapping[str, NDArray[np.complex128]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, which: Any) -> "Streams":
        return replace(self, **{name: getattr(self, name)[which] for name in _BY_STREAM})

    def __add__(self, other: "Streams") -> "Streams":
        both = {name: [getattr(self, name), getattr(other, name)] for name in _BY_STREAM}
        joined: dict[str, Any] = {name: np.concatenate(x) for name, x in both.items()}
        return replace(self, **joined)

    @property
    def rate_hz(self) -> float:
        return self.meters[0].rate_hz

    @property
    def cycle(self) -> float:
        """Samples in a nominal cycle."""
        return self.rate_hz / self.meters[0].f_hz

    @property
    def step(self) -> int:
        """Samples in one of the attacker's steps."""
        return max(round(STEP_S * self.rate_hz), 1)

    @property
    def columns(self) -> dict[str, int]:
        """Where each signal, such as `pcc.p_w`, lies."""
        return {
            f"{meter.name}.{channel}": k * CHANNEL_COUNT + COLUMNS[channel]
            for k, meter in enumerate(self.meters)
            for channel in meter.full_scale
        }

    def columns_of(self, sensor: int) -> slice:
        return slice(sensor * CHANNEL_COUNT, (sensor + 1) * CHANNEL_COUNT)

    @property
    def full_scale(self) -> NDArray[np.float64]:
        """By column; zero where nothing is measured."""
        scales = np.zeros(self.x.shape[2])
        scales[list(self.columns.values())] = [
            scale for meter in self.meters for scale in meter.full_scale.values()
        ]
        return scales
