"""The torch module of `harmonic_network`, and how it varies the windows that it learns from."""

import torch
from torch import Tensor, nn

from ..core.layers import Compress
from ..data.channels import sensor_of
from ..data.spec import Spec
from .harmonics import Harmonics
from .symmetries import symmetries

_RESOLVED_PU = 1e-3
_NOISY_SHARE = 0.4


class _Resolved(Compress):
    """An ideal sensor's finest detail is not blown up, since no real one has it."""

    def adapt(self, x: Tensor) -> None:
        super().adapt(x)
        largest = self.mean.abs().amax(dim=1, keepdim=True)  # above 1 if no full scale is known
        self.std = self.std + _RESOLVED_PU * largest.clamp(min=1)


class _BySensor(nn.Module):
    """A layer for each sensor, since most faults show in one sensor before it is compared."""

    order: Tensor

    def __init__(self, spec: Spec, features: int, width: int) -> None:
        super().__init__()
        sensors = list(map(sensor_of, spec.channels))
        own = [[k for k, x in enumerate(sensors) if x == name] for name in dict.fromkeys(sensors)]
        self.register_buffer("order", torch.tensor([k for x in own for k in x]), persistent=False)
        self.sizes = [len(channels) * features for channels in own]
        each = max(2 * width // len(own), width // 4, 1)
        self.layers = nn.ModuleList(nn.Linear(size, each) for size in self.sizes)
        self.size = each * len(own)

    def forward(self, x: Tensor) -> Tensor:
        parts = torch.split(x[:, self.order].flatten(1), self.sizes, dim=1)
        return torch.cat([layer(x) for layer, x in zip(self.layers, parts, strict=True)], dim=1)


class HarmonicLayers(nn.Module):
    """Maps (row, channel, sample) to logits."""

    def __init__(self, spec: Spec, width: int, is_symmetric: bool) -> None:
        super().__init__()
        self.harmonics = Harmonics(spec)
        found = symmetries(spec)[: None if is_symmetric else 1]
        self.symmetries = [torch.tensor(part) for part in zip(*found, strict=True)]
        shape = len(spec.channels), self.harmonics.size
        first = _BySensor(spec, self.harmonics.size, width)
        self.network = nn.Sequential(
            *(_Resolved(*shape), first, nn.GELU()),
            *(nn.Linear(first.size, width), nn.GELU(), nn.Linear(width, width), nn.GELU()),
            nn.Linear(width, len(spec.classes)),
        )

    def forward(self, x: Tensor) -> Tensor:
        logits: Tensor = self.network(self.harmonics(x))
        return logits

    def varied(self, x: Tensor, y: Tensor, noise_pu: float) -> tuple[Tensor, Tensor]:
        """Return a batch with a symmetry drawn for each row, and with noise on some."""
        rows, drawn = torch.arange(len(y)), torch.randint(len(self.symmetries[0]), y.shape)
        sources, signs, classes = (part[drawn].to(x.device) for part in self.symmetries)
        x = x[rows[:, None], sources].mul_(signs[..., None].float())
        noisy = x[: round(_NOISY_SHARE * len(x))]  # a batch is in random order
        size = noise_pu * torch.rand_like(noisy[:, :1, :1]) * self.harmonics.scales
        noisy.addcmul_(torch.randn_like(noisy), size)
        return x, classes[rows, y]
