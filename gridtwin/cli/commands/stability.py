"""Commands: modes and scan."""

from pathlib import Path
from typing import Annotated

import typer

from . import AsJson, CodeOption, ScenarioArgument, Seed, SetOption, show

app = typer.Typer()

AtOption = Annotated[
    float,
    typer.Option(min=0, help="Take the steady state that the events up to this time lead to."),
]
OutOption = Annotated[
    list[Path] | None,
    typer.Option("--out", "-o", help="Write a .html, .csv or .parquet file; may be repeated."),
]


@app.command()
def modes(
    scenario: ScenarioArgument,
    vary: Annotated[
        str | None,
        typer.Option(
            metavar="KEY=VALUES",
            help="Sweep a setting over A,B,C or LOW:HIGH[:COUNT], for a root locus and its limits.",
        ),
    ] = None,
    at_s: AtOption = 0.0,
    seed: Seed = 0,
    settings: SetOption = None,
    out: OutOption = None,
    code: CodeOption = None,
    as_json: AsJson = False,
) -> None:
    """List a plant's eigenvalues, with their damping and the states that take part.

    \b
    Example:
      gridtwin modes four_inverters --vary inverters.inv1.inertia_s=0.5:8 --out locus.html
    """
    from ..handlers.stability import find_modes, trace_locus

    common = seed, settings or [], at_s, out or []
    show(
        *(trace_locus(scenario, vary, *common) if vary else find_modes(scenario, *common)), as_json
    )


@app.command()
def scan(
    scenario: ScenarioArgument,
    bus: Annotated[str | None, typer.Option(help="Scan all that is at this bus.")] = None,
    inverter: Annotated[
        str | None, typer.Option(help="Scan this inverter, and set it against its network.")
    ] = None,
    device: Annotated[str | None, typer.Option(help="The same for a plug-in's device.")] = None,
    f_hz: Annotated[
        str | None,
        typer.Option(
            metavar="VALUES", show_default="1:2000:100", help="A,B,C or LOW:HIGH[:COUNT], in Hz."
        ),
    ] = None,
    frame: Annotated[str, typer.Option(help="The table's frame: sequence or dq.")] = "sequence",
    at_s: AtOption = 0.0,
    seed: Seed = 0,
    settings: SetOption = None,
    out: OutOption = None,
    code: CodeOption = None,
    as_json: AsJson = False,
) -> None:
    """Find the impedance of an inverter or at a bus, with Bode and Nyquist plots.

    \b
    Example:
      gridtwin scan four_inverters --inverter inv1 --out scan.html --out scan.csv
    """
    from ..handlers.stability import scan_impedance

    place = bus, inverter, device
    result = scan_impedance(scenario, place, f_hz, frame, seed, settings or [], at_s, out or [])
    show(*result, as_json)
