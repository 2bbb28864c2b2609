"""Commands: sweep."""

from pathlib import Path
from typing import Annotated

import typer

from . import (
    CORES,
    AsJson,
    ClusterOption,
    CodeOption,
    ScenarioArgument,
    SetOption,
    ThreadsOption,
    exit_by_counts,
    show,
)

app = typer.Typer()


@app.command()
def sweep(
    scenario: ScenarioArgument,
    vary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=A,B,...",
            help="Try each value; repeat for every combination. [default: the scenario's matrix]",
        ),
    ] = None,
    seeds: Annotated[
        int | None,
        typer.Option("--seeds", "-n", min=1, help="For each combination. [default: its seeds]"),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**62, help="The first seed.")] = 0,
    settings: SetOption = None,
    measure: Annotated[
        list[str] | None,
        typer.Option(help="A column, such as pcc.f_hz.lowest; may be repeated."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", help="A .csv or .parquet table. [default: NAME.sweep.csv]"),
    ] = None,
    recordings: Annotated[
        Path | None, typer.Option(help="Also keep each run's signals, in this folder.")
    ] = None,
    workers: ThreadsOption = CORES,
    cluster: ClusterOption = None,
    code: CodeOption = None,
    as_json: AsJson = False,
) -> None:
    """Run a scenario over seeds and values, into a table.

    Exits with 1 if a run fails an expectation or diverges, and with 2 if one cannot be run.

    \b
    Example:
      gridtwin sweep islanding -n 20 --vary inverters.inv1.inertia_s=1,2,4 --measure inv1.f_hz
    """
    from ..handlers.sweep import run_sweep

    result, text = run_sweep(
        scenario,
        vary or [],
        seeds,
        seed,
        settings or [],
        out,
        as_json,
        measures=measure or [],
        recordings=recordings,
        workers=workers,
        cluster=cluster,
    )
    show(result, text, as_json)
    exit_by_counts(result)
