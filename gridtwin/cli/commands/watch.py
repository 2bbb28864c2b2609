"""Commands: watch."""

import math
from pathlib import Path
from typing import Annotated

import typer

from . import FAILED, CodeOption, ScenarioArgument, Seed, SetOption
from .hil import Arm, more_than_zero

app = typer.Typer()


@app.command()
def watch(
    scenario: ScenarioArgument,
    models: Annotated[
        list[str] | None,
        typer.Option(
            "--model", "-m", help="An observer, instead of the scenario's; may be repeated."
        ),
    ] = None,
    shadow: Annotated[bool, typer.Option("--shadow", help="Run the shadow twin too.")] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8050,
    browser: Annotated[bool, typer.Option(help="Open the page, if run from a terminal.")] = True,
    seconds: Annotated[
        float, typer.Option(callback=more_than_zero, help="Stop at this time of the run.")
    ] = math.inf,
    arm: Arm = False,
    record: Annotated[
        Path | None,
        typer.Option(help="Keep the run: NAME.parquet, with NAME.yaml and NAME.html beside it."),
    ] = None,
    seed: Seed = 0,
    settings: SetOption = None,
    code: CodeOption = None,
) -> None:
    """Show a live twin, or a scenario's hil run, on a local web page.

    Ctrl-C stops it. Exits with 1 if the run diverges or stops on a silent peer.

    \b
    Example:
      gridtwin watch hess_station
      gridtwin watch four_inverters --record found.parquet
    """
    from ...dashboard.scenario import template_to_watch
    from ..handlers.watch import files_to_keep, live_run, watch_and_report
    from ..terminal import overrides_of

    template = template_to_watch(scenario, overrides_of(settings or []), models or [])
    journal, kept = files_to_keep(record, bool(template.draw(seed).scenario.hil))
    opened = live_run(template, seed, shadow, arm, journal, port)
    if not watch_and_report(opened, template, kept, port, browser, seconds):
        raise typer.Exit(FAILED)
