"""The one training loop. A trainer with other batches, losses or stages overrides its hooks."""

import copy
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor

from ...twin.core.errors import InputError
from ...twin.core.progress import Progress
from ...twin.scenario.fields import Section
from ...twin.scenario.settings import checked_settings
from ..core.layers import Pipeline, in_parts
from .muon import Muon

if TYPE_CHECKING:
    from ..data.dataset import Dataset

TrainingBatch = dict[str, Tensor]

_WARM_UP_SHARE = 0.1
_VALIDATION_ROWS = 256


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch's random numbers, and give the caller's back afterwards."""
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        yield


def module_with(
    build: Callable[[], torch.nn.Module], weights: Mapping[str, Any] | None
) -> torch.nn.Module:
    """Return a new module in eval mode, with stored weights or always the same random ones."""
    with seeded(0):
        module = build().eval()
    try:
        if weights is not None:
            module.load_state_dict({name: torch.tensor(part) for name, part in weights.items()})
    except RuntimeError as error:
        raise InputError(f"its parts do not fit its method: {error!r:.200}") from None
    return module


@contextmanager
def on_one_thread() -> Iterator[None]:
    """Small networks are slower on several, and a seed's result would depend on how many."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        torch.set_num_threads(before)


def choose_device(name: str | None = None) -> torch.device:
    name = name or ("cuda" if torch.cuda.is_available() else "cpu")
    try:
        (probe := torch.zeros(1, device=name)).item()  # `meta` makes tensors, but holds no values
        return probe.device
    except (AssertionError, RuntimeError) as error:
        raise InputError(f"device {name!r} cannot be used: {error!s:.100}") from None


def take(data: TrainingBatch, rows: Tensor | slice) -> TrainingBatch:
    return {name: column[rows] for name, column in data.items()}


class Trainable(Protocol):
    """What the training loop needs of a model. `TorchDiagnoser` provides it."""

    name: ClassVar[str]
    settings: Any

    @property
    def module(self) -> torch.nn.Module: ...

    def loss(self, batch: TrainingBatch) -> Tensor: ...


class Trainer:
    """AdamW on a warm-up and cosine schedule. It keeps the epoch with the least validation loss."""

    Settings: ClassVar[type[Section]] = Section
    largest_gradient: ClassVar[float] = 5.0
    changes_signals: ClassVar[bool] = False  # if so, batches hold `x` and never ready features

    def __init__(self, model: Trainable, train: "Dataset", validation: "Dataset") -> None:
        owner = f"{model.name}'s training"
        self.settings: Any = checked_settings(self.Settings, model.settings.training, owner)
        self.model, self.device = model, choose_device(model.settings.device)
        self.train, self.validation = self.tensors(train), self.tensors(validation)
        self.epochs: int = model.settings.epochs
        self.first_kept_epoch = 0  # a curriculum's earlier epochs should not win

    def tensors(self, data: "Dataset") -> TrainingBatch:
        columns = data.rows.drop(columns="seed").select_dtypes(["number", "bool"])
        found = {str(k): torch.tensor(x.to_numpy(np.float32)) for k, x in columns.items()}
        found |= {"x": torch.from_numpy(data.x), "y": torch.from_numpy(data.y)}
        if isinstance(self.model.module, Pipeline) and not self.changes_signals and len(data):
            found["features"] = in_parts(self.model.module.features, found.pop("x"))
        return {name: column.to(self.device) for name, column in found.items()}

    def batches(self, epoch: int) -> Iterator[TrainingBatch]:
        """Yield an epoch's batches. The schedule expects about one pass over `self.train`."""
        order = torch.randperm(len(self.train["y"]), device=self.device)
        for rows in order.tensor_split(self._steps_an_epoch):
            yield take(self.train, rows)

    def loss(self, batch: TrainingBatch, epoch: int) -> Tensor:
        return self.model.loss(batch)

    def validation_loss(self, epoch: int) -> float:
        """Return what decides the best epoch. The module is in eval mode."""
        total, count = 0.0, len(self.validation["y"])
        with torch.no_grad():
            for start in range(0, count, _VALIDATION_ROWS):
                batch = take(self.validation, slice(start, start + _VALIDATION_ROWS))
                total += float(self.model.loss(batch)) * len(batch["y"])
        return total / count

    def optimisers(self, parameters: list[torch.nn.Parameter]) -> list[torch.optim.Optimizer]:
        """Return AdamW, with Muon beside it for the matrices if the settings ask for that."""
        decay, found = self.model.settings.weight_decay, list[torch.optim.Optimizer]()
        if self.model.settings.optimiser == "muon":
            matrices = [part for part in parameters if part.ndim == 2]
            parameters = [part for part in parameters if part.ndim != 2]
            found.append(Muon(matrices, decay))
        return [*found, torch.optim.AdamW(parameters, weight_decay=decay, fused=True)]

    def learning_rate(self, done: float) -> float:
        """Return the rate when a share of all steps is done."""
        shape = min(done / _WARM_UP_SHARE, (1 + math.cos(math.pi * min(done, 1))) / 2)
        return float(self.model.settings.learning_rate * max(shape, 0.01))

    @property
    def _steps_an_epoch(self) -> int:
        return math.ceil(len(self.train["y"]) / int(self.model.settings.batch_size))

    def run(self, progress: "Progress") -> None:
        module, settings = self.model.module.to(self.device), self.model.settings
        parameters = list(module.parameters())
        optimisers = self.optimisers(parameters)
        least, best_epoch, best = math.inf, 0, None
        for epoch in range(self.epochs):
            module.train()
            for step, batch in enumerate(self.batches(epoch), 1):
                done = (epoch + min(step / self._steps_an_epoch, 1)) / self.epochs
                loss = self.loss(batch, epoch)
                module.zero_grad()
                torch.autograd.backward(loss)
                torch.nn.utils.clip_grad_norm_(parameters, self.largest_gradient, foreach=True)
                for optimiser in optimisers:
                    optimiser.param_groups[0]["lr"] = self.learning_rate(done)
                    optimiser.step()
                progress(done)
            module.eval()
            if not loss.isfinite():
                raise InputError(f"training diverged in epoch {epoch + 1}; lower learning_rate")
            if epoch < self.first_kept_epoch or not len(self.validation["y"]):
                continue
            if (found := self.validation_loss(epoch)) < least:
                least, best_epoch, best = found, epoch, copy.deepcopy(module.state_dict())
            elif epoch - best_epoch >= settings.patience:
                break
        if best:
            module.load_state_dict(best)
        module.cpu()
