"""Testing a diagnoser on freshly simulated scenarios, under its recipe's conditions."""

from collections.abc import Mapping
from concurrent.futures import Executor
from typing import Any

import numpy as np

from .datasets.generation import recipe_for, simulate_dataset, sized
from .diagnosis.dataset import Dataset
from .diagnosis.diagnoser import Diagnoser, Progress, quiet
from .diagnosis.metrics import score
from .diagnosis.spec import Source

TEST_CASES = 2000


def fresh_tests(
    model: Diagnoser,
    source: Source,
    seed: int = 0,
    cases: int = TEST_CASES,
    executor: Executor | None = None,
    progress: Progress = quiet,
) -> dict[str, Dataset]:
    """Simulate the recipe's test sets. No seed repeats a scenario of any dataset."""

    def fresh(**settings: Any) -> Dataset:
        changed = source.model_copy(update={"seed": seed, "settings": source.settings | settings})
        return simulate_dataset(sized(changed, cases), True, executor, progress)

    recipe = recipe_for(source)
    model.spec.check_fit(recipe.spec)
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


def as_text(result: Mapping[str, Any]) -> str:
    width = max(map(len, ["condition", *result["conditions"]]))
    lines = [f"{'condition':{width}}  accuracy    95% interval  macro F1  scenarios"]
    for name, scores in result["conditions"].items():
        interval = "{:.1%} to {:.1%}".format(*scores["interval"]["accuracy"])
        lines.append(
            f"{name:{width}}  {scores['accuracy']:8.2%} {interval:>15}"
            f"  {scores['macro_f1']:8.4f}  {scores['scenarios']:9,}"
        )
    return "\n".join(lines + [f"{name}: {value}" for name, value in result["figures"].items()])
