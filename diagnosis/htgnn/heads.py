"""Diagnosers whose one trunk feeds a classifier, an auxiliary one, and position and severity."""

from abc import abstractmethod
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from ...twin.scenario.fields import NonNegative
from ..core.diagnoser import Scores
from ..core.layers import Compress, Pipeline, in_parts
from ..data.spec import Floats32
from ..neural import TorchDiagnoser, TorchSettings
from ..training.loop import TrainingBatch
from . import TARGETS

if TYPE_CHECKING:
    from ..data.dataset import Dataset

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


class HeadSettings(TorchSettings):
    """The settings of training, and the weights of the further heads' losses."""

    auxiliary_weight: NonNegative = 0.0
    target_weight: NonNegative = 5.0  # of position and severity; 0 leaves them out


class MultiTask(TorchDiagnoser):
    """A diagnoser that names the fault, and also estimates its position and severity."""

    Settings: ClassVar[type[HeadSettings]] = HeadSettings

    @abstractmethod
    def parts(self) -> Parts:
        """Return the untrained modules that lead up to the heads."""

    def build(self) -> nn.Module:
        parts = self.parts()
        self.extract, self.heads = parts.features, Heads(parts, len(self.spec.classes))
        return Pipeline(self.extract, self.heads)

    def prepare(self, train: "Dataset") -> None:
        super().prepare(train)
        if self.settings.target_weight:
            for column, name in enumerate(TARGETS):
                if name in train.rows:
                    self.heads.has_target[train.y[train.rows[name].notna()], column] = True

    def loss(self, batch: TrainingBatch) -> Tensor:
        heads, settings, y = self.heads, self.settings, batch["y"]
        shared = heads.trunk(self.features(batch))
        narrow = heads.neck(shared)
        loss = nn.functional.cross_entropy(heads.primary(narrow), y)
        if weight := settings.auxiliary_weight:
            loss = loss + weight * nn.functional.cross_entropy(heads.auxiliary(narrow), y)
        if weight := settings.target_weight:
            absent = shared.new_full(y.shape, torch.nan)
            truth = torch.stack([batch.get(name, absent) for name in TARGETS], dim=1)
            estimates = heads.targets(shared)
            truth = torch.where(truth.isnan(), estimates.detach(), truth)
            errors = nn.functional.smooth_l1_loss(estimates, truth, beta=_SQUARED_BELOW)
            loss = loss + weight * len(TARGETS) * errors
        return loss

    def logits(self, x: Floats32) -> Scores:
        with torch.inference_mode():  # a tenth faster for one window
            return super().logits(x)

    def embed(self, x: ArrayLike) -> Scores:
        layers = nn.Sequential(self.extract, self.heads.trunk, self.heads.neck)
        return in_parts(layers, self.checked(x)).numpy()

    def predict_targets(self, x: ArrayLike) -> dict[str, Scores]:
        """An estimate is NaN where the likeliest class has no such quantity."""
        heads, features = self.heads, in_parts(self.extract, self.checked(x))
        applies = heads.has_target[in_parts(heads, features).argmax(1)]
        found = in_parts(nn.Sequential(heads.trunk, heads.targets), features)
        estimates = torch.where(applies, found, torch.nan).numpy()
        return {
            name: column.clip(0, 1) if name.endswith("_pu") else column
            for name, column, classes in zip(TARGETS, estimates.T, heads.has_target.T, strict=True)
            if classes.any()
        }
