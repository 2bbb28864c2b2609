"""One trunk that feeds a classifier, an auxiliary one, and position and severity."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..core.layers import Compress
from . import TARGETS

_LINEAR_SPREADS = 3.0
_FINEST_SCALE = 1e-3
_LOCATOR_WIDTH = 48
_SQUARED_BELOW = 0.05  # the error up to which a target's loss is quadratic


class PerUnitCompress(Compress):
    """Features in per unit share a finest scale, and stay linear until bolted faults begin."""

    def adapt(self, x: Tensor) -> None:
        self.mean = x.quantile(0.5, dim=0)
        self.std = _LINEAR_SPREADS * (x - self.mean).abs().quantile(0.5, dim=0) + _FINEST_SCALE


class Parts(NamedTuple):
    """The layers that a multi-task model puts before its heads, and their widths."""

    features: nn.Module
    trunk: nn.Module  # shared by all heads
    trunk_width: int
    neck: nn.Module  # shared by the two classifiers
    neck_width: int


class Heads(nn.Module):
    """A shared trunk with the heads for the class, the auxiliary class and the targets."""

    has_target: Tensor  # over (class, target)

    def __init__(self, parts: Parts, classes: int) -> None:
        super().__init__()
        self.trunk, self.neck = parts.trunk, parts.neck
        self.primary, self.auxiliary = (nn.Linear(parts.neck_width, classes) for _ in range(2))
        self.targets = nn.Sequential(
            *(nn.Linear(parts.trunk_width, _LOCATOR_WIDTH), nn.GELU()),
            *(nn.Linear(_LOCATOR_WIDTH, _LOCATOR_WIDTH), nn.GELU()),
            nn.Linear(_LOCATOR_WIDTH, len(TARGETS)),
        )
        self.register_buffer("has_target", torch.zeros(classes, len(TARGETS), dtype=torch.bool))

    def forward(self, features: Tensor) -> Tensor:
        logits: Tensor = self.primary(self.neck(self.trunk(features)))
        return logits

    def loss(
        self, features: Tensor, batch: dict[str, Tensor], auxiliary: float, target: float
    ) -> Tensor:
        """Return the cross-entropy, plus the further heads' losses with these weights."""
        y, shared = batch["y"], self.trunk(features)
        narrow = self.neck(shared)
        loss = nn.functional.cross_entropy(self.primary(narrow), y)
        if auxiliary:
            loss = loss + auxiliary * nn.functional.cross_entropy(self.auxiliary(narrow), y)
        if target:
            absent = shared.new_full(y.shape, torch.nan)
            truth = torch.stack([batch.get(name, absent) for name in TARGETS], dim=1)
            estimates = self.targets(shared)
            truth = torch.where(truth.isnan(), estimates.detach(), truth)
            errors = nn.functional.smooth_l1_loss(estimates, truth, beta=_SQUARED_BELOW)
            loss = loss + target * len(TARGETS) * errors
        return loss

    def estimates(self, features: Tensor) -> Tensor:
        """Return the targets, with NaN where the likeliest class has no such quantity."""
        shared = self.trunk(features)
        applies = self.has_target[self.primary(self.neck(shared)).argmax(1)]
        return torch.where(applies, self.targets(shared), torch.nan)
