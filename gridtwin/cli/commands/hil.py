"""Commands: hil."""

from pathlib import Path
from typing import Annotated

import typer

from ...twin.core.errors import InputError
from . import FAILED, AsJson, CodeOption, Seed, SetOption

app = typer.Typer()

Arm = Annotated[bool, typer.Option("--arm", help="Allow sending to an outside plant.")]


def more_than_zero(seconds: float | None) -> float | None:
    if seconds is not None and not seconds > 0:
        raise InputError(f"--seconds is {seconds}, but should be more than zero")
    return seconds


@app.command()
def hil(
    scenario: Annotated[str, typer.Argument(help="A YAML file with a hil section.")],
    arm: Arm = False,
    show_map: Annotated[
        bool, typer.Option("--map", help="Print the packet or register map, and stop.")
    ] = False,
    seconds: Annotated[
        float | None,
        typer.Option(
            callback=more_than_zero, help="How long to run, or inf. [default: duration_s]"
        ),
    ] = None,
    record: Annotated[
        Path | None, typer.Option(help="The new file to record in. [default: NAME-DATE-TIME.hil]")
    ] = None,
    replay: Annotated[
        Path | None, typer.Option(help="Go through this record again, with no link.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", help="With --replay: write the signals as .csv or .parquet."),
    ] = None,
    seed: Seed = 0,
    settings: SetOption = None,
    code: CodeOption = None,
    as_json: AsJson = False,
) -> None:
    """Couple the twin to a controller, a meter or a real-time simulator.

    Ctrl-C stops it safely. Exits with 1 if an expectation fails, if the run stops on a silent
    peer or diverges, or if a replay differs from its record; and with 2 on bad input.

    \b
    Example:
      gridtwin hil rig.yaml --map
      gridtwin hil rig.yaml --record run.hil
      gridtwin hil rig.yaml --replay run.hil --out run.parquet
    """
    from ...twin.simulation.template import ScenarioTemplate
    from ..handlers.hil import print_map, replay_and_report, run_and_report
    from ..terminal import parse_setting

    if out and not replay:
        raise InputError("--out needs --replay; a live run writes only its record")
    if replay and (record or seconds or seed or arm or show_map):
        raise InputError("--replay takes the whole record as it is, with its own seed")
    template = ScenarioTemplate(scenario, dict(map(parse_setting, settings or [])))
    if show_map:
        print_map(template, seed, as_json)
    elif not (
        replay_and_report(template, replay, out, as_json)
        if replay
        else run_and_report(template, seed, seconds, arm, record, as_json)
    ):
        raise typer.Exit(FAILED)
