"""A dense network on phasors, which average noise away and ignore which phase is hit."""

import math

import torch
from pydantic import Field
from torch import Tensor, nn

from ...twin.scenario.fields import NonNegative, Positive
from ..data.spec import Spec
from .heads import HeadSettings, MultiTask, Parts, PerUnitCompress
from .nodes import DC, FREQUENCY, P, Q
from .station import TRANSIENT_CYCLES, StationFeatures

_DIP_CYCLES = 0.2  # how long the other stores take to replace one that is lost
_FINEST_PU = 2e-4
_FAINT_PU = 0.01  # below this, a phasor's angle counts for less


class PhasorFeatures(StationFeatures):
    """Maps (n, 10, samples) to (n, features), from harmonics 0 to 2 of each span.

    The spans are the steady part, the transient part, its first cycle, and the last two and one.
    """

    harmonics: Tensor
    spans: Tensor

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.dip_samples = round(_DIP_CYCLES * self.cycle_samples)
        end = spec.window // self.cycle_samples
        onset = end - TRANSIENT_CYCLES
        bounds = [(0, onset), (onset, end), (onset, onset + 1), (end - 2, end), (end - 1, end)]
        spans = torch.zeros(len(bounds), end)
        for row, (start, stop) in enumerate(bounds):
            spans[row, start:stop] = 1 / (stop - start)
        angle = torch.arange(self.cycle_samples) * (math.tau / self.cycle_samples)
        waves = torch.exp(-1j * angle[:, None] * torch.arange(3)) * torch.tensor([1, 2, 2])
        self.keep(harmonics=torch.view_as_real(waves).flatten(1) / self.cycle_samples, spans=spans)

    def forward(self, x: Tensor) -> Tensor:
        x = x * self.per_unit
        by_cycle = torch.unflatten(x, 2, (-1, self.cycle_samples)) @ self.harmonics
        by_span = torch.view_as_complex(torch.unflatten(self.spans @ by_cycle, 3, (3, 2)))
        means, firsts, seconds = by_span.transpose(1, 2).unbind(3)  # each (n, span, channel)
        sequences = torch.unflatten(firsts[..., 1:7], 2, (2, 3)) @ self.sequences

        # Angles count from the steady voltage, so the moment at which a window starts is lost.
        frame = _direction(sequences[:, :1, 1, 1:2]).conj()
        _, i_1, i_2, v_0, v_1, v_2 = torch.split(sequences.flatten(2) * frame, 1, dim=2)
        # Moving a fault to the next phase turns every unbalance by 120°; so does this.
        turn = _direction(i_2)
        ripple = seconds[..., P:] * frame * frame
        unbalance = torch.cat([i_2, v_2, ripple], dim=2) * turn.conj()
        # The angle of a voltage's change is that of the impedance up to the fault, at any size.
        v_change = v_1 - v_1[:, :1]
        bearings = torch.cat([_direction(v_change), _direction(v_2) ** 3], dim=2)
        earthing = v_0 * v_2 / (v_2.abs() + _FAINT_PU).square()
        phasors = torch.cat(
            [i_1, v_1, unbalance, v_0 * turn, i_2 * turn * turn, bearings, earthing], dim=2
        )
        distortion = torch.stack([means[..., 1:4], seconds[..., 1:4]], dim=2).abs().mean(3)
        levels = means.real[..., [DC, FREQUENCY, P, Q]]
        spans = torch.cat(
            [levels, distortion, v_0.abs(), torch.view_as_real(phasors).flatten(2)], 2
        )
        changes = spans[:, 1:] - spans[:, :1]
        return torch.cat([spans[:, 0], changes.flatten(1), self._dip(x[:, DC : DC + 1])], dim=1)

    def _dip(self, v_dc: Tensor) -> Tensor:
        """Return the DC voltage's deepest dip, highest rise and noise, on a log scale."""
        smooth = nn.functional.avg_pool1d(v_dc, self.dip_samples, self.dip_samples // 2)
        mean, noise = smooth.mean(2), v_dc.diff().abs().mean(2)
        sizes = torch.cat([mean - smooth.amin(2), smooth.amax(2) - mean, noise], dim=1)
        return (sizes + _FINEST_PU).log()


def _direction(phasor: Tensor) -> Tensor:
    return phasor / (phasor.abs() + _FAINT_PU)


class PhasorNet(MultiTask):
    """A dense network on sequence phasors, turned so that the faulted phase does not matter."""

    name = "phasor_net"

    class Settings(HeadSettings):
        """What `--set` can change in this method."""

        epochs: int = Field(150, ge=1)
        patience: int = Field(150, ge=1)
        batch_size: int = Field(128, ge=1)
        learning_rate: Positive = 5e-3
        weight_decay: NonNegative = 0.05
        width: int = Field(128, ge=1, le=4096)
        dropout: NonNegative = Field(0.3, lt=1)

    def parts(self) -> Parts:
        features, width = PhasorFeatures(self.spec), self.settings.width
        size = features(torch.zeros(1, *self.spec.shape)).shape[1]
        neck = nn.Sequential(
            *(nn.Linear(size, width), nn.GELU(), nn.Dropout(self.settings.dropout)),
            *(nn.Linear(width, width), nn.GELU()),
        )
        return Parts(features, PerUnitCompress(size), size, neck, width)
