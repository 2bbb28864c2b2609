"""What `gridtwin dataset`, `train` and `evaluate` do. Each returns its result, and that as text."""

import os
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from ...datasets import evaluation
from ...datasets.generation import (
    located,
    plan,
    recipe_for,
    shard_count,
    simulate_dataset,
    with_settings,
)
from ...datasets.writing import write_dataset, write_table
from ...diagnosis.core.diagnoser import Diagnoser, load_model, train
from ...diagnosis.data.dataset import SPLITS, Dataset
from ...diagnosis.data.labelled import with_classes
from ...diagnosis.data.records import RecordOptions
from ...diagnosis.data.spec import Source, Spec
from ...diagnosis.shards import count_rows
from ...suite.command_line import command_line
from ...twin.core.errors import InputError
from ...twin.core.file_kinds import MODEL, PAGES, TABLES
from ...twin.core.guard import reading
from ...twin.core.outputs import check_output
from ...twin.parallel.choosing import processes_for
from ...twin.scenario.document import Document, built_in_scenarios
from ..terminal import CommandResult, aligned, parse_setting, plain_settings, progress_bar
from .labelled_data import fitted, is_dataset, read_for_training

_SHARDS_WORTH_A_PROCESS = 8  # starting one takes about as long as a few shards


def make_dataset(
    scenario: str,
    path: Path,
    recipe: str | None,
    cases: int | None,
    seed: int,
    settings: list[str],
    workers: int | None,
    cluster: str | None,
    code: list[Path],
) -> CommandResult:
    source = plan(scenario, recipe, cases, seed, plain_settings(settings))
    spec = recipe_for(source).spec
    workers = workers or min(os.cpu_count() or 1, shard_count(source) // _SHARDS_WORTH_A_PROCESS)
    with processes_for(cluster, workers) as pool, progress_bar() as progress:
        if path.suffix.lower() not in TABLES:
            write_dataset(source, path, progress=progress, cluster=pool)
            counts = count_rows(path)
        elif spec.features:
            check_output(path, TABLES)
            rows = write_table(simulate_dataset(source, progress=progress, cluster=pool), path)
            counts = Counter(zip(rows["split"], rows["label"], strict=True))
        else:
            raise InputError(f"--out {path}: this recipe makes windows, which need a folder")
    splits, classes = dict.fromkeys(SPLITS, 0), dict.fromkeys(spec.classes, 0)
    for (split, label), count in counts.items():
        splits[split] += count
        classes[label] += count
    result = {
        "dataset": str(path),
        "recipe": source.recipe,
        "cases": source.cases,
        "rows": counts.total(),
        "splits": splits,
        "classes": classes,
        "spec": spec.model_dump(mode="json"),
    }
    dealt = ", ".join(f"{count:,} {name}" for name, count in splits.items())
    return result, (
        f"{counts.total():,} rows from {source.cases:,} scenarios by the {source.recipe} recipe: "
        f"{dealt}\n{_described(spec)}\n\n"
        f"Wrote {path}. Next: {command_line(['train', str(path)], code)}"
    )


def train_model(
    paths: list[Path],
    method: str | None,
    outputs: list[Path],
    options: RecordOptions,
    seed: int,
    settings: list[str],
    sizes: str,
) -> CommandResult:
    reading(paths)
    for path in outputs:  # before the training, which may be long
        check_output(path, {".model": MODEL} | PAGES)
    if all(path.suffix.lower() == ".html" for path in outputs):
        outputs = [Path(f"{paths[0].resolve().stem}.model"), *outputs]
        check_output(outputs[0], MODEL, is_named=False)
    shares, (data, notes) = _shares(sizes), read_for_training(paths, options)
    with progress_bar("Training") as progress:
        model = train(data, method, seed, progress, _nested(settings))
    for path in outputs:
        if path.suffix.lower() == ".model":
            model.save(path)
    test, pages = data.split("test"), [x for x in outputs if x.suffix.lower() == ".html"]
    tests = {"test": test} if len(test) else {}
    result = evaluation.results(model, tests) | {"files": list(map(str, outputs)), "notes": notes}
    origin = "" if len(paths) > 1 and notes else f" of {paths[0]}"
    held_out = f"Tested on {len(test):,} held-out rows{origin}:\n{_table(result)}"
    trained = f"Trained {model.name} on {(data.rows['split'] == 'train').sum():,} rows"
    text = "\n".join(
        [
            trained,
            _described(data.spec),
            *notes,
            f"\n{held_out if tests else 'Too few rows to hold any out for a test.'}\n",
            *(f"Wrote {path}" for path in outputs),
        ]
    )
    inputs = " ".join([f"{trained} of {', '.join(map(str, paths))}, with seed {seed}.", *notes])
    for path in pages:
        _report(model, tests, result, lambda: data, shares, path, inputs, text)
    return result, text


def evaluate_model(
    name: str,
    page: Path | None,
    cases: int,
    scenario: str | None,
    path: Path | None,
    options: RecordOptions,
    seed: int,
    settings: list[str],
    sizes: str,
    workers: int,
    cluster: str | None,
) -> CommandResult:
    reading([path] if path else [])
    if page:
        check_output(page, PAGES)
    shares, model = _shares(sizes), load_model(name)
    if path and (scenario or settings or cluster is not None):
        raise InputError("--data simulates nothing, so it excludes --scenario, --set and --cluster")
    if path:
        data = with_classes(fitted(path, options, model.spec), model.spec)
        tests, source = {"test": data.split("test") if is_dataset(path) else data}, None
        if not len(tests["test"]):
            raise InputError(f"{path}: is too small to have a test split")
    else:
        source = with_settings(source_of(model, name, scenario), plain_settings(settings))
        with processes_for(cluster, workers) as pool, progress_bar() as progress:
            tests = evaluation.fresh_tests(model, source, seed, cases, progress, pool)
    result = evaluation.results(model, tests, source)
    result.update(model=name, seed=seed)
    lines = [f"{name}: {model.name}", _table(result), *_lines(result["figures"])]
    text = "\n".join(lines + ([f"\nWrote {page}"] if page else []))
    if page:
        taught = model.source if source and not scenario else None
        training_data = partial(simulate_dataset, taught, cluster=cluster) if taught else None
        inputs = f"Tested on {path}."
        if source:
            where = Path(source.scenario).name if isinstance(source.scenario, str) else "its plant"
            inputs = f"Tested on fresh runs of {where} by the {source.recipe} recipe, seed {seed}."
        _report(model, tests, result, training_data, shares, page, inputs, text)
    return result, text


def source_of(model: Diagnoser, name: str, scenario: str | None) -> Source:
    if not model.source:
        raise InputError(f"{name} names no scenario to simulate; give --data to test it on")
    where = located(scenario) if scenario else model.source.scenario
    if isinstance(where, str) and where not in built_in_scenarios() and not Path(where).is_file():
        raise InputError(f"{name} was trained on {where}, which is not here; give --scenario")
    return model.source.model_copy(update={"scenario": where})


def _report(
    model: Diagnoser,
    tests: Mapping[str, Dataset],
    result: dict[str, Any],
    training_data: Callable[[], Dataset] | None,
    shares: list[float],
    page: Path,
    inputs: str,
    printed: str,
) -> None:
    from ...report.scores import write_evaluation

    if not tests:
        raise InputError(f"--out {page}: there are too few rows to hold any out for a report")
    test = next(iter(tests.values()))
    curves = {"noise": evaluation.noise_curve(model, tests.get("clean", test))}
    if training_data and shares:
        with progress_bar("Training on less data") as progress:
            curves["size"] = evaluation.size_curve(model, training_data(), test, shares, progress)
    result["curves"] = curves
    write_evaluation(model, tests, result, _lines(result["figures"]), page, inputs, printed)


def _nested(settings: list[str]) -> dict[str, Any]:
    document = Document("settings", {}, {})
    for key, value in map(parse_setting, settings):
        document.set(key, value)
    return document.tree


def _shares(sizes: str) -> list[float]:
    try:
        shares = [] if sizes.strip().lower() == "none" else sorted(map(float, sizes.split(",")))
    except ValueError:
        shares = [0.0]
    if not all(0 < share < 1 for share in shares):
        raise InputError(f"--sizes {sizes}: give shares between 0 and 1, such as 0.1,0.5, or none")
    return shares


def _described(spec: Spec) -> str:
    def listed(names: tuple[str, ...]) -> str:
        return ", ".join(names if len(names) <= 12 else (*names[:8], "...", names[-1]))

    form = (
        "features" if spec.features else f"channels, {spec.window} samples at {spec.rate_hz:g} Hz"
    )
    return (
        f"{len(spec.columns)} {form}: {listed(spec.columns)}\n"
        f"{len(spec.classes)} classes: {listed(spec.classes)}"
    )


def _table(result: Mapping[str, Any]) -> str:
    return "\n".join(
        aligned(evaluation.score_table(result, ("accuracy", "macro_f1")), numbers=True)
    )


def _lines(figures: Mapping[str, Any], indent: str = "") -> list[str]:
    """Return a recipe's own figures as an outline."""
    lines = []
    for name, value in figures.items():
        match value:
            case Mapping():
                lines += [f"{indent}{name}:", *_lines(value, indent + "  ")]
            case [float(best), float(low), float(high)]:
                lines.append(f"{indent}{name}: {best:.4g} ({low:.4g} to {high:.4g})")
            case _:
                lines.append(f"{indent}{name}: {value:{'.4g' if type(value) is float else ''}}")
    return lines
