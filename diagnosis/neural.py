"""Diagnosers that are torch modules, and so can be differentiated down to the raw signals."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from ..twin.scenario.fields import NonNegative, Positive, Section
from .diagnoser import Diagnoser, Progress, Scores
from .methods import find
from .spec import Floats, Spec
from .training import Batch, Trainer, seeded

if TYPE_CHECKING:
    from .dataset import Dataset

_ROWS_AT_ONCE = 256
_ROWS_FOR_SCALING = 2048


class TorchSettings(Section):
    epochs: int = Field(30, ge=1)
    batch_size: int = Field(64, ge=1)
    learning_rate: Positive = 3e-3
    weight_decay: NonNegative = 1e-2
    optimiser: Literal["adamw", "muon"] = "adamw"
    patience: int = Field(15, ge=1)  # epochs without a better validation loss before it stops
    device: str | None = None  # by default a GPU if there is one
    trainer: str = "plain"  # or an entry of a package's TRAINERS
    training: dict[str, Any] = Field(default_factory=dict)  # that trainer's own settings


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
        self.mean, self.std = mean[0], torch.where(std > 1e-6 * mean.abs(), std, 1.0)[0]

    def forward(self, x: Tensor) -> Tensor:
        if self.is_adapting:
            self.adapt(x)
        return (x - self.mean) / self.std


class Pipeline(nn.Module):
    """Features with nothing to learn, which training computes once, and then a network."""

    def __init__(self, features: nn.Module, network: nn.Module) -> None:
        super().__init__()
        self.features, self.network = features, network

    def forward(self, x: Tensor) -> Tensor:
        logits: Tensor = self.network(self.features(x))
        return logits


def in_parts(function: Callable[[Tensor], Tensor], x: Tensor | Floats) -> Tensor:
    """Apply a function without gradients, a few rows at a time."""
    rows = x if isinstance(x, Tensor) else torch.tensor(x)
    with torch.no_grad():
        if len(rows) <= _ROWS_AT_ONCE:
            return function(rows)
        return torch.cat([function(part) for part in torch.split(rows, _ROWS_AT_ONCE)])


class TorchDiagnoser(Diagnoser):
    """A method writes `build`, and `loss` if cross-entropy is not all of it."""

    Settings: ClassVar[type[TorchSettings]] = TorchSettings

    def __init__(self, spec: Spec, /, **settings: Any) -> None:
        super().__init__(spec, **settings)
        with seeded(0):
            self.module = self.build().eval()

    @abstractmethod
    def build(self) -> nn.Module:
        """Return an untrained module from raw x to logits, from `spec` and `settings` alone."""

    def prepare(self, train: "Dataset") -> None:
        """Set what is not learnt by gradient: here, every `Standardise` in the module."""
        scalers = [part for part in self.module.modules() if isinstance(part, Standardise)]
        sample = torch.randperm(len(train))[:_ROWS_FOR_SCALING].numpy()
        for scaler in scalers:
            scaler.is_adapting = True
        with torch.no_grad():
            self.module(torch.from_numpy(train.x[sample]))
        for scaler in scalers:
            scaler.is_adapting = False

    def features(self, batch: Batch) -> Tensor:
        """Return a Pipeline's features for a batch, which may hold them already."""
        assert isinstance(self.module, Pipeline)
        return batch["features"] if "features" in batch else self.module.features(batch["x"])

    def loss(self, batch: Batch) -> Tensor:
        """Return the mean loss. A batch has `y`, the rows' numeric columns, and `x` or features."""
        if isinstance(self.module, Pipeline):
            logits = self.module.network(self.features(batch))
        else:
            logits = self.module(batch["x"])
        return nn.functional.cross_entropy(logits, batch["y"])

    def learn(self, train: "Dataset", validation: "Dataset", seed: int, progress: Progress) -> None:
        name = self.settings.trainer
        trainer = Trainer if name == "plain" else find("TRAINERS", name)
        with seeded(seed):
            self.module = self.build().eval()
            self.prepare(train)
            trainer(self, train, validation).run(progress)

    def logits(self, x: Floats) -> Scores:
        return in_parts(self.module, x).numpy()

    def state(self) -> dict[str, Any]:
        return {name: tensor.numpy() for name, tensor in self.module.state_dict().items()}

    def restore(self, state: Mapping[str, Any]) -> None:
        self.module.load_state_dict({name: torch.tensor(part) for name, part in state.items()})
