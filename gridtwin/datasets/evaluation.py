"""Testing a diagnoser on freshly simulated scenarios, under its recipe's conditions."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..diagnosis.core.diagnoser import Diagnoser
from ..diagnosis.core.metrics import score, wilson_interval
from ..diagnosis.data.dataset import Dataset
from ..diagnosis.data.spec import Source
from ..twin.core.progress import Progress, quiet, within
from ..twin.parallel.choosing import workers_for
from ..twin.parallel.pool import Cluster
from .generation import recipe_for, simulate_dataset, sized, with_settings
from .recipe import with_noise

TEST_CASES = 2000
_NOISE_LEVELS_DB = (10, 18, 24, 30, 40, 50, 60, 80)


def fresh_tests(
    model: Diagnoser,
    source: Source,
    seed: int = 0,
    cases: int = TEST_CASES,
    progress: Progress = quiet,
    cluster: Cluster = None,
) -> dict[str, Dataset]:
    """Simulate the recipe's test sets. No seed repeats a scenario of any dataset."""

    def fresh(**settings: Any) -> Dataset:
        changed = with_settings(source.model_copy(update={"seed": seed}), settings)
        return simulate_dataset(sized(changed, cases), True, progress=progress, cluster=workers)

    recipe = recipe_for(source)
    model.spec.check_fit(recipe.spec)
    with workers_for(cluster) as workers:
        return dict(recipe.conditions(fresh, model))


def measure(model: Diagnoser, data: Dataset) -> dict[str, Any]:
    """Return the scores on one test set, with the share flagged as forged and targets' errors."""
    model.spec.check_fit(data.spec)
    found = score(data.y, model.predict_proba(data.x), data.rows["seed"].to_numpy())
    if (forged := model.forged_proba(data.x)) is not None:
        found["flagged"] = float(np.mean(forged > 0.5))
    for name, estimate in model.predict_targets(data.x).items():
        if name in data.rows and data.rows[name].notna().any():
            error = (data.rows[name] - estimate).abs().mean()
            found.setdefault("mean_absolute_error", {})[name] = float(error)
    return found


def results(
    model: Diagnoser, tests: Mapping[str, Dataset], source: Source | None = None
) -> dict[str, Any]:
    """Return what `gridtwin evaluate --json` prints. A `source` adds its recipe's own figures."""
    found = {name: measure(model, data) for name, data in tests.items()}
    return {
        "method": model.name,
        "classes": list(model.spec.classes),
        "accuracy": {name: scores["accuracy"] for name, scores in found.items()},
        "interval": {name: scores["interval"]["accuracy"] for name, scores in found.items()},
        "conditions": found,
        "figures": recipe_for(source).figures(model, tests) if source else {},
    }


def noise_curve(model: Diagnoser, test: Dataset) -> list[dict[str, Any]]:
    """Return the accuracy with white noise added to each channel, or to each feature's column."""
    rng, points = np.random.default_rng(0), []
    for snr_db in _NOISE_LEVELS_DB:
        x = with_noise(test.x, snr_db, rng, axis=0 if test.spec.features else -1)
        points.append({"snr_db": snr_db} | _accuracy(model, test.changed(x)))
    return points


def size_curve(
    model: Diagnoser,
    data: Dataset,
    test: Dataset,
    shares: Sequence[float],
    progress: Progress = quiet,
) -> list[dict[str, Any]]:
    """Return the accuracy of the same method on shares of its scenarios, and then the model's."""
    train, validation, points = data.split("train"), data.split("validation"), []
    ends = np.cumsum([0, *shares]) / sum(shares)
    for k, share in enumerate(shares):
        less = train.share(share)
        retrained = type(model)(model.spec, **model.settings.model_dump())
        retrained.fit(less, validation.share(share), 0, within(progress, *ends[k : k + 2]))
        points.append({"scenarios": less.rows["seed"].nunique()} | _accuracy(retrained, test))
    return [*points, {"scenarios": train.rows["seed"].nunique()} | _accuracy(model, test)]


def _accuracy(model: Diagnoser, test: Dataset) -> dict[str, Any]:
    share = float(np.mean(model.predict_proba(test.x).argmax(axis=1) == test.y))
    return {"accuracy": share, "interval": wilson_interval(share, test.rows["seed"].nunique())}


def score_table(result: Mapping[str, Any], metrics: Sequence[str]) -> list[list[str]]:
    """Return a heading and one row of text for each condition, with 95% intervals in brackets."""
    rows = []
    for name, scores in result["conditions"].items():
        cells = {"condition": name, "scenarios": f"{scores['scenarios']:,}"}
        is_one_class = np.count_nonzero(np.sum(scores["confusion"], axis=1)) == 1
        for metric in ["accuracy"] if is_one_class else metrics:  # the others compare classes
            form = (
                "{:.2%} ({:.1%} to {:.1%})" if metric == "accuracy" else "{:.4f} ({:.3f} to {:.3f})"
            )
            title = {"macro_f1": "macro F1", "mcc": "MCC"}.get(metric, metric)
            cells[title] = form.format(scores[metric], *scores["interval"][metric])
        if "flagged" in scores:
            cells["flagged as forged"] = f"{scores['flagged']:.2%}"
        for target, error in scores.get("mean_absolute_error", {}).items():
            cells[f"error in {target}"] = f"{error:.3g}"
        rows.append(cells)
    heading = list(dict.fromkeys(key for cells in rows for key in cells))
    return [heading, *([cells.get(key, "") for key in heading] for cells in rows)]
