"""Commands: dataset, train and evaluate."""

from pathlib import Path
from typing import Annotated

import typer

from . import (
    AsJson,
    ClusterOption,
    CodeOption,
    EncodingOption,
    ProcessesOption,
    ScenarioArgument,
    Seed,
    SetOption,
    TableOption,
    show,
)

app = typer.Typer()

Label = Annotated[str | None, typer.Option(help="A table's column of classes, if not obvious.")]
Sizes = Annotated[
    str,
    typer.Option(help="Shares of the data that a report trains on again for its curve, or none."),
]
Channels = Annotated[
    list[str] | None, typer.Option(help="Which channel of the records is which, as ia_a=CH1.")
]
RateHz = Annotated[float | None, typer.Option(help="The sample rate of records without times.")]
_SIZES = "0.05,0.1,0.2"


@app.command()
def dataset(
    scenario: ScenarioArgument,
    out: Annotated[
        Path | None,
        typer.Option(
            "--out", "-o", help="A folder; or .csv or .parquet for a table. [default: NAME.dataset]"
        ),
    ] = None,
    recipe: Annotated[
        str | None, typer.Option(help="By default a testbed's own, and otherwise general.")
    ] = None,
    cases: Annotated[
        int | None,
        typer.Option("--cases", "-n", min=1, help="Scenarios to run; by default the recipe's."),
    ] = None,
    seed: Seed = 0,
    settings: SetOption = None,
    workers: Annotated[
        int | None, typer.Option(min=1, max=256, help="Processes; by default as many as pay off.")
    ] = None,
    cluster: ClusterOption = None,
    code: CodeOption = None,
    as_json: AsJson = False,
) -> None:
    """Simulate labelled, balanced data from a scenario.

    Run the same command again to finish one that was interrupted. --set changes the recipe's
    settings or the scenario's values.

    \b
    Example:
      gridtwin dataset four_inverters --out windows
    """
    from ..handlers.models import make_dataset

    path = out or Path(f"{Path(scenario).stem}.dataset")
    show(
        *make_dataset(
            scenario, path, recipe, cases, seed, settings or [], workers, cluster, code or []
        ),
        as_json,
    )


@app.command()
def train(
    data: Annotated[
        list[Path],
        typer.Argument(
            help="A dataset, a labelled table, a folder of records, or a file for each class."
        ),
    ],
    method: Annotated[
        str | None, typer.Option("--method", "-m", help="By default, one that suits the data.")
    ] = None,
    out: Annotated[
        list[Path] | None,
        typer.Option("--out", "-o", help="A .model file, or an .html report; may be repeated."),
    ] = None,
    label: Label = None,
    encoding: EncodingOption = "utf-8",
    ignore: Annotated[
        list[str] | None, typer.Option(help="A table's column to leave out; may be repeated.")
    ] = None,
    table: TableOption = None,
    channels: Channels = None,
    rate_hz: RateHz = None,
    window_s: Annotated[
        float | None, typer.Option(help="The length of records' windows. [default: two cycles]")
    ] = None,
    f_hz: Annotated[
        float | None, typer.Option(help="The records' nominal frequency; by default it is found.")
    ] = None,
    seed: Seed = 0,
    settings: SetOption = None,
    sizes: Sizes = _SIZES,
    code: CodeOption = None,
    as_json: AsJson = False,
) -> None:
    """Train a diagnoser, and test it on data that was held out.

    A folder of records has a folder or a file for each class, and is split by record. Of several
    labelled tables, only the first is tested on, so give real rows first and synthetic ones after.

    \b
    Examples:
      gridtwin train windows --method cnn --out cnn.model
      gridtwin train real.csv synthetic.csv --label fault
      gridtwin train records --channels ia_a=CH1,ib_a=CH2,ic_a=CH3
    """
    from ...diagnosis.data.records import RecordOptions
    from ..handlers.models import train_model

    options = RecordOptions(label, ignore or [], encoding, table, channels, rate_hz, window_s, f_hz)
    show(*train_model(data, method, out or [], options, seed, settings or [], sizes), as_json)


@app.command()
def evaluate(
    model: Annotated[str, typer.Argument(help="A model file, or a shipped model's name.")],
    out: Annotated[Path | None, typer.Option("--out", "-o", help="Write an .html report.")] = None,
    cases: Annotated[int, typer.Option("--cases", "-n", min=1, help="Scenarios to run.")] = 2000,
    scenario: Annotated[
        str | None, typer.Option(help="Simulate this one, not the one that the model names.")
    ] = None,
    data: Annotated[
        Path | None, typer.Option(help="Test on a table, on records, or on a dataset's test split.")
    ] = None,
    label: Label = None,
    encoding: EncodingOption = "utf-8",
    table: TableOption = None,
    channels: Channels = None,
    rate_hz: RateHz = None,
    seed: Seed = 0,
    settings: SetOption = None,
    sizes: Sizes = _SIZES,
    workers: ProcessesOption = 1,
    cluster: ClusterOption = None,
    code: CodeOption = None,
    as_json: AsJson = False,
) -> None:
    """Test a model on freshly simulated scenarios, under its recipe's conditions.

    --set changes the recipe's settings or the scenario's values.

    \b
    Example:
      gridtwin evaluate fomads --seed 1 --out report.html
    """
    from ...diagnosis.data.records import RecordOptions
    from ..handlers.models import evaluate_model

    show(
        *evaluate_model(
            model,
            out,
            cases,
            scenario,
            data,
            RecordOptions(label, (), encoding, table, channels, rate_hz),
            seed,
            settings or [],
            sizes,
            workers,
            cluster,
        ),
        as_json,
    )
