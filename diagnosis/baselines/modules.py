"""The torch modules of the neural baselines."""

import math

import torch
from torch import Tensor, nn

from ...twin.core.errors import InputError
from ..core.layers import Compress, Pipeline, Standardise
from ..data.spec import Spec
from .summaries import statistics, summary_names

_SAMPLES_A_CYCLE = 20  # what the first layer thins faster signals to
_LSTM_STEPS = 50
_DROPOUT = 0.2


class Summaries(nn.Module):
    """The statistics of each window."""

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.spec = spec

    def forward(self, x: Tensor) -> Tensor:
        found: Tensor = statistics(x, self.spec, torch)
        return found


class _Levels(nn.Module):
    """Each channel, its departure from the window's mean, and any phase that `align` implies."""

    phase: Tensor

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        if spec.features:
            raise InputError("this method needs windows, but the data is a table of features")
        angle = math.tau / spec.samples_per_cycle * torch.arange(spec.window)
        phase = torch.stack([angle.cos(), angle.sin()])[: 2 if spec.align else 0]
        self.register_buffer("phase", phase, persistent=False)
        self.scale = Standardise(2 * len(spec.channels), 1)
        self.size = 2 * len(spec.channels) + len(phase)

    def forward(self, x: Tensor) -> Tensor:
        both = self.scale(torch.cat([x, x - x.mean(dim=2, keepdim=True)], dim=1))
        return torch.cat([both, self.phase.expand(x.shape[0], -1, -1)], dim=1)


class _Pool(nn.Module):
    """The mean, the peak and the newest value over time."""

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([x.mean(dim=2), x.amax(dim=2), x[:, :, -1]], dim=1)


class _Recurrent(nn.LSTM):
    def forward(self, x: Tensor) -> Tensor:  # type: ignore[override]
        return super().forward(x.transpose(1, 2))[0].transpose(1, 2)


def _convolution(inputs: int, outputs: int, stride: int) -> list[nn.Module]:
    layer = nn.Conv1d(inputs, outputs, 2 * stride + 1, stride, padding=stride, bias=False)
    return [layer, nn.BatchNorm1d(outputs), nn.ReLU()]


def dense(spec: Spec, width: int) -> nn.Module:
    size = len(spec.features or summary_names(spec))
    features = nn.Sequential(*([] if spec.features else [Summaries(spec), Compress(size)]))
    # A window's statistics are many and alike; each column of a table may be needed.
    dropout = nn.Dropout(0.0 if spec.features else _DROPOUT)
    layers = [nn.Linear(size, width), nn.GELU(), nn.Linear(width, width), nn.GELU()]
    head = nn.Linear(width, len(spec.classes))
    return Pipeline(features, nn.Sequential(Standardise(size), dropout, *layers, head))


def convolutional(spec: Spec, width: int) -> nn.Module:
    levels = _Levels(spec)
    stride = max(round(spec.samples_per_cycle / _SAMPLES_A_CYCLE), 1)
    return nn.Sequential(
        levels,
        *_convolution(levels.size, width, stride),
        *(layer for _ in range(3) for layer in _convolution(width, width, 2)),
        _Pool(),
        nn.Linear(3 * width, 2 * width),
        nn.ReLU(),
        nn.Linear(2 * width, len(spec.classes)),
    )


def recurrent(spec: Spec, width: int) -> nn.Module:
    levels = _Levels(spec)
    step = max(spec.window // _LSTM_STEPS, 1)  # each step reads this many samples
    return nn.Sequential(
        levels,
        nn.Conv1d(levels.size, width, step, step),
        _Recurrent(width, width, batch_first=True, bidirectional=True),
        _Pool(),
        nn.Linear(6 * width, len(spec.classes)),
    )
