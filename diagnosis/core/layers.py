"""Torch modules that several methods are built from."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from ..data.spec import Floats32

_ROWS_AT_ONCE, _ROWS_FOR_SCALING = 256, 2048


class Standardise(nn.Module):
    """Shifts and scales by the training data, over the rows and all axes where `shape` is 1."""

    mean: Tensor
    std: Tensor

    def __init__(self, *shape: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(shape))
        self.register_buffer("std", torch.ones(shape))
        self.is_adapting = False

    def adapt(self, x: Tensor) -> None:
        axes = [0, *(k + 1 for k, size in enumerate(self.mean.shape) if size == 1)]
        std, mean = torch.std_mean(x, axes, correction=0, keepdim=True)
        self.mean, self.std = mean[0], _unless_constant(std, mean)[0]

    def forward(self, x: Tensor) -> Tensor:
        if self.is_adapting:
            self.adapt(x)
        return (x - self.mean) / self.std


class Compress(Standardise):
    """Linear about each feature's median and logarithmic beyond, so small faults count too."""

    def adapt(self, x: Tensor) -> None:
        self.mean = x.median(dim=0).values
        spread = (x - self.mean).abs().median(dim=0).values + 1e-3 * x.std(dim=0, correction=0)
        self.std = _unless_constant(spread, self.mean)

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x).asinh()


def adapt_scales(module: nn.Module, x: Floats32) -> None:
    """Set every `Standardise` in a module from a sample of these rows."""
    scalers = [part for part in module.modules() if isinstance(part, Standardise)]
    sample = torch.randperm(len(x))[:_ROWS_FOR_SCALING].numpy()
    for scaler in scalers:
        scaler.is_adapting = True
    with torch.no_grad():
        module(torch.from_numpy(x[sample]))
    for scaler in scalers:
        scaler.is_adapting = False


def _unless_constant(spread: Tensor, centre: Tensor) -> Tensor:
    """A spread that is only rounding becomes one, so that nothing is divided by it."""
    return torch.where(spread > 1e-6 * centre.abs(), spread, 1.0)


class Pipeline(nn.Module):
    """Features with nothing to learn, which training computes once, and then a network."""

    def __init__(self, features: nn.Module, network: nn.Module) -> None:
        super().__init__()
        self.features, self.network = features, network

    def forward(self, x: Tensor) -> Tensor:
        logits: Tensor = self.network(self.features(x))
        return logits


class Applied(nn.Module):
    """A function as a module, with any modules that it calls."""

    def __init__(self, function: Callable[[Tensor], Tensor], *called: nn.Module) -> None:
        super().__init__()
        self.function, self.called = function, nn.ModuleList(called)
        self.eval()

    def forward(self, x: Tensor) -> Tensor:
        return self.function(x)


def in_parts(function: Callable[[Tensor], Tensor], x: Tensor | Floats32) -> Tensor:
    """Apply a function without gradients, a few rows at a time."""
    rows = x if isinstance(x, Tensor) else torch.tensor(x)
    with torch.no_grad():
        if len(rows) <= _ROWS_AT_ONCE:
            return function(rows)
        return torch.cat([function(part) for part in torch.split(rows, _ROWS_AT_ONCE)])


def lenient_loss(logits: Tensor, acceptable: Tensor) -> Tensor:
    """Any class that has its bit in `acceptable` counts, so a network never has to guess early."""
    bits = torch.arange(logits.shape[1], device=logits.device)
    is_wrong = (acceptable.long()[:, None] >> bits) & 1 == 0
    return -logits.log_softmax(dim=1).masked_fill(is_wrong, -torch.inf).logsumexp(dim=1).mean()
