"""A dense network on phasors, which average noise away and ignore which phase is hit."""

import math

import torch
from torch import Tensor, nn

from ..core.phasors import Phasor
from ..data.spec import Spec
from .heads import Parts, PerUnitCompress
from .nodes import DC, FREQUENCY, NODES, P, Q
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
        by_cycle = x.reshape(-1, NODES, self.spans.shape[1], self.cycle_samples) @ self.harmonics
        by_span = (self.spans @ by_cycle).transpose(1, 2)
        # Each is over (n, span, channel).
        means, firsts, seconds = (Phasor(by_span[..., k], by_span[..., k + 1]) for k in (0, 2, 4))
        currents, voltages = (self.sequences(firsts[..., k : k + 3]) for k in (1, 4))

        # Angles count from the steady voltage, so the moment at which a window starts is lost.
        frame = _direction(voltages[:, :1, 1:2]).conj()
        currents, voltages = currents * frame, voltages * frame
        i_1, i_2 = currents[..., 1:2], currents[..., 2:]
        v_0, v_1, v_2 = (voltages[..., k : k + 1] for k in range(3))
        # Moving a fault to the next phase turns every unbalance by 120°; so does this.
        turn, negative = _direction(i_2), _direction(v_2)
        ripple = seconds[..., P:] * frame * frame
        phasors = [
            *(i_1, v_1, *(part * turn.conj() for part in (i_2, v_2, ripple))),
            *(v_0 * turn, i_2 * turn * turn),
            # The angle of a voltage's change is that of the impedance up to the fault, at any size.
            *(_direction(v_1 - v_1[:, :1]), negative * negative * negative),
            v_0 * v_2 / (abs(v_2) + _FAINT_PU).square(),
        ]
        distortion = [abs(part[..., 1:4]).mean(2, keepdim=True) for part in (means, seconds)]
        levels = means.real[..., [DC, FREQUENCY, P, Q]]
        parts = (phasor.as_real().flatten(2) for phasor in phasors)
        spans = torch.cat([levels, *distortion, abs(v_0), *parts], dim=2)
        changes = spans[:, 1:] - spans[:, :1]
        return torch.cat([spans[:, 0], changes.flatten(1), self._dip(x[:, DC : DC + 1])], dim=1)

    def _dip(self, v_dc: Tensor) -> Tensor:
        """Return the DC voltage's deepest dip, highest rise and noise, on a log scale."""
        smooth = nn.functional.avg_pool1d(v_dc, self.dip_samples, self.dip_samples // 2)
        mean, noise = smooth.mean(2), (v_dc[..., 1:] - v_dc[..., :-1]).abs().mean(2)
        sizes = torch.cat([mean - smooth.amin(2), smooth.amax(2) - mean, noise], dim=1)
        return (sizes + _FINEST_PU).log()


def _direction(phasor: Phasor) -> Phasor:
    return phasor.direction(_FAINT_PU)


def phasor_parts(spec: Spec, width: int, dropout: float) -> Parts:
    features = PhasorFeatures(spec)
    size = features(torch.zeros(1, *spec.shape)).shape[1]
    neck = nn.Sequential(
        *(nn.Linear(size, width), nn.GELU(), nn.Dropout(dropout)),
        *(nn.Linear(width, width), nn.GELU()),
    )
    return Parts(features, PerUnitCompress(size), size, neck, width)
