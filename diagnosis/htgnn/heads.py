"""Diagnosers whose one trunk feeds a classifier, an auxiliary one, and position and severity."""

from abc import abstractmethod
from typing import TYPE_CHECKING, ClassVar

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from ...twin.scenario.fields import NonNegative
from ..diagnoser import Scores
from ..neural import Pipeline, Standardise, TorchDiagnoser, TorchSettings, in_parts
from ..training import Batch

if TYPE_CHECKING:
    from ..dataset import Dataset

# A short's place along its line, a short's resistance, and the voltage that a sag leaves.
TARGETS = ("position_pu", "log10_r_ohm", "sag_v_pu")
_LINEAR_SPREADS = 3.0
_FINEST_SCALE = 1e-3
_SQUARED_BELOW = 0.05  # the error up to which a target's loss is quadratic


class Compress(Standardise):
    """Scales by median and spread, and logarithmically far out, where bolted faults lie."""

    def forward(self, x: Tensor) -> Tensor:
        if self.is_adapting:
            self.mean = x.quantile(0.5, dim=0)
            self.std = _LINEAR_SPREADS * (x - self.mean).abs().quantile(0.5, dim=0) + _FINEST_SCALE
        return ((x - self.mean) / self.std).asinh()


class Heads(nn.Module):
    has_target: Tensor  # over (class, target)

    def __init__(self, trunk: nn.Module, width: int, classes: int) -> None:
        super().__init__()
        self.trunk = trunk
        self.primary, self.auxiliary = nn.Linear(width, classes), nn.Linear(width, classes)
        self.targets = nn.Linear(width, len(TARGETS))
        self.register_buffer("has_target", torch.zeros(classes, len(TARGETS), dtype=torch.bool))

    def forward(self, features: Tensor) -> Tensor:
        logits: Tensor = self.primary(self.trunk(features))
        return logits


class HeadSettings(TorchSettings):
    auxiliary_weight: NonNegative = 0.0
    target_weight: NonNegative = 1.0  # of position and severity; 0 leaves them out


class MultiTask(TorchDiagnoser):
    Settings: ClassVar[type[HeadSettings]] = HeadSettings

    @abstractmethod
    def parts(self) -> tuple[nn.Module, nn.Module, int]:
        """Return the features, the trunk that follows them, and the width of its output."""

    def build(self) -> nn.Module:
        self.extract, trunk, width = self.parts()
        self.heads = Heads(trunk, width, len(self.spec.classes))
        return Pipeline(self.extract, self.heads)

    def prepare(self, train: "Dataset") -> None:
        super().prepare(train)
        if self.settings.target_weight:
            for column, name in enumerate(TARGETS):
                if name in train.rows:
                    self.heads.has_target[train.y[train.rows[name].notna()], column] = True

    def loss(self, batch: Batch) -> Tensor:
        heads, settings, y = self.heads, self.settings, batch["y"]
        shared = heads.trunk(self.features(batch))
        loss = nn.functional.cross_entropy(heads.primary(shared), y)
        if weight := settings.auxiliary_weight:
            loss = loss + weight * nn.functional.cross_entropy(heads.auxiliary(shared), y)
        if weight := settings.target_weight:
            absent = shared.new_full(y.shape, torch.nan)
            truth = torch.stack([batch.get(name, absent) for name in TARGETS], dim=1)
            estimates = heads.targets(shared)
            truth = torch.where(truth.isnan(), estimates.detach(), truth)
            errors = nn.functional.smooth_l1_loss(estimates, truth, beta=_SQUARED_BELOW)
            loss = loss + weight * len(TARGETS) * errors
        return loss

    def embed(self, x: ArrayLike) -> Scores:
        return in_parts(nn.Sequential(self.extract, self.heads.trunk), self.checked(x)).numpy()

    def predict_targets(self, x: ArrayLike) -> dict[str, Scores]:
        """An estimate is NaN where the likeliest class has no such quantity."""
        heads, shared = self.heads, torch.from_numpy(self.embed(x))
        applies = heads.has_target[in_parts(heads.primary, shared).argmax(1)]
        estimates = torch.where(applies, in_parts(heads.targets, shared), torch.nan).numpy()
        return {
            name: column.clip(0, 1) if name.endswith("_pu") else column
            for name, column, classes in zip(TARGETS, estimates.T, heads.has_target.T, strict=True)
            if classes.any()
        }
