"""Diagnosers that are torch modules, and so can be differentiated down to the raw signals."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from ..twin.scenario.fields import NonNegative, Positive, Section
from .core.diagnoser import Diagnoser, Progress, Scores
from .core.layers import Pipeline as Pipeline
from .core.layers import Standardise as Standardise
from .core.layers import in_parts
from .data.spec import Floats32, Spec
from .methods import find
from .training.loop import Trainer, TrainingBatch, seeded

if TYPE_CHECKING:
    from .data.dataset import Dataset

_ROWS_FOR_SCALING = 2048


class TorchSettings(Section):
    """The settings of the training loop, which all torch methods share."""

    epochs: int = Field(30, ge=1)
    batch_size: int = Field(64, ge=1)
    learning_rate: Positive = 3e-3
    weight_decay: NonNegative = 1e-2
    optimiser: Literal["adamw", "muon"] = "adamw"
    patience: int = Field(15, ge=1)  # epochs without a better validation loss before it stops
    device: str | None = None  # by default a GPU if there is one
    trainer: str = "plain"  # or an entry of a package's TRAINERS
    training: dict[str, Any] = Field(default_factory=dict)  # that trainer's own settings


class TorchDiagnoser(Diagnoser):
    """A diagnoser whose `module` maps raw signals to logits, so that attacks can follow its slope.

    A method sets `name` and writes `build`, and `loss` if cross-entropy is not all of it.
    """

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

    def features(self, batch: TrainingBatch) -> Tensor:
        """Return a Pipeline's features for a batch, which may hold them already."""
        assert isinstance(self.module, Pipeline)
        return batch["features"] if "features" in batch else self.module.features(batch["x"])

    def loss(self, batch: TrainingBatch) -> Tensor:
        """Return the mean loss. A batch has `y`, the rows' numeric columns, and `x` or features."""
        if isinstance(self.module, Pipeline):
            logits = self.module.network(self.features(batch))
        else:
            logits = self.module(batch["x"])
        return nn.functional.cross_entropy(logits, batch["y"])

    @property
    def _trainer(self) -> type[Trainer]:
        name = self.settings.trainer
        return Trainer if name == "plain" else find("TRAINERS", name)

    @property
    def knows_attacks(self) -> bool:
        return self._trainer.teaches_attacks

    def learn(self, train: "Dataset", validation: "Dataset", seed: int, progress: Progress) -> None:
        trainer = self._trainer
        with seeded(seed):
            self.module = self.build().eval()
            self.prepare(train)
            trainer(self, train, validation).run(progress)

    def logits(self, x: Floats32) -> Scores:
        return in_parts(self.module, x).numpy()

    def as_module(self) -> nn.Module:
        return self.module

    def state(self) -> dict[str, Any]:
        return {name: tensor.numpy() for name, tensor in self.module.state_dict().items()}

    def restore(self, state: Mapping[str, Any]) -> None:
        self.module.load_state_dict({name: torch.tensor(part) for name, part in state.items()})


def lenient_loss(logits: Tensor, acceptable: Tensor) -> Tensor:
    """Any class that has its bit in `acceptable` counts, so a network never has to guess early."""
    bits = torch.arange(logits.shape[1], device=logits.device)
    is_wrong = (acceptable.long()[:, None] >> bits) & 1 == 0
    return -logits.log_softmax(dim=1).masked_fill(is_wrong, -torch.inf).logsumexp(dim=1).mean()
