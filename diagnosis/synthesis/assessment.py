"""Judging synthetic rows on real ones that their generator never saw."""

import math
from typing import Any

import numpy as np
import pandas as pd

from ...twin.core.arrays import Floats
from ...twin.core.progress import Progress, quiet
from ..core.diagnoser import method_named
from ..core.metrics import confusion_of, scores_of
from ..data.dataset import Dataset
from .fidelity import fidelity, thinned
from .spaces import Classes
from .synthesiser import Synthesiser

CLASSIFIERS = ("tree", "knn", "svm", "neural_network")
_NETWORK_STEPS, _BATCH = 1500, 128
_MOST_TRAINING_ROWS, _MOST_TEST_ROWS, _MATCHED_ROWS = 20_000, 10_000, 10_000


def like(synthesiser: Synthesiser, real: Dataset, seed: int = 0) -> Floats:
    """Draw rows whose classes have the same shares as the real ones, to compare the two."""
    classes, counts = np.unique(real.y, return_counts=True)
    wanted = np.ceil(counts * _MATCHED_ROWS / len(real)).astype(int)
    return synthesiser.sample(dict(zip(classes.tolist(), wanted, strict=True)), seed)[0]


def as_dataset(rows: tuple[Floats, Classes], model: Dataset) -> Dataset:
    x, y = rows
    return Dataset(x.astype(np.float32), y, pd.DataFrame({"seed": np.arange(len(y))}), model.spec)


def assess(
    synthetic: tuple[Floats, Classes],
    matched: Floats,
    known: Dataset,
    unseen: Dataset,
    seed: int = 0,
    progress: Progress = quiet,
) -> dict[str, Any]:
    """Return `fidelity` and `copying` of the `matched` rows, and `tstr` beside `real` training."""
    found: dict[str, Any] = fidelity(matched, unseen.x, known.x)
    if len(np.unique(known.y)) > 1:
        progress(0.1)
        kept = thinned(np.arange(len(synthetic[1])), _MOST_TRAINING_ROWS)
        drawn = as_dataset((synthetic[0][kept], synthetic[1][kept]), known)
        found["tstr"] = trained_and_tested(drawn, unseen, seed)
        progress(0.5)
        found["real"] = trained_and_tested(_at_most(known, _MOST_TRAINING_ROWS), unseen, seed)
    return found


def _at_most(data: Dataset, rows: int) -> Dataset:
    return data if len(data) <= rows else data.share(rows / len(data))


def trained_and_tested(train: Dataset, test: Dataset, seed: int = 0) -> dict[str, dict[str, float]]:
    """Return the accuracy and macro F1 of each of the paper's classifiers, and their `mean`.

    The network takes as many steps on few rows as on many, or more rows would be more training.
    """
    found, test = {}, _at_most(test, _MOST_TEST_ROWS)
    epochs = math.ceil(_NETWORK_STEPS / math.ceil(len(train) / _BATCH))
    settings = {"neural_network": {"epochs": epochs, "batch_size": _BATCH, "learning_rate": 0.01}}
    for name in CLASSIFIERS:
        model = method_named(name)(train.spec, **settings.get(name, {}))
        model.learn(train, train[:0], seed, quiet)
        predicted = model.logits(test.x).argmax(axis=1)
        scores = scores_of(confusion_of(test.y, predicted, len(test.spec.classes)))
        found[name] = {key: scores[key] for key in ("accuracy", "macro_f1")}
    mean = {key: float(np.mean([x[key] for x in found.values()])) for key in found["tree"]}
    return found | {"mean": mean}
