"""Projected gradient descent: the worst change of raw signals that stays within a box."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from ..data.dataset import Dataset
from ..data.spec import Floats32
from ..training.loop import seeded
from .attacks import usual_rows

_PATH_IN_RADII = 2.5  # enough to cross the box from any start
_ROWS_AT_ONCE = 128


def deviations(data: Dataset) -> Floats32:
    """Return the unit of epsilon, each raw channel's standard deviation, shaped to scale a row."""
    axes = (0, *range(2, data.x.ndim))
    x = usual_rows(data).x
    found: Floats32 = x.std(axis=axes, dtype=float, keepdims=True)[0].astype(np.float32)
    return found


def is_differentiable(module: nn.Module, x: Tensor) -> bool:
    try:
        x = x.clone().requires_grad_()
        torch.autograd.grad(module(x).sum(), x)
    except RuntimeError:
        return False
    return True


def _log_odds_against(logits: Tensor, y: Tensor) -> Tensor:
    """It rises with the cross-entropy, but its gradient does not vanish when the model is sure."""
    others = logits.scatter(1, y[:, None], -math.inf)
    return others.logsumexp(dim=1) - logits.gather(1, y[:, None])[:, 0]


def _step(
    module: nn.Module, x: Tensor, y: Tensor, change: Tensor, radius: Tensor, steps: int
) -> tuple[Tensor, Tensor]:
    """Return the logits at a change, and the next change."""
    with torch.enable_grad():
        point = (x + change).requires_grad_()
        logits = module(point)
        (slope,) = torch.autograd.grad(_log_odds_against(logits, y).sum(), point)
    moved = change.addcmul(slope.sign(), radius, value=_PATH_IN_RADII / steps)
    return logits.detach(), moved.clamp(-radius, radius)


def _random_change(x: Tensor, radius: Tensor) -> Tensor:
    return torch.empty_like(x).uniform_(-1, 1) * radius


def pgd(module: nn.Module, x: Tensor, y: Tensor, radius: Tensor, steps: int) -> Tensor:
    """Return where the ascent ends, for training. `radius` is in SI units and broadcasts to x."""
    change = _random_change(x, radius)
    for _ in range(steps):
        change = _step(module, x, y, change, radius, steps)[1]
    return x + change


def under_pgd(
    module: nn.Module,
    data: Dataset,
    epsilon: float = 0.1,
    steps: int = 7,
    restarts: int = 1,
    seed: int = 0,
    unit: Floats32 | None = None,
) -> Dataset:
    """Return a test set in which each row is the first point, if any, that the module gets wrong.

    `epsilon` counts in `unit`, which by default is the data's own `deviations`.
    """
    radius = epsilon * torch.from_numpy(deviations(data) if unit is None else unit)
    clean, labels = torch.tensor(data.x), torch.tensor(data.y)
    worst = clean.clone()
    with seeded(seed), torch.no_grad():
        for rows in torch.split(torch.arange(len(data)), _ROWS_AT_ONCE):
            for _ in range(restarts):
                rows = rows[module(worst[rows]).argmax(dim=1) == labels[rows]]
                going, change = rows, _random_change(clean[rows], radius)
                for _ in range(steps + 1):
                    if not len(going):
                        break
                    x, y = clean[going], labels[going]
                    worst[going] = x + change
                    logits, change = _step(module, x, y, change, radius, steps)
                    stands = logits.argmax(dim=1) == y
                    going, change = going[stands], change[stands]
                if not len(rows):
                    break
    return data.changed(worst.numpy(), attack="pgd")
