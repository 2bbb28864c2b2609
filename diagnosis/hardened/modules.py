"""The guard's network, and a hardened model as one module."""

import copy
import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...twin.core.errors import InputError
from ..core.diagnoser import Diagnoser
from ..data.spec import Floats32, Spec
from .weighing import TINY, Examination, weighed

_RESOLVED_PU = 1e-3  # what is finer in an ideal sensor is not blown up, since no real one has it
_ROWS_FOR_WHITENING = 1024
_LEAST_WINDOW, _LEAST_CYCLE = 12, 8  # samples
_MOST_CYCLES = 10


class _Whitened(nn.Module):
    """Learnt filters on whitened runs of samples.

    A plant ties its signals to each other and to their past, so what breaks those ties is large
    after whitening, however small it is in volts or amperes.
    """

    mean: Tensor
    whitening: Tensor

    def __init__(self, channels: int, width: int, taps: int, stride: int) -> None:
        super().__init__()
        self.taps, self.stride = taps, stride
        self.register_buffer("mean", torch.zeros(channels, 1))
        self.register_buffer("whitening", torch.eye(channels * taps))
        self.filters = nn.Linear(channels * taps, width)

    def adapt(self, x: Tensor) -> None:
        self.mean = x.mean(dim=(0, 2))[:, None]
        runs = (x - self.mean).unfold(2, self.taps, self.taps).transpose(1, 2).flatten(2)
        runs = runs.flatten(0, 1).double()
        variances, axes = torch.linalg.eigh(runs.T @ runs / len(runs))
        self.whitening = (axes / (variances.clamp(min=0) + _RESOLVED_PU**2).sqrt()).T.float()

    def forward(self, x: Tensor) -> Tensor:
        weight = (self.filters.weight @ self.whitening).reshape(-1, len(self.mean), self.taps)
        return functional.conv1d(x - self.mean, weight, self.filters.bias, self.stride)


class Residuals(nn.Module):
    """Looks along the window for an odd stretch, and across its cycles at the ripple's shape."""

    scales: Tensor

    def __init__(self, spec: Spec, width: int) -> None:
        super().__init__()
        if spec.features or spec.window < _LEAST_WINDOW:
            raise InputError(f"a guard needs windows of {_LEAST_WINDOW} samples or more")
        channels, cycle = len(spec.channels), max(spec.samples_per_cycle, _LEAST_CYCLE)
        self.cycle = min(round(cycle), spec.window // 2)
        count = min(max(math.floor(spec.window / cycle + 0.01), 1), _MOST_CYCLES)
        ends = (spec.window - round(k * cycle) for k in range(count))
        self.starts = [max(end - self.cycle, 0) for end in ends]
        scales = [[spec.full_scale.get(name) or 1.0] for name in spec.channels]
        self.register_buffer("scales", torch.tensor(scales), persistent=False)
        self.along = _Whitened(2 * channels, width, 4, 3)
        self.stretches = nn.Conv1d(2 * width, width, 2, 2)
        self.across = _Whitened(count * channels, 3 * width, 3, 1)
        self.shapes = nn.Sequential(
            *(nn.Conv1d(6 * width, 3 * width, 2, 2), nn.ReLU()),
            *(nn.Conv1d(3 * width, 3 * width, 3, padding=2, dilation=2), nn.ReLU()),
        )
        self.head = nn.Sequential(
            nn.Linear(9 * width, 6 * width), nn.ReLU(), nn.Linear(6 * width, len(spec.classes))
        )

    def _views(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Return the channels with their change in a cycle, and each cycle as further channels."""
        x, cycle = x / self.scales, self.cycle
        before = torch.cat([x[..., cycle : 2 * cycle], x[..., :-cycle]], dim=2)
        cycles = torch.cat([x[..., start : start + cycle] for start in self.starts], dim=1)
        cycles = cycles - cycles.mean(dim=2, keepdim=True)
        return torch.cat([x, x - before], dim=1), torch.cat([cycles, cycles[..., :4]], dim=2)

    def adapt(self, x: Floats32) -> None:
        """Whiten for these honest windows."""
        rows = torch.from_numpy(x[torch.randperm(len(x))[:_ROWS_FOR_WHITENING].numpy()])
        for part, view in zip((self.along, self.across), self._views(rows), strict=True):
            part.adapt(view)

    def forward(self, x: Tensor) -> Tensor:
        signals, cycles = self._views(x)
        found = self.along(signals)
        level = found.abs().mean(dim=2, keepdim=True) + 0.01
        found = found / level  # so that a noisy sensor and a quiet one look alike
        odd = self.stretches(torch.cat([found, found.abs()], dim=1)).relu()
        ripple = self.across(cycles)
        size = ripple.abs() + 1
        shapes = self.shapes(torch.cat([ripple / size, size.log()], dim=1))
        pooled = [torch.log(odd.amax(dim=2) + 1), odd.mean(dim=2), level[..., 0].log()]
        logits: Tensor = self.head(torch.cat([*pooled, shapes.amax(dim=2), shapes.mean(dim=2)], 1))
        return logits


class Weighed(nn.Module):
    """Gives the logits of a hardened model. All three of its networks see every window."""

    def __init__(
        self, usual: Diagnoser, guard: Diagnoser, fallback: Diagnoser, odds: tuple[float, float]
    ) -> None:
        super().__init__()
        self.parts = nn.ModuleList(copy.deepcopy(x).as_module() for x in (usual, guard, fallback))
        self.temperatures, self.odds = [x.temperature for x in (usual, guard, fallback)], odds
        self.eval()

    def forward(self, x: Tensor) -> Tensor:
        pairs = zip(self.parts, self.temperatures, strict=True)
        usual, guard, fallback = ((part(x) / by).softmax(dim=1) for part, by in pairs)
        found = Examination(guard, usual, *self.odds)
        return torch.log(weighed(usual, fallback, found.suspicion(found.alarm > 1)) + TINY)
