"""Commands: diagnose."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from . import AsJson

app = typer.Typer()


@app.command()
def diagnose(
    file: Annotated[Path, typer.Argument(help="A COMTRADE, CSV or Parquet recording.")],
    model: Annotated[
        str, typer.Option("--model", "-m", help="A shipped model's name, or a model file.")
    ],
    channels: Annotated[
        list[str] | None,
        typer.Option(help="Which channel is which, as ia_a=CH1,ib_a=CH2; or a sensor's name."),
    ] = None,
    rate_hz: Annotated[
        float | None, typer.Option(help="The sample rate of a table without times.")
    ] = None,
    encoding: Annotated[str, typer.Option(help="Of the names in a COMTRADE file.")] = "utf-8",
    out: Annotated[Path | None, typer.Option("--out", "-o", help="Write an .html report.")] = None,
    as_json: AsJson = False,
) -> None:
    """Give a model's verdicts over a recording.

    Exits with 0 whatever the verdicts are, and with 2 on bad input.

    \b
    Example:
      gridtwin diagnose bench.csv --model switches --out report.html
    """
    from ..diagnosis.files import diagnose_record
    from ..diagnosis.observer import Observer
    from ..observed import described
    from ..run_command import aligned, check_output, progress_bar
    from ..twin.recording.reading import read_recording

    if out:
        check_output(out, (".html",))
    record = read_recording(file, channels, rate_hz=rate_hz, encoding=encoding)
    with progress_bar("Diagnosing") as progress:
        found = diagnose_record(record, Observer(model), bool(channels), progress)
    rate_hz = 1 / float(found.t_s[1])
    headline = f"{record.duration_s:.6g} s at {rate_hz:.6g} samples a second"
    result: dict[str, Any] = {
        "file": str(file),
        "duration_s": record.duration_s,
        "rate_hz": rate_hz,
    }
    result |= described(found.panel, found.changes) | {"notes": found.notes}
    if out:
        from ..report import write_diagnosis

        write_diagnosis(result, headline, found.t_s, found.signals, out)
    lines = aligned([(f"{x.t_s:.6g} s", str(x)) for x in found.changes], numbers=False)
    parts = [[f"{file}: {headline}"], lines, found.notes, [f"Wrote {out}"] * bool(out)]
    text = "\n\n".join("\n".join(part) for part in parts if part)
    print(json.dumps(result, indent=1) if as_json else text)
