"""Commands: calibrate."""

from pathlib import Path
from typing import Annotated

import typer

from . import AsJson, CodeOption, EncodingOption, Seed, SetOption, TableOption, show

app = typer.Typer()


@app.command()
def calibrate(
    scenario: Annotated[str, typer.Argument(help="The plant, with the disturbance as events.")],
    recording: Annotated[Path, typer.Argument(help="A record of it, as `diagnose` reads.")],
    more: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SCENARIO RECORDING]...", help="Further pairs, which share the fitted values."
        ),
    ] = None,
    fit: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY[=START]",
            help="A parameter to fit; may be repeated. [default: inertias, droops, grid, load]",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", help="The fitted scenario. [default: SCENARIO_fitted.yaml]"),
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(help="The before-and-after page. [default: --out, as .html]")
    ] = None,
    sensor: Annotated[str | None, typer.Option(help="The sensor that took the record.")] = None,
    channels: Annotated[str | None, typer.Option(help="As in va_v=CH1,ia_a=CH4.")] = None,
    rate_hz: Annotated[
        float | None, typer.Option(help="The sample rate of a table without times.")
    ] = None,
    encoding: EncodingOption = "utf-8",
    table: TableOption = None,
    seed: Seed = 0,
    settings: SetOption = None,
    code: CodeOption = None,
    as_json: AsJson = False,
) -> None:
    """Fit a scenario's parameters to a record of the real plant.

    \b
    Example:
      gridtwin calibrate plant.yaml relay.cfg --sensor pcc --fit inverters.inv1.inertia_s
    """
    from ...twin.core.guard import reading
    from ...twin.io.reading import read_recording
    from ...twin.scenario.files import record_files
    from ..handlers.calibrate import fit_and_write, output_paths, paired

    pairs = [(scenario, recording), *paired(more or [])]
    for _, path in pairs:
        reading(record_files(path))
    paths = output_paths(scenario, out, plot)
    records = [
        (source, read_recording(path, channels, rate_hz=rate_hz, encoding=encoding, table=table))
        for source, path in pairs
    ]
    show(*fit_and_write(records, fit or [], sensor, seed, settings or [], *paths), as_json)
