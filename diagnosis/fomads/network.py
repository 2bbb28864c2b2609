"""A small network that folds a window's cycles onto one, in six sectors of 60 degrees."""

import math
from collections.abc import Hashable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..data.classes import parse_class
from ..data.spec import Spec

SECTORS = 6
# Each switch's half-wave begins one sector after that of the switch before it.
_SWITCH_ORDER = ("a+", "c-", "b+", "a-", "c+", "b-")
_BLIND_TO_PHASE = {"v_v", "p_w", "q_var", "f_hz"}
_REACH = 5  # sectors that the convolution sees
_GAIN = 1.5  # what a typical window's standard deviation is scaled to
_SHAPE, _FAINTEST = 20, 0.01  # numbers that describe a sector of a mean; the least ripple
_CLIP = 12.0  # forged samples can be hundreds


def is_symmetric(spec: Spec) -> bool:
    """Whether another switch of the same bridge gives the same signals, only later."""
    names = {channel.rpartition(".")[2] for channel in spec.channels}
    return spec.align is not None and names <= _BLIND_TO_PHASE


class Sliding(nn.Linear):
    """A dense layer on each run of neighbouring steps of (row, step, feature)."""

    def __init__(self, inputs: int, outputs: int, reach: int = 1, padding: int = 0) -> None:
        super().__init__(reach * inputs, outputs)
        self.shape, self.padding = (outputs, 1, reach, inputs), (0, padding)

    def forward(self, x: Tensor) -> Tensor:
        if torch.jit.is_tracing():  # type: ignore[attr-defined, no-untyped-call]
            return super().forward(self._runs(x))  # which ONNX Runtime does faster
        # With the channels last, oneDNN convolves twice as fast as the same matrix product runs.
        image, weight = (y.permute(0, 3, 1, 2) for y in (x[:, None], self.weight.view(self.shape)))
        return (
            functional.conv2d(image, weight, self.bias, padding=self.padding)
            .squeeze(2)
            .transpose(1, 2)
        )

    def _runs(self, x: Tensor) -> Tensor:
        reach, padding = self.shape[2], self.padding[1]
        steps = int(x.shape[1]) + 2 * padding - reach + 1
        x = functional.pad(x, (0, 0, padding, padding)) if padding else x
        return torch.cat([x[:, k : k + steps] for k in range(reach)], dim=2) if reach > 1 else x


class Averages(nn.Module):
    """Weighted means over the cycles, which shed noise before anything nonlinear sees it.

    The weights are learnt, so one mean can take the faulted cycles and another those before.
    Each comes as a shape and a size, since the shape tells inverters apart and the size does not.
    """

    def __init__(self, inputs: int, width: int, cycles: int, count: int) -> None:
        super().__init__()
        self.count, self.size = count, width + count * (_SHAPE + 1)
        self.scores, self.shapes = nn.Linear(width, count), nn.Linear(inputs, _SHAPE, bias=False)
        slopes = torch.linspace(0.5, -0.2, count)  # from the newest cycles to the oldest
        self.by_age = nn.Parameter(torch.arange(cycles)[:, None, None] * slopes)

    def forward(self, sectors: Tensor, hidden: Tensor) -> Tensor:
        """Map two views over (row, cycle, sector, feature) to (row, sector, `size`)."""
        weights = (self.scores(hidden) + self.by_age).softmax(dim=1)
        shapes = (weights[..., None] * self.shapes(sectors)[:, :, :, None]).sum(dim=1)
        shapes = shapes - shapes.mean(dim=1, keepdim=True)
        size = (shapes.square().mean(dim=(1, 3), keepdim=True) + _FAINTEST**2).sqrt()
        described = torch.cat([shapes / size, size.log().expand(-1, SECTORS, -1, -1)], dim=3)
        newest = (weights[..., :1] * hidden).sum(dim=1)
        return torch.cat([functional.layer_norm(newest, newest.shape[1:]), described.flatten(2)], 2)


class Fold(nn.Module):
    """Maps (row, channel, sample) to (row, sector, `size`). It sees changes, never levels."""

    ripple: Tensor

    def __init__(self, spec: Spec, channels: int, width: int, averages: int = 0) -> None:
        super().__init__()
        self.cycles = math.ceil(spec.window / spec.samples_per_cycle)
        self.missing = round(self.cycles * spec.samples_per_cycle) - spec.window
        self.points = math.ceil(spec.samples_per_cycle / SECTORS)  # in a sector
        self.size = 3 * width // 2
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
        if self.missing:
            x = functional.pad(x, (0, self.missing), "replicate")
        x = functional.interpolate(x, self.cycles * SECTORS * self.points, mode="linear")
        # The median cycle's level is genuine while most of the window is.
        means = torch.unflatten(x, 2, (self.cycles, -1)).mean(dim=3)
        level = means.topk(self.cycles // 2 + 1, dim=2).values[..., -1:]  # ONNX has no median
        x = functional.hardtanh((x - level) / self.ripple, -_CLIP, _CLIP)
        if self.averages:  # unbalance and odd harmonics repeat each half cycle, and so cancel here
            half = SECTORS // 2 * self.points
            x = torch.cat([x, functional.pad(x[..., half:] - x[..., :-half], (half, 0))], dim=1)
        sectors = torch.unflatten(x, 2, (-1, self.points)).transpose(1, 2).flatten(2)
        cycles = self.along_time(sectors).unflatten(1, (self.cycles, SECTORS))
        folded = torch.cat([cycles.mean(dim=1), cycles.amax(dim=1)], dim=2)
        folded = functional.layer_norm(folded, folded.shape[1:])
        if self.averages:
            means = self.averages(torch.unflatten(sectors, 1, (self.cycles, SECTORS)), cycles)
            folded = torch.cat([folded, means], dim=2)
        return functional.silu(self.round_the_cycle(torch.cat([folded, folded[:, :-1]], dim=1)))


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
        self.hidden, self.scores = nn.Linear(size, size), nn.Linear(size, len(outputs))
        self.register_buffer("picks", picks[:, : len(outputs)].flatten(0, 1), persistent=False)

    def forward(self, sectors: Tensor) -> Tensor:
        scores: Tensor = self.scores(self.hidden(sectors).relu())
        return scores.flatten(1) @ self.picks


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
