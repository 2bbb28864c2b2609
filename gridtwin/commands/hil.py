"""Commands: hil."""

from pathlib import Path
from typing import Annotated

import typer

from . import FAILED, AsJson

app = typer.Typer()


@app.command()
def hil(
    scenario: Annotated[str, typer.Argument(help="A YAML file with a hil section.")],
    arm: Annotated[bool, typer.Option("--arm", help="Allow sending to an outside plant.")] = False,
    show_map: Annotated[
        bool, typer.Option("--map", help="Print the packet or register map, and stop.")
    ] = False,
    seconds: Annotated[
        float | None, typer.Option(help="How long to run, or inf. [default: duration_s]")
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
    seed: Annotated[int, typer.Option(min=0, help="Fixes every random value and all noise.")] = 0,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Replace a value; may be repeated."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Couple the twin to a controller, a meter or a real-time simulator.

    Ctrl-C stops it safely. Exits with 1 if the run stops on a silent peer or diverges, or if a
    replay differs from its record, and with 2 on bad input.

    \b
    Example:
      gridtwin hil rig.yaml --map
      gridtwin hil rig.yaml --record run.hil
      gridtwin hil rig.yaml --replay run.hil --out run.parquet
    """
    from .. import hil_command
    from ..run_command import parse_setting
    from ..twin.errors import InputError
    from ..twin.study import Study

    if out and not replay:
        raise InputError("--out needs --replay; a live run writes only its record")
    if replay and (record or seconds or seed or arm or show_map):
        raise InputError("--replay takes the whole record as it is, with its own seed")
    if seconds is not None and not seconds > 0:
        raise InputError(f"--seconds is {seconds}, but should be more than zero")
    study = Study(scenario, dict(map(parse_setting, settings or [])))
    if show_map:
        hil_command.print_map(study, seed, as_json)
    elif not (
        hil_command.replay_and_report(study, replay, out, as_json)
        if replay
        else hil_command.run_and_report(study, seed, seconds, arm, record, as_json)
    ):
        raise typer.Exit(FAILED)
