"""Progressive memory-replay adversarial training (PMR-AT), for any differentiable diagnoser."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from ...twin.core.errors import InputError, suggest
from ...twin.scenario.fields import NonNegative, Positive, Section, Share
from ..data.dataset import Dataset, concatenate
from ..data.spec import Floats32
from ..neural import TorchDiagnoser
from ..training.loop import Trainer, TrainingBatch, seeded, take
from .attacks import ATTACKS, attacked, genuine
from .network import Places
from .pgd import deviations, is_differentiable, pgd

# Attacked rows, or a function that makes some from the genuine training rows it is given.
AttackSource = Dataset | Callable[[Dataset, np.random.Generator], Dataset]

STAGES = ("", *ATTACKS)
_DIFFICULTY = (0.2, 0.4, 0.7, 0.9, 1.0)  # the paper gives replacement's, and that they rise
_LAST_STAGE = len(STAGES) - 1
_MILD_STEPS = 2
_VALIDATION_ROWS = 256
_KEPT_SHARE = 0.1  # only the last epochs can win, since the earlier ones met weaker attacks


class PmrAtSettings(Section):
    """The curriculum, attack budgets and replay buffer of PMR-AT; see docs/models/pmrat.md."""

    curriculum: Share = 0.3  # of the epochs, before the last stage; 0 starts with every attack
    scripted: bool = True  # whether the four scripted attacks are used
    roaming: Share = 0.0  # of those, the share that start and end anywhere
    pgd_share: Share = 0.03  # of each batch
    pgd_steps: int = Field(7, ge=1, le=1000)
    first_epsilon: NonNegative = 0.02
    last_epsilon: NonNegative = 0.15
    # What an epsilon of 1 is in a channel, if not its standard deviation in the training data.
    epsilon_units: dict[str, Positive] = Field(default_factory=dict)
    mild_share: Share = 0.0  # of each batch, further rows under PGD of a fixed, small budget
    mild_epsilon: NonNegative = 0.022
    give_up: bool = False  # bounds the loss of rows under PGD, since many of them are hopeless
    hard_share: Share = 0.2  # of each batch, mined at each level; 0 turns mining off
    hard_weight: NonNegative = 0.5
    replay_share: Share = 0.03  # of a batch, added from the buffer; 0 turns it off
    buffer_rows: int = Field(256, ge=1, le=100_000)  # for each stage
    source_share: float = Field(0.25, ge=0, le=10)  # of a batch, added from further sources


def joined(batches: Sequence[TrainingBatch]) -> TrainingBatch:
    return {name: torch.cat([batch[name] for batch in batches]) for name in batches[0]}


def _sample(data: TrainingBatch, count: int) -> TrainingBatch:
    return take(data, torch.randint(len(data["y"]), (count,), device=data["y"].device))


class PmrAt(Trainer):
    """Each stage adds an attack to those before it, while PGD's budget grows."""

    Settings = PmrAtSettings
    changes_signals = True
    model: TorchDiagnoser

    def __init__(
        self,
        model: TorchDiagnoser,
        train: Dataset,
        validation: Dataset,
        sources: Sequence[AttackSource] = (),
    ) -> None:
        super().__init__(model, train, validation)
        settings = self.settings
        uses_pgd = settings.pgd_share or settings.mild_share
        if uses_pgd and not is_differentiable(model.module, torch.tensor(train.x[:2])):
            cause = "has no gradient for its input, which PGD needs; set training.pgd_share=0"
            raise InputError(f"{model.name} {cause}")
        self.data, self.sources = train, sources
        self.genuine = genuine(train)
        self.rng = np.random.default_rng(int(torch.randint(2**62, ())))
        self.unit = torch.from_numpy(self._units()).to(self.device)
        self.places = Places(model.spec.classes).to(self.device)
        self.buffer: dict[int, TrainingBatch] = {}  # by stage, its hardest attacked rows
        self._hardest: list[TrainingBatch] = []
        self.first_kept_epoch = self.epochs - math.ceil(_KEPT_SHARE * self.epochs)
        if len(validation):
            self.validation = self._tensors(self._scripted(validation, self.epochs - 1))

    def stage(self, epoch: int) -> int:
        return int(_LAST_STAGE * self._climbed(epoch))

    def epsilon(self, epoch: int) -> float:
        ends = self.settings.first_epsilon, self.settings.last_epsilon
        return float(np.interp(epoch, [0, max(self.epochs - 1, 1)], ends))

    def hard_weight(self, epoch: int) -> float:
        """The adaptive weight of the mined rows, eq. (8) of the paper."""
        return float(self.settings.hard_weight * _DIFFICULTY[self.stage(epoch)] / max(_DIFFICULTY))

    def batches(self, epoch: int) -> Iterator[TrainingBatch]:
        settings, stage, size = self.settings, self.stage(epoch), self.model.settings.batch_size
        self.train = self._tensors(self._scripted(self.data, epoch))
        added = [(joined(list(self.buffer.values())), settings.replay_share)] if self.buffer else []
        if stage == _LAST_STAGE and self.sources:
            added.append((self._tensors(self._from_sources()), settings.source_share))
        for batch in super().batches(epoch):
            extra = [_sample(rows, math.ceil(share * size)) for rows, share in added]
            yield joined([self._with_pgd(batch, epoch), *extra])
        if self._hardest:
            rows = joined([*([self.buffer[stage]] if stage in self.buffer else []), *self._hardest])
            self.buffer[stage], self._hardest = take(rows, slice(-settings.buffer_rows, None)), []

    def loss(self, batch: TrainingBatch, epoch: int) -> Tensor:
        """The model's loss, plus the weighted mean of each level's hardest rows: eq. (7)."""
        settings, (levels, loss) = self.settings, self._losses(batch)
        if settings.replay_share:
            self._remember(batch, levels.detach().sum(dim=0))
        if hard := math.ceil(settings.hard_share * len(batch["y"])):
            loss = loss + self.hard_weight(epoch) * levels.topk(hard).values.mean(dim=1).sum()
        return loss

    def validation_loss(self, epoch: int) -> float:
        """The loss under the last epoch's mix of attacks."""
        rows = torch.arange(len(self.validation["y"]), device=self.device)
        with seeded(0), torch.no_grad():
            parts = (take(self.validation, part) for part in torch.split(rows, _VALIDATION_ROWS))
            mixed = (self._with_pgd(part, self.epochs - 1) for part in parts)
            return sum(float(self._losses(part)[1]) * len(part["y"]) for part in mixed) / len(rows)

    def _units(self) -> Floats32:
        units, columns = deviations(self.genuine), self.model.spec.columns
        for name, unit in self.settings.epsilon_units.items():
            if name not in columns:
                cause = f"the data has no {name!r}{suggest(name, columns)}"
                raise InputError(f"training.epsilon_units: {cause}")
            units[columns.index(name)] = unit
        return units

    def _losses(self, batch: TrainingBatch) -> tuple[Tensor, Tensor]:
        """Return the loss over (level, row), and the model's whole loss."""
        model = self.model
        if hasattr(model, "level_losses"):
            levels, is_all = torch.stack(model.level_losses(batch)), True
        else:
            place_logits, within = self.places(model.module(batch["x"]))
            by_level = self.places.losses(place_logits, within, batch["y"])
            levels, is_all = torch.stack(by_level), type(model).loss is TorchDiagnoser.loss
        whole = levels.sum(dim=0).mean() if is_all else model.loss(batch)
        if self.settings.give_up:
            excess = (levels - (1 - torch.exp(-levels))) * batch["is_pgd"]
            levels, whole = levels - excess, whole - excess.sum(dim=0).mean()
        return levels, whole

    def _climbed(self, epoch: int) -> float:
        """How much of the curriculum is behind an epoch."""
        length = min(self.settings.curriculum * self.epochs, self.epochs - 1)
        return float(min(epoch / length, 1)) if length else 1.0

    def _scripted(self, data: Dataset, epoch: int) -> Dataset:
        if data.spec.features or not self.settings.scripted:
            return data
        kinds = self.rng.choice(STAGES[: self.stage(epoch) + 1], len(data))
        return attacked(data, kinds, self.rng, self._climbed(epoch), self.settings.roaming)

    def _tensors(self, data: Dataset) -> TrainingBatch:
        """Add two marks. The buffer may take the attacked rows that `is_fresh` marks."""
        return self.tensors(data.changed(is_fresh=data.is_attacked, is_pgd=False))

    def _from_sources(self) -> Dataset:
        count = math.ceil(self.settings.source_share * len(self.genuine) / len(self.sources))
        parts = []
        for source in self.sources:
            offered = self.genuine[self.rng.permutation(len(self.genuine))[:count]]
            rows = source if isinstance(source, Dataset) else source(offered, self.rng)
            self.model.spec.check_fit(rows.spec)
            self.model.checked(rows.x)
            if not len(rows):
                raise InputError("an attack source gave no rows")
            parts.append(rows[self.rng.integers(len(rows), size=max(count, 1))])
        # The empty first part brings any columns that the sources lack.
        return concatenate([self.data[:0], *parts]).changed(attack="source")

    def _with_pgd(self, batch: TrainingBatch, epoch: int) -> TrainingBatch:
        """Attack a share of the rows, those that no script has touched first."""
        if not self.stage(epoch):
            return batch
        settings, module, size = self.settings, self.model.module, len(batch["y"])
        counts = [math.ceil(share * size) for share in (settings.pgd_share, settings.mild_share)]
        order = batch["is_fresh"].argsort(stable=True)
        strong, mild = order[: counts[0]], order[counts[0] : sum(counts)]
        x, was_training = batch["x"].clone(), module.training
        for part in module.modules():  # cuDNN differentiates a recurrence only while it trains
            part.training = isinstance(part, nn.RNNBase)
        for rows, epsilon, steps in (
            (strong, self.epsilon(epoch), settings.pgd_steps),
            (mild, settings.mild_epsilon, _MILD_STEPS),
        ):
            if len(rows):
                x[rows] = pgd(module, x[rows], batch["y"][rows], epsilon * self.unit, steps)
        module.train(was_training)
        changed = order[: sum(counts)]
        marks = {name: batch[name].index_fill(0, changed, 1) for name in ("is_fresh", "is_pgd")}
        return batch | marks | {"x": x}

    def _remember(self, batch: TrainingBatch, losses: Tensor) -> None:
        """Keep a batch's hardest newly attacked rows, a buffer's worth in an epoch."""
        count = min(math.ceil(self.settings.buffer_rows / self._steps_an_epoch), len(losses))
        rows = (losses * batch["is_fresh"]).topk(count).indices
        rows = rows[batch["is_fresh"][rows] > 0]
        if len(rows):
            self._hardest.append(take(batch, rows) | {"is_fresh": losses.new_zeros(len(rows))})
