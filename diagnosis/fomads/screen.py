"""Deciding first whether a window shows a short circuit or a sag, which dwarf an open switch."""

import torch
from torch import Tensor, nn

from ..data.spec import Spec

_WIDTH = 32
_KNEE_PU = 0.03  # of full scale, above which sizes are compressed


class Screen(nn.Module):
    """Maps (row, channel, sample) to log-probabilities: of none of `count` faults, then of each.

    It sees each cycle's level and spread. The folding network is blind to levels, and clips
    what is far larger than a switch's ripple.
    """

    scales: Tensor
    usual: Tensor

    def __init__(self, spec: Spec, count: int) -> None:
        super().__init__()
        self.cycle = min(max(round(spec.samples_per_cycle), 1), spec.window)
        self.cycles, channels = spec.window // self.cycle, len(spec.channels)
        scales = [[_KNEE_PU * (spec.full_scale.get(name) or 1.0)] for name in spec.channels]
        self.register_buffer("scales", torch.tensor(scales), persistent=False)
        self.register_buffer("usual", torch.zeros(channels, 1))
        self.layers = nn.Sequential(
            *(nn.Linear(2 * channels * self.cycles, _WIDTH), nn.ReLU()),
            *(nn.Linear(_WIDTH, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, 1 + count)),
        )

    def adapt(self, x: Tensor) -> None:
        """Take each channel's usual level from windows that have none of these faults."""
        self.usual = x.mean(dim=(0, 2))[:, None]

    def forward(self, x: Tensor) -> Tensor:
        x = (x[..., -self.cycles * self.cycle :] - self.usual) / self.scales
        cycles = x.reshape(-1, len(self.usual) * self.cycles, self.cycle)
        levels = cycles.mean(dim=2, keepdim=True)
        sizes = torch.cat([levels[..., 0], (cycles - levels).abs().mean(dim=2)], dim=1)
        logits: Tensor = self.layers(sizes * (1 + sizes.abs()) ** -0.75)
        return logits.log_softmax(dim=1)


class Screened(nn.Module):
    """A network of the first classes, behind a screen for the last ones."""

    def __init__(self, network: nn.Sequential, screen: Screen) -> None:
        super().__init__()
        self.network, self.screen = network, screen

    def forward(self, x: Tensor) -> Tensor:
        kinds = self.screen(x)
        return torch.cat([kinds[:, :1] + self.network(x).log_softmax(dim=1), kinds[:, 1:]], dim=1)
