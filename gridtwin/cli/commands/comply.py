"""`gridtwin comply`."""

from pathlib import Path
from typing import Annotated

import typer

from . import FAILED, AsJson, CodeOption, ScenarioArgument, Seed, SetOption, show

app = typer.Typer()


@app.command()
def comply(
    scenario: ScenarioArgument,
    inverter: Annotated[
        str | None, typer.Option(metavar="NAME", help="The one to test. [default: the first]")
    ] = None,
    category: Annotated[
        int | None,
        typer.Option(
            min=1, max=3, help="The IEEE 1547 category that it claims. [default: its grid_code's]"
        ),
    ] = None,
    forming: Annotated[
        bool | None,
        typer.Option(
            "--forming/--following", help="What it claims to be. [default: by its control]"
        ),
    ] = None,
    only: Annotated[
        list[str] | None, typer.Option(metavar="TEST", help="Run this test; may be repeated.")
    ] = None,
    out: Annotated[Path | None, typer.Option("--out", "-o", help="Write an .html report.")] = None,
    seed: Seed = 0,
    settings: SetOption = None,
    code: CodeOption = None,
    as_json: AsJson = False,
) -> None:
    """Take an inverter through IEEE 1547 and grid-forming tests. It is no certificate.

    \b
    Example:
      gridtwin comply four_inverters --inverter inv2 --out comply.html
    """
    from ..handlers.comply import judge_and_write

    result, text = judge_and_write(
        scenario, inverter, category, forming, only, out, seed, settings or []
    )
    show(result, text, as_json)
    if not result["passed"]:
        raise typer.Exit(FAILED)
