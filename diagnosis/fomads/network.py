"""A small network that folds a window's cycles onto one, in six sectors of 60 degrees."""

import math
from collections.abc import Hashable, Sequence
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..data.channels import quantity_of
from ..data.classes import parse_class
from ..data.spec import Spec
from .fractional import in_blocks

SECTORS = 6
# Each switch's half-wave begins one sector after that of the switch before it.
_SWITCH_ORDER = ("a+", "c-", "b+", "a-", "c+", "b-")
_BLIND_TO_PHASE = {"v_v", "p_w", "q_var", "f_hz"}
_REACH = 5  # sectors that the convolution sees
_GAIN = 1.5  # what a typical window's standard deviation is scaled to
_SHAPE, _FAINTEST = 20, 0.01  # numbers that describe a sector of a mean; the least ripple
_CLIP = 12.0  # forged samples can be hundreds
_LONGEST_BLOCK = 64  # samples


def is_symmetric(spec: Spec) -> bool:
    """Whether another switch of the same bridge gives the same signals, only later."""
    names = set(map(quantity_of, spec.channels))
    return spec.align is not None and names <= _BLIND_TO_PHASE


class Sliding(nn.Linear):
    """A dense layer on each run of neighbouring steps of (row, step, feature)."""

    def __init__(self, inputs: int, outputs: int, reach: int = 1, padding: int = 0) -> None:
        super().__init__(reach * inputs, outputs)
        self.shape, self.padding = (outputs, 1, reach, inputs), (0, padding)

    def forward(self, x: Tensor, weight: Tensor | None = None) -> Tensor:
        weight = self.weight if weight is None else weight
        if torch.jit.is_tracing():  # type: ignore[attr-defined, no-untyped-call]
            return self._by_product(x, weight)  # which ONNX Runtime does faster
        # With the channels last, oneDNN convolves twice as fast as the same matrix product runs.
        image, weight = (y.permute(0, 3, 1, 2) for y in (x[:, None], weight.view(self.shape)))
        return functional.conv2d(image, weight, self.bias, padding=self.padding).squeeze(2).mT

    def _by_product(self, x: Tensor, weight: Tensor) -> Tensor:
        reach, padding = self.shape[2], self.padding[1]
        steps = int(x.shape[1]) + 2 * padding - reach + 1
        x = functional.pad(x, (0, 0, padding, padding)) if padding else x
        runs = x[:, torch.arange(steps)[:, None] + torch.arange(reach)] if reach > 1 else x
        product = functional.linear(runs.reshape(-1, self.in_features), weight, self.bias)
        return product.view(-1, steps, self.out_features)


class Resampler(nn.Module):
    """Interpolates (row, channel, sample) linearly to another number of samples."""

    band: Tensor | None

    def __init__(self, samples: int, wanted: int) -> None:
        super().__init__()
        count, band = math.gcd(samples, wanted), None
        self.block, self.wanted = samples // count, wanted
        if self.block <= _LONGEST_BLOCK:  # each is then the same small product, which is faster
            at = (torch.arange(wanted // count).double() + 0.5) * samples / wanted - 0.5
            band = (1 - (torch.arange(-1, self.block + 1)[:, None] - at).abs()).relu().float()
        self.register_buffer("band", band, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        if self.band is None:
            return functional.interpolate(x, self.wanted, mode="linear")
        blocks = in_blocks(x, self.block, 1, 1)
        return (blocks @ self.band).view(-1, int(x.shape[1]), self.wanted)


class Averages(nn.Module):
    """Weighted means over the cycles, which shed noise before anything nonlinear sees it.

    The weights are learnt, so one mean can take the faulted cycles and another those before.
    Each comes as a shape and a size, since the shape tells inverters apart and the size does not.
    """

    own_sector: Tensor

    def __init__(self, inputs: int, width: int, cycles: int, count: int) -> None:
        super().__init__()
        self.count, self.size = count, width + count * (_SHAPE + 1)
        self.scores, self.shapes = nn.Linear(width, count), nn.Linear(inputs, _SHAPE, bias=False)
        slopes = torch.linspace(0.5, -0.2, count)  # from the newest cycles to the oldest
        self.by_age = nn.Parameter(torch.arange(cycles)[:, None, None] * slopes)
        mask = torch.eye(SECTORS).repeat(1, cycles).log()[:, None]
        self.register_buffer("own_sector", mask, persistent=False)

    def forward(self, sectors: Tensor, hidden: Tensor, to_shapes: Tensor) -> Tensor:
        """Map two views over (row, step, feature) to (row, sector, `size`)."""
        steps, width = map(int, hidden.shape[1:])
        by_age = (self.by_age + self.scores.bias).repeat(1, SECTORS, 1).view(steps, self.count).T
        scores = functional.linear(hidden, self.scores.weight).transpose(1, 2)[:, None]
        weights = (scores + (by_age + self.own_sector)).softmax(dim=3)  # (row, sector, mean, step)
        means = weights.view(-1, SECTORS * self.count, steps) @ sectors
        shapes = functional.linear(means, to_shapes).view(-1, SECTORS, self.count, _SHAPE)
        shapes = shapes - shapes.mean(dim=1, keepdim=True)
        size = (shapes.square().mean(dim=(1, 3), keepdim=True) + _FAINTEST**2).sqrt()
        described = torch.cat([shapes / size, size.log().expand(-1, SECTORS, -1, -1)], dim=3)
        newest = functional.layer_norm(weights[:, :, 0] @ hidden, (SECTORS, width))
        return torch.cat([newest, described.view(-1, SECTORS, self.size - width)], dim=2)


class Fold(nn.Module):
    """Maps (row, channel, sample) to (row, sector, `size`). It sees changes, never levels."""

    ripple: Tensor

    def __init__(self, spec: Spec, channels: int, width: int, averages: int = 0) -> None:
        super().__init__()
        self.cycles = math.ceil(spec.window / spec.samples_per_cycle)
        self.missing = round(self.cycles * spec.samples_per_cycle) - spec.window
        self.points = math.ceil(spec.samples_per_cycle / SECTORS)  # in a sector
        self.channels, self.width, self.size = channels, width, 3 * width // 2
        self.resampler = Resampler(spec.window + self.missing, self.cycles * SECTORS * self.points)
        self.register_buffer("ripple", torch.ones(channels, 1))
        inputs = channels * self.points * (2 if averages else 1)
        self.averages = Averages(inputs, width, self.cycles, averages) if averages else None
        self.along_time = nn.Sequential(
            Sliding(inputs, width // 2),
            nn.SiLU(),
            Sliding(width // 2, width, _REACH, _REACH // 2),
            nn.SiLU(),
            Sliding(width, width),
            nn.SiLU(),
        )
        folded = 2 * width + (self.averages.size if self.averages else 0)
        self.round_the_cycle = Sliding(folded, self.size, SECTORS)

    def adapt(self, x: Tensor) -> None:
        """Take each channel's scale from genuine windows."""
        ripple = x.std(dim=2, correction=0).mean(dim=0)[:, None] / _GAIN
        self.ripple = torch.where(ripple > 0, ripple, 1.0)

    def forward(self, x: Tensor) -> Tensor:
        sectors, first = self._sectors(x), cast(Sliding, self.along_time[0])
        hidden = self.along_time[1:](first(sectors, self._by_point(first.weight)))
        cycles = hidden.reshape(-1, self.cycles, SECTORS, self.width)
        folded = torch.cat([cycles.mean(dim=1), cycles.amax(dim=1)], dim=2)
        folded = functional.layer_norm(folded, (SECTORS, 2 * self.width))
        if self.averages:
            means = self.averages(sectors, hidden, self._by_point(self.averages.shapes.weight))
            folded = torch.cat([folded, means], dim=2)
        return functional.silu(self.round_the_cycle(torch.cat([folded, folded[:, :-1]], dim=1)))

    def _sectors(self, x: Tensor) -> Tensor:
        """Return the changes over (row, step, point and channel). A step is a cycle's sector."""
        if self.missing:
            x = functional.pad(x, (0, self.missing), "replicate")
        x = self.resampler(x)
        # The median cycle's level is genuine while most of the window is.
        means = x.view(-1, self.channels, self.cycles, SECTORS * self.points).mean(dim=3)
        level = means.topk(self.cycles // 2 + 1, dim=2).values[..., -1:]  # ONNX has no median
        x = functional.hardtanh((x - level) / self.ripple, -_CLIP, _CLIP)
        x = x.transpose(1, 2).reshape(-1, self.cycles * SECTORS, self.points * self.channels)
        if not self.averages:
            return x
        half = SECTORS // 2  # unbalance and odd harmonics repeat each half cycle, and so cancel
        return torch.cat([x, x - torch.cat([x[:, :half], x[:, :-half]], dim=1)], dim=2)

    def _by_point(self, weight: Tensor) -> Tensor:
        """Weights go by channel and then by point, and are fewer to reorder than the signals."""
        outputs = int(weight.shape[0])
        by_channel = weight.view(outputs, -1, self.channels, self.points)
        return by_channel.transpose(2, 3).reshape(outputs, -1)


class Head(nn.Module):
    """Scores names from sectors. With symmetry, a bridge's six switches share their weights."""

    picks: Tensor

    def __init__(self, size: int, names: Sequence[str], symmetric: bool) -> None:
        super().__init__()
        outputs: dict[Hashable, int] = {}
        picks = torch.zeros(SECTORS, len(names), len(names))
        for k, name in enumerate(names):
            fault = parse_class(name)
            if symmetric and len(fault.switches) == 1:
                output = outputs.setdefault((fault.place,), len(outputs))
                picks[_SWITCH_ORDER.index(fault.switches[0]), output, k] = 1
            elif symmetric and not (fault.switches or fault.phases):
                picks[:, outputs.setdefault(name, len(outputs)), k] = 1 / SECTORS
            else:  # each sector has seen the whole cycle, so one will do
                picks[0, outputs.setdefault(name, len(outputs)), k] = 1
        self.size = size
        self.hidden, self.scores = nn.Linear(size, size), nn.Linear(size, len(outputs))
        self.register_buffer("picks", picks[:, : len(outputs)].flatten(0, 1), persistent=False)

    def forward(self, sectors: Tensor) -> Tensor:
        scores: Tensor = self.scores(self.hidden(sectors.reshape(-1, self.size)).relu())
        return scores.view(-1, len(self.picks)) @ self.picks


class Places(nn.Module):
    """The classes grouped by where they are. A class that names no place is a group of its own."""

    of_class: Tensor
    mask: Tensor

    def __init__(self, classes: Sequence[str]) -> None:
        super().__init__()
        places = [parse_class(name).place or name for name in classes]
        self.names = list(dict.fromkeys(places))
        of_class = torch.tensor([self.names.index(place) for place in places])
        self.register_buffer("of_class", of_class, persistent=False)
        self.register_buffer("mask", functional.one_hot(of_class).T.log(), persistent=False)

    def forward(self, logits: Tensor) -> tuple[Tensor, Tensor]:
        """Return each place's logit, and each class's log-probability within its place."""
        totals = torch.logsumexp(logits[:, None] + self.mask, dim=2)
        return totals, logits - totals[:, self.of_class]

    def losses(self, place_logits: Tensor, within: Tensor, y: Tensor) -> list[Tensor]:
        """Return each row's cross-entropy for the place, and for the class given the place."""
        return [
            functional.cross_entropy(place_logits, self.of_class[y], reduction="none"),
            functional.nll_loss(within, y, reduction="none"),
        ]


class Hierarchy(nn.Module):
    """First the inverter, then its switch; a flat classifier decides where the first is unsure."""

    def __init__(self, size: int, classes: Sequence[str], symmetric: bool, sure: float) -> None:
        super().__init__()
        self.places, self.least_log_p = Places(classes), math.log(sure) if sure else -math.inf
        self.inverter = Head(size, self.places.names, symmetric)
        self.switch = Head(size, classes, symmetric)
        self.fallback = Head(size, classes, symmetric)

    def forward(self, sectors: Tensor) -> Tensor:
        place = self.inverter(sectors).log_softmax(dim=1)
        staged: Tensor = place[:, self.places.of_class] + self.places(self.switch(sectors))[1]
        is_sure = place.amax(dim=1, keepdim=True) >= self.least_log_p
        return staged.where(is_sure, self.fallback(sectors))

    def losses(self, sectors: Tensor, y: Tensor) -> list[Tensor]:
        """Return each row's loss in each of the three classifiers."""
        within = self.places(self.switch(sectors))[1]
        flat = functional.cross_entropy(self.fallback(sectors), y, reduction="none")
        return [*self.places.losses(self.inverter(sectors), within, y), flat]
