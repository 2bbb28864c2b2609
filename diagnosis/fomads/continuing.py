"""PMR-AT on a model that exists already: a fitted diagnoser, or a user's own torch module."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

from torch import nn

from ...twin.core.errors import InputError, suggest
from ...twin.core.progress import Progress, quiet
from ..data.dataset import Dataset
from ..neural import TorchDiagnoser, TorchSettings
from ..training.loop import seeded
from .pmrat import AttackSource, PmrAt

Model = TypeVar("Model", bound=TorchDiagnoser | nn.Module)


class _Holder(TorchDiagnoser):
    """Carries a user's module through the shared loop."""

    def build(self) -> nn.Module:
        return nn.Identity()


_Holder.name = "the module"  # set afterwards, so that it is not offered as a method


def pmr_at(
    model: Model,
    data: Dataset,
    sources: Sequence[AttackSource] = (),
    seed: int = 0,
    progress: Progress = quiet,
    **settings: Any,
) -> Model:
    """Return a copy of the model, trained further on the training split.

    A module maps raw x to logits. `sources` add attacks to the last stage and the replay buffer.
    Keywords are those of `TorchSettings`, such as `epochs`, with PMR-AT's own under `training`.
    """
    if not isinstance(model, TorchDiagnoser | nn.Module):
        raise InputError(f"PMR-AT needs a torch module or diagnoser, not a {type(model).__name__}")
    if strange := settings.keys() - TorchSettings.model_fields.keys():
        hint = suggest(min(strange), TorchSettings.model_fields)
        raise InputError(f"{min(strange)!r} is no setting of further training{hint}")
    trained = copy.deepcopy(model)
    learner: TorchDiagnoser
    if isinstance(trained, TorchDiagnoser):
        learner, kept = trained, trained.settings.model_dump()
        training = kept["training"] if kept["trainer"] == "pmrat" else {}
        changes = settings | {
            "trainer": "pmrat",
            "training": training | settings.get("training", {}),
        }
        learner.settings = type(trained)(trained.spec, **kept | changes).settings
    else:
        learner = _Holder(data.spec, **settings)
        learner.module = trained.eval()
    learner.spec.check_fit(data.spec)
    data = replace(data, spec=data.spec.model_copy(update={"classes": learner.spec.classes}))
    train, validation = data.split("train"), data.split("validation")
    if not len(learner.checked(train.x)):
        raise InputError("there are no rows to train on")
    if (shape := learner.logits(train.x[:2]).shape[1:]) != (len(data.spec.classes),):
        raise InputError(f"the module gives {shape} for a row, not {len(data.spec.classes)} logits")
    with seeded(seed):
        PmrAt(learner, train, validation, sources).run(progress)
    if learner is trained:
        learner.calibrate(train, validation)
    return trained
