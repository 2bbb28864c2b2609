"""FO-MADS, and two plainer relatives: one for speed, one for robustness."""

from collections import OrderedDict
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal, cast

import numpy as np
from pydantic import Field, model_validator

from ...twin.core.errors import InputError
from ...twin.scenario.fields import Positive, Share
from ..neural import TorchDiagnoser, TorchSettings

if TYPE_CHECKING:  # a stored model runs without these
    from torch import Tensor, nn

    from ..data.dataset import Dataset
    from ..training.loop import TrainingBatch

Features = Literal["both", "caputo", "grunwald_letnikov", "raw"]

_ROWS_FOR_SCALING = 2048


class FoMadsSettings(TorchSettings):
    """FO-MADS's fractional features, classifier and training; see docs/models/fomads.md."""

    features: Features = "both"
    alpha: float = Field(0.7, gt=0, lt=1)  # the Caputo derivative's order
    beta: float = Field(0.3, gt=0, lt=1)  # the Grünwald-Letnikov derivative's
    memory: int = Field(10, ge=1, le=1000)  # samples
    hierarchical: bool = True
    fallback_below: Share = 0.9  # the confidence in the inverter
    symmetric: bool = True  # where the signals allow it, a bridge's switches share weights
    averages: int = Field(2, ge=0, le=16)  # learnt means over the cycles
    screen: bool = True  # whether short circuits and sags are decided first, from levels
    width: int = Field(64, ge=2, le=1024)
    trainer: str = "pmrat"
    optimiser: Literal["adamw", "muon"] = "muon"
    epochs: int = Field(30, ge=1)
    batch_size: int = Field(128, ge=1)
    learning_rate: Positive = 0.012
    weight_decay: float = Field(0.1, ge=0)


class FoMads(TorchDiagnoser):
    """Caputo and Grünwald-Letnikov features; the inverter, then the switch; trained by PMR-AT."""

    name = "fomads"
    Settings: ClassVar[type[FoMadsSettings]] = FoMadsSettings
    unstated: ClassVar[Mapping[str, Any]] = {"averages": 0, "screen": False}
    is_traceable = True

    @property
    def network(self) -> "nn.Sequential":
        """The features, the fold and the head, without any screen before them."""
        return cast("nn.Sequential", getattr(self.module, "network", self.module))

    def build(self) -> "nn.Module":
        from torch import nn

        from .fractional import Filters, caputo, grunwald_letnikov
        from .network import Fold, Head, Hierarchy, is_symmetric
        from .screen import Screen, Screened

        spec, settings = self.spec, self.settings
        if spec.features:
            raise InputError(f"{self.name} needs windows, but the data is a table of features")
        derivatives = {
            "caputo": caputo(settings.alpha, settings.memory),
            "grunwald_letnikov": grunwald_letnikov(settings.beta, settings.memory),
        }
        filters = [w for name, w in derivatives.items() if settings.features in (name, "both")]
        channels = len(spec.channels) * max(len(filters), 1)
        fold = Fold(spec, channels, settings.width, settings.averages)
        shape = fold.size, self._first_classes, settings.symmetric and is_symmetric(spec)
        network = nn.Sequential(
            OrderedDict(
                features=Filters(filters) if filters else nn.Identity(),
                fold=fold,
                head=Hierarchy(*shape, settings.fallback_below)
                if settings.hierarchical
                else Head(*shape),
            )
        )
        others = len(spec.classes) - len(self._first_classes)
        return Screened(network, Screen(spec, others)) if others else network

    @property
    def _first_classes(self) -> tuple[str, ...]:
        return self.spec.placed_classes if self.settings.screen else self.spec.classes

    def prepare(self, train: "Dataset") -> None:
        import torch

        from .attacks import genuine, usual_rows
        from .network import Fold
        from .screen import Screened

        features, fold, _ = self.network
        assert isinstance(fold, Fold)
        x = torch.from_numpy(usual_rows(genuine(train)).x[:_ROWS_FOR_SCALING])
        fold.adapt(features(x))
        if isinstance(self.module, Screened):
            self.module.screen.adapt(x)

    def calibrate(self, train: "Dataset", validation: "Dataset") -> None:
        """Attacks that PMR-AT has taught should not look unfamiliar, nor be met too surely."""
        from .attacks import with_copies

        if self.knows_attacks:
            rng = np.random.default_rng(0)
            train, validation = (with_copies(x, 1, rng, roaming=0.5) for x in (train, validation))
        super().calibrate(train, validation)

    def level_losses(self, batch: "TrainingBatch") -> "list[Tensor]":
        """Return each row's loss in each classifier, for PMR-AT to mine."""
        from torch import nn

        from .network import Hierarchy
        from .screen import Screened

        (features, fold, head), last = self.network, len(self._first_classes) - 1
        sectors, y = fold(features(batch["x"])), batch["y"].clamp(max=last)
        if isinstance(head, Hierarchy):
            losses = head.losses(sectors, y)
        else:
            losses = [nn.functional.cross_entropy(head(sectors), y, reduction="none")]
        if not isinstance(self.module, Screened):
            return losses
        kinds = batch["y"] - y
        first = nn.functional.nll_loss(self.module.screen(batch["x"]), kinds, reduction="none")
        return [first, *(loss * (kinds == 0) for loss in losses)]

    def loss(self, batch: "TrainingBatch") -> "Tensor":
        import torch

        return torch.stack(self.level_losses(batch)).sum(dim=0).mean()


class FoldNetSettings(FoMadsSettings):
    """FO-MADS's settings, with raw signals and one flat classifier as the defaults."""

    features: Features = "raw"
    hierarchical: bool = False
    averages: int = Field(0, ge=0, le=16)
    tuned: ClassVar[dict[str, Any]] = {"pgd_share": 0, "curriculum": 0.1}  # PMR-AT's settings

    @model_validator(mode="before")
    @classmethod
    def _tune_training(cls, given: Any) -> Any:
        training = given.get("training", {})
        if given.get("trainer", "pmrat") == "pmrat" and isinstance(training, dict):
            return given | {"training": cls.tuned | training}
        return given


class FoldNet(FoMads):
    """The same network on the raw signals, with one flat classifier, and trained without PGD."""

    name = "foldnet"
    Settings = FoldNetSettings


class RobustFoldNet(FoMads):
    """FoldNet trained mostly under PGD, which costs it accuracy on genuine data."""

    name = "foldnet_robust"

    class Settings(FoldNetSettings):
        """What `--set` can change in this method."""

        averages: int = Field(2, ge=0, le=16)
        epochs: int = Field(36, ge=1)
        tuned: ClassVar[dict[str, Any]] = {
            "curriculum": 0.1,
            "pgd_share": 0.42,
            "pgd_steps": 5,
            "first_epsilon": 0.08,
            "last_epsilon": 0.11,
            "mild_share": 0.45,
            "give_up": True,
            "hard_share": 0,
            "replay_share": 0,
        }
