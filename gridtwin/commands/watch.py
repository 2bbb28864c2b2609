"""Commands: watch."""

import math
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from ..twin.errors import DivergenceError, InputError
from . import FAILED
from .models import Seed, Settings

app = typer.Typer()


@app.command()
def watch(
    scenario: Annotated[str, typer.Argument(help="A YAML file, or a name from `gridtwin list`.")],
    models: Annotated[
        list[str] | None,
        typer.Option(
            "--model", "-m", help="An observer, instead of the scenario's; may be repeated."
        ),
    ] = None,
    shadow: Annotated[bool, typer.Option("--shadow", help="Run the shadow twin too.")] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8050,
    browser: Annotated[bool, typer.Option(help="Open the page, if run from a terminal.")] = True,
    seconds: Annotated[float, typer.Option(help="Stop at this time of the run.")] = math.inf,
    arm: Annotated[bool, typer.Option("--arm", help="Allow sending to an outside plant.")] = False,
    record: Annotated[
        Path | None, typer.Option(help="With hil: the new file to record in.")
    ] = None,
    seed: Seed = 0,
    settings: Settings = None,
) -> None:
    """Show a live twin, or a scenario's hil run, on a local web page.

    Ctrl-C stops it. Exits with 1 if the run diverges or stops on a silent peer.

    \b
    Example:
      gridtwin watch hess_station
    """
    from ..dashboard import serving
    from ..dashboard.running import live_run, study_to_watch
    from ..hil_command import stopped_by_signals
    from ..run_command import parse_setting

    if not seconds > 0:
        raise InputError(f"--seconds is {seconds}, but should be more than zero")
    study = study_to_watch(scenario, dict(map(parse_setting, settings or [])), models or [])
    with ExitStack() as stack:
        run, start = stack.enter_context(live_run(study, seed, shadow, arm, record))
        url = stack.enter_context(serving(run, start, port))
        stack.enter_context(stopped_by_signals(run))
        print(f"Watching {start.name} at {url}  (Ctrl-C stops it)", flush=True)
        if browser and sys.stdout.isatty():
            typer.launch(url)
        try:
            run.run(seconds)
        except DivergenceError as error:
            run.failure = str(error)
    if run.pacer:
        print(f"Missed {run.pacer.missed} of {run.pacer.ticks} deadlines.")
    if journal := getattr(run, "journal", None):
        print(f"Wrote {journal.path}")
    if run.failure:
        print(f"error: {run.failure}", file=sys.stderr)
        raise typer.Exit(FAILED)
