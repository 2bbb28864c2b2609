"""Commands: run."""

from pathlib import Path
from typing import Annotated

import typer

from . import FAILED, AsJson, CodeOption, ScenarioArgument, SetOption

app = typer.Typer()


@app.command()
def run(
    scenario: ScenarioArgument,
    seed: Annotated[int, typer.Option(min=0, help="Fixes every random value and all noise.")] = 0,
    settings: SetOption = None,
    out: Annotated[
        list[Path] | None,
        typer.Option("--out", "-o", help="A .csv, .parquet, .cfg or .html file; may be repeated."),
    ] = None,
    stream: Annotated[
        bool, typer.Option("--stream", help="Write the signals as it runs, in bounded memory.")
    ] = False,
    code: CodeOption = None,
    as_json: AsJson = False,
) -> None:
    """Run a scenario and summarise it.

    Exits with 1 if an expectation fails or the run diverges, and with 2 on bad input.

    \b
    Example:
      gridtwin run four_inverters --set inverters.inv1.p_w=50e3 --out run.csv
    """
    from ..handlers.run import run_and_report

    if not run_and_report(scenario, seed, settings or [], out or [], stream, as_json):
        raise typer.Exit(FAILED)
