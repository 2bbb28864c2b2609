"""Diagnosers that are torch modules, and so can be differentiated down to the raw signals.

Torch takes seconds to import, so it is imported where it is used. A stored model answers through
its graph until something asks for its module.
"""

import warnings
from abc import abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import Field

from ..twin.core.errors import InputError
from ..twin.core.lazy import loader
from ..twin.core.progress import Progress
from ..twin.scenario.fields import NonNegative, Positive, Section
from .core.diagnoser import Diagnoser, Scores
from .core.graph import Graph
from .data.spec import Floats32
from .methods import find, names

if TYPE_CHECKING:
    from torch import Tensor, nn

    from .core.layers import Pipeline as Pipeline
    from .core.layers import Standardise as Standardise
    from .data.dataset import Dataset
    from .training.loop import TrainingBatch

__getattr__ = loader(
    "gridtwin.diagnosis", dict.fromkeys(("Pipeline", "Standardise"), ".core.layers")
)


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
    is_traceable: ClassVar[bool] = False  # whether the module takes the same steps for any data
    _graph: Graph | None = None

    @abstractmethod
    def build(self) -> "nn.Module":
        """Return an untrained module from raw x to logits, from `spec` and `settings` alone."""

    @cached_property
    def module(self) -> "nn.Module":
        """The network in torch. From its first use on, it gives the model's answers."""
        from .training.loop import module_with

        return module_with(self.build, self._graph.weights if self._graph else None)

    def prepare(self, train: "Dataset") -> None:
        """Set what is not learnt by gradient: here, every `Standardise` in the module."""
        from .core.layers import adapt_scales

        adapt_scales(self.module, train.x)

    def features(self, batch: "TrainingBatch") -> "Tensor":
        """Return a Pipeline's features for a batch, which may hold them already."""
        pipeline: Any = self.module
        return batch["features"] if "features" in batch else pipeline.features(batch["x"])

    def loss(self, batch: "TrainingBatch") -> "Tensor":
        """Return the mean loss. A batch has `y`, the rows' numeric columns, and `x` or features."""
        from torch.nn.functional import cross_entropy

        module: Any = self.module
        logits = module.network(batch["features"]) if "features" in batch else module(batch["x"])
        return cross_entropy(logits, batch["y"])

    @property
    def knows_attacks(self) -> bool:
        return self.settings.trainer in names("ADVERSARIAL_TRAINERS")

    def learn(self, train: "Dataset", validation: "Dataset", seed: int, progress: Progress) -> None:
        from .training.loop import Trainer, seeded

        name = self.settings.trainer
        trainer = Trainer if name == "plain" else find("TRAINERS", name)
        with seeded(seed):
            self.module = self.build().eval()
            self.prepare(train)
            trainer(self, train, validation).run(progress)

    @property
    def _live_graph(self) -> Graph | None:
        """Whoever holds the module may change it, and the stored graph would not follow."""
        return None if "module" in vars(self) else self._graph

    def logits(self, x: Floats32) -> Scores:
        if graph := self._live_graph:
            return graph(x)
        from .core.layers import in_parts

        return in_parts(self.module, x).numpy()

    def as_module(self) -> "nn.Module":
        return self.module

    def as_graph(self) -> Graph:
        return self._live_graph or super().as_graph()

    def graph_parts(self) -> dict[str, Any]:
        try:
            return self.as_graph().parts() if self.is_traceable else {}
        except InputError as error:  # which must not lose what was learnt
            warnings.warn(f"{error}; it is saved, but will need torch to run", stacklevel=2)
            return {}

    def state(self) -> dict[str, Any]:
        if graph := self._live_graph:
            return dict(graph.weights)
        return {name: tensor.numpy() for name, tensor in self.module.state_dict().items()}

    def restore(self, state: Mapping[str, Any]) -> None:
        from .training.loop import module_with

        self.module = module_with(self.build, state)

    def restore_with(self, graph_parts: Mapping[str, Any], state: Mapping[str, Any]) -> None:
        if graph_parts and self.is_traceable:
            spec = self.spec
            self._graph = Graph.from_parts(graph_parts, state, spec.shape, len(spec.classes))
        else:
            self.restore(state)
