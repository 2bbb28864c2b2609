"""Commands: dataset, train and evaluate."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from . import AsJson

app = typer.Typer()

Seed = Annotated[int, typer.Option(min=0, max=2**63 - 1, help="Fixes every random value.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting; may be repeated."),
]


def parse_settings(settings: list[str] | None) -> dict[str, Any]:
    """Return `--set a.b=1` as {"a": {"b": 1}}."""
    from ..run_command import parse_setting
    from ..twin.scenario.document import Document

    document = Document("settings", {}, {})
    for key, value in map(parse_setting, settings or []):
        document.set(key, value)
    return document.tree


@app.command()
def dataset(
    scenario: Annotated[str, typer.Argument(help="A YAML file, or a name from `gridtwin list`.")],
    out: Annotated[Path | None, typer.Option("--out", "-o", help="The folder to write.")] = None,
    recipe: Annotated[str | None, typer.Option(help="By default the testbed's own.")] = None,
    cases: Annotated[int | None, typer.Option("--cases", "-n", min=1, help="Scenarios.")] = None,
    seed: Seed = 0,
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """Simulate labelled, balanced data from a scenario.

    \b
    Example:
      gridtwin dataset four_inverters --out windows
    """
    from ..datasets import plan, write_dataset
    from ..run_command import progress_bar

    folder = out or Path(f"{Path(scenario).stem}.dataset")
    source = plan(scenario, recipe, cases, seed, parse_settings(settings))
    with progress_bar() as progress:
        write_dataset(source, folder, progress=progress)
    print(json.dumps({"dataset": str(folder)}) if as_json else f"Wrote {folder}")


@app.command()
def train(
    data: Annotated[Path, typer.Argument(help="A dataset's folder.")],
    method: Annotated[str | None, typer.Option("--method", "-m", help="The method.")] = None,
    out: Annotated[Path | None, typer.Option("--out", "-o", help="The file to write.")] = None,
    seed: Seed = 0,
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """Train a diagnoser, and test it on the scenarios that were held out.

    \b
    Example:
      gridtwin train windows --method cnn --out cnn.model
    """
    from .. import diagnosis, evaluation
    from ..run_command import progress_bar

    loaded = diagnosis.load_dataset(data)
    with progress_bar() as progress:
        model = diagnosis.train(loaded, method, seed, progress, parse_settings(settings))
    model.save(path := out or Path(f"{data.stem}.model"))
    result = evaluation.results(model, {"test": loaded.split("test")}) | {"model": str(path)}
    print(json.dumps(result) if as_json else f"{evaluation.as_text(result)}\n\nWrote {path}")


@app.command()
def evaluate(
    model: Annotated[str, typer.Argument(help="A model file, or a shipped model's name.")],
    cases: Annotated[int, typer.Option("--cases", "-n", min=1, help="Scenarios.")] = 2000,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Test a model on freshly simulated scenarios.

    \b
    Example:
      gridtwin evaluate fomads --seed 1 --json
    """
    from .. import diagnosis, evaluation
    from ..run_command import progress_bar

    loaded = diagnosis.load_model(model)
    assert loaded.source is not None
    with progress_bar() as progress:
        tests = evaluation.fresh_tests(loaded, loaded.source, seed, cases, progress=progress)
    result = evaluation.results(loaded, tests, loaded.source)
    print(json.dumps(result) if as_json else evaluation.as_text(result))
