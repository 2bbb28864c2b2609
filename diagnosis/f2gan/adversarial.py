"""The one adversarial training loop, behind both the F2GAN detector and the GAN synthesisers."""

from collections.abc import Iterator
from copy import deepcopy
from itertools import pairwise
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...twin.core.progress import Progress
from ..training.loop import choose_device
from .settings import GanSettings

_SLOPE = 0.2
_PENALTY = 10.0  # on the Wasserstein critic's gradient
_AVERAGED_SHARE = 0.1  # of the steps, which the returned networks average over
_TINY = 1e-3


class Conditioned(nn.Module):
    """Hidden layers, each shifted by a learnt vector for the row's class."""

    def __init__(self, sizes: list[int], classes: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(sizes))
        self.shifts = nn.Parameter(torch.randn(classes, sum(sizes[1:])) * 0.3)
        self.sizes, self.dropout = sizes, dropout

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        shifts = torch.split(functional.embedding(y, self.shifts), self.sizes[1:], dim=1)
        for k, (layer, shift) in enumerate(zip(self.layers, shifts, strict=True)):
            x = functional.dropout(x, self.dropout, self.training) if k and self.dropout else x
            x = functional.leaky_relu(layer(x) + shift, _SLOPE)
        return x


class GeneratorNet(nn.Module):
    """Rows from noise. Bounded, it ends in tanh; otherwise it starts as a unit Gaussian."""

    def __init__(self, columns: int, classes: int, game: GanSettings, is_bounded: bool) -> None:
        super().__init__()
        self.latent, self.is_bounded = max(game.latent, columns), is_bounded
        self.hidden = Conditioned([self.latent, game.width, game.width, game.width], classes)
        self.out = nn.Linear(game.width, columns)
        self.passed = nn.Parameter(torch.ones(classes, columns))
        if not is_bounded:
            nn.init.zeros_(self.out.weight)
            nn.init.zeros_(self.out.bias)

    def forward(self, y: Tensor) -> Tensor:
        z = torch.randn(len(y), self.latent, device=y.device)
        rows: Tensor = self.out(self.hidden(z, y))
        if self.is_bounded:
            return torch.tanh(rows)
        return rows + functional.embedding(y, self.passed) * z[:, : rows.shape[1]]


class Discriminator(nn.Module):
    """Gives each row's logit of being real, and the hidden features that feedback compares."""

    def __init__(self, columns: int, classes: int, game: GanSettings) -> None:
        super().__init__()
        sizes = [columns, game.width, game.width, game.width // 2]
        self.hidden = Conditioned(sizes, classes, game.dropout)
        self.out = nn.Linear(sizes[-1], 1)

    def forward(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        features = self.hidden(x, y)
        return self.out(features)[:, 0], features


class Verdicts(Discriminator):
    """An unconditional discriminator's logits alone, over (row, 1)."""

    def forward(self, x: Tensor) -> Tensor:  # type: ignore[override]
        return super().forward(x, torch.zeros(1, dtype=torch.long))[0][:, None]


class Players(NamedTuple):
    """The two networks of a generative adversarial network (GAN)."""

    generator: GeneratorNet
    discriminator: Discriminator

    @classmethod
    def new(cls, columns: int, classes: int, game: GanSettings, is_bounded: bool) -> Self:
        return cls(
            GeneratorNet(columns, classes, game, is_bounded), Discriminator(columns, classes, game)
        )


def feedback(real: Tensor, fake: Tensor, game: GanSettings) -> Tensor:
    """Return the weighted gaps in mean, deviation and correlation between two batches of features.

    Each is a mean rather than a sum of squares, so that a weight suits any width.
    """
    both = torch.stack([real, fake])
    mean = both.mean(1, keepdim=True)
    centred = both - mean
    deviation = (centred.square().mean(1, keepdim=True) + _TINY**2).sqrt()
    gap = game.mean * mean.diff(dim=0).square().mean()
    gap = gap + game.variance * deviation.diff(dim=0).square().mean()
    if game.correlation:
        unit = centred / deviation
        gap = gap + game.correlation * (unit.mT @ unit / len(real)).diff(dim=0).square().mean()
    return gap


def play(players: Players, x: Tensor, y: Tensor, game: GanSettings, progress: Progress) -> Players:
    """Train on rows `x` of classes `y`, each class equally often; return the averaged networks."""
    device = choose_device(game.device)
    generator, discriminator = players.generator.to(device), players.discriminator.to(device)
    x, y = x.to(device), y.to(device)
    averaged = deepcopy(players)
    adams = [torch.optim.Adam(net.parameters(), betas=(0.5, 0.99), fused=True) for net in players]
    current, kept = (
        [p.detach() for net in pair for p in net.parameters()] for pair in (players, averaged)
    )
    has_feedback = bool(game.mean or game.variance or game.correlation)
    for step, rows in enumerate(balanced_batches(y, game.steps, game.batch)):
        real, labels, rate = x[rows], y[rows], rate_at(step, game)
        fake = generator(labels)
        for repeat in range(game.critic_steps):
            with torch.no_grad():
                shown = generator(labels) if repeat else fake.detach()
            loss = _discriminator_loss(discriminator, real, shown, labels, game)
            descend(adams[1], loss, rate, game.clip)
        logit, features = discriminator(fake, labels)
        loss = -logit.mean() if game.loss == "wasserstein" else functional.softplus(-logit).mean()
        if has_feedback:
            with torch.no_grad():
                target = discriminator(real, labels)[1]
            loss = loss + feedback(target, features, game)
        descend(adams[0], loss, rate * game.generator_rate, game.clip)
        torch._foreach_lerp_(kept, current, 1 / (1 + _AVERAGED_SHARE * step))
        progress((step + 1) / game.steps)
    return Players(averaged.generator.cpu().eval(), averaged.discriminator.cpu().eval())


def balanced_batches(y: Tensor, steps: int, size: int) -> Iterator[Tensor]:
    """Yield row numbers, so drawn that a rare class is seen as often as a common one."""
    limits = (1 / torch.bincount(y).double())[y].cumsum(0)
    for _ in range(steps):
        draws = torch.rand(size, dtype=limits.dtype, device=y.device) * limits[-1]
        yield torch.searchsorted(limits, draws)


def rate_at(step: int, game: GanSettings) -> float:
    """The learning rate holds for half of the steps, and then falls to zero."""
    return game.rate * min(1, 2 * (1 - step / game.steps))


def descend(adam: torch.optim.Optimizer, loss: Tensor, rate: float, clip: float) -> None:
    weights, adam.param_groups[0]["lr"] = adam.param_groups[0]["params"], rate
    adam.zero_grad()
    torch.autograd.backward(loss, inputs=weights)
    nn.utils.clip_grad_norm_(weights, clip, foreach=True)
    adam.step()


def _discriminator_loss(
    discriminator: Discriminator, real: Tensor, fake: Tensor, y: Tensor, game: GanSettings
) -> Tensor:
    logits: Tensor = discriminator(torch.cat([real, fake]), y.repeat(2))[0]
    on_real, on_fake = logits.chunk(2)
    if game.loss == "minimax":
        return (
            functional.softplus(-on_real) + game.smoothing * on_real + functional.softplus(on_fake)
        ).mean()
    between = torch.lerp(real, fake, torch.rand_like(real[:, :1])).requires_grad_()
    (slope,) = torch.autograd.grad(discriminator(between, y)[0].sum(), between, create_graph=True)
    penalty: Tensor = (slope.norm(dim=1) - 1).square().mean()
    return (on_fake - on_real).mean() + _PENALTY * penalty
