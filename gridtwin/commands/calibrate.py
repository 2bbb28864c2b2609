"""Commands: calibrate."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..twin.errors import InputError
from . import AsJson
from .models import Seed, Settings

if TYPE_CHECKING:
    from ..calibration import Calibration

app = typer.Typer()


@app.command()
def calibrate(
    scenario: Annotated[str, typer.Argument(help="The plant, with the disturbance as events.")],
    recording: Annotated[Path, typer.Argument(help="A COMTRADE, CSV or Parquet record of it.")],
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
    seed: Seed = 0,
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """Fit a scenario's parameters to a record of the real plant.

    \b
    Example:
      gridtwin calibrate plant.yaml relay.cfg --sensor pcc --fit inverters.inv1.inertia_s
    """
    from .. import calibration
    from ..run_command import check_output, parse_setting, progress_bar
    from ..twin.recording.reading import read_recording

    if out is None:
        out = Path(f"{Path(scenario).stem}_fitted.yaml")
        if out.exists():
            raise InputError(f"{out} exists; name it with --out to replace it")
    plot = plot or out.with_suffix(".html")
    check_output(out, (".yaml", ".yml"))  # before the long work
    check_output(plot, (".html",))
    if out.resolve() == Path(scenario).resolve():
        raise InputError(f"--out {out}: is the scenario itself; choose another name")
    with progress_bar("Fitting") as progress:
        result = calibration.calibrate(
            scenario,
            read_recording(recording, channels),
            dict(_key_and_start(item) for text in fit or () for item in text.split(",")),
            sensor=sensor,
            seed=seed,
            overrides=dict(map(parse_setting, settings or [])),
            progress=progress,
        )
    files = [str(path) for path in (*result.save(out), plot)]
    result.plot(plot)
    data = {
        "parameters": [parameter._asdict() for parameter in result.parameters],
        "undetermined": result.undetermined,
        "errors": {x: {"before": a, "after": b} for x, (a, b) in result.errors.items()},
        "is_explained": result.is_explained,
        "runs": result.runs,
        "files": files,
    }
    print(json.dumps(data, indent=1) if as_json else _as_text(result, files))


def _key_and_start(text: str) -> tuple[str, float | None]:
    key, _, start = text.partition("=")
    try:
        return key.strip(), float(start) if start else None
    except ValueError:
        raise InputError(f"--fit {text}: the start should be a number") from None


def _as_text(result: "Calibration", files: list[str]) -> str:
    from ..run_command import aligned

    parameters = [
        (p.key, f"{p.start:.5g}", f"{p.value:.5g}", "?" if p.doubt else f"{p.uncertainty:.2g}")
        for p in result.parameters
    ]
    errors = [(signal, f"{a:.3g}", f"{b:.3g}") for signal, (a, b) in result.errors.items()]
    misfit = (
        "The twin still differs from the record by more than noise, so these values may be making "
        "up for something else. Look at the plot; check the events, the signs and what is fitted."
    )
    parts = [
        aligned([("parameter", "start", "fitted", "+- (95%)"), *parameters], numbers=True),
        [f"The record cannot determine {p.key}: {p.doubt}." for p in result.parameters if p.doubt],
        aligned([("RMS error", "before", "after"), *errors], numbers=True),
        [misfit] * (not result.is_explained),
        [f"Wrote {name}" for name in files],
    ]
    return "\n\n".join("\n".join(lines) for lines in parts if lines)
