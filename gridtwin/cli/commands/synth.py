"""Commands: synth."""

from pathlib import Path
from typing import Annotated

import typer

from . import AsJson, EncodingOption, Seed, SetOption, show

app = typer.Typer()


@app.command()
def synth(
    table: Annotated[Path, typer.Argument(help="A labelled table, or a dataset's folder.")],
    label: Annotated[str | None, typer.Option(help="The column of classes.")] = None,
    encoding: EncodingOption = "utf-8",
    per_class: Annotated[
        int | None, typer.Option(min=1, help="Rows for each class. [default: the largest's]")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", help="A .csv or .parquet file; for a dataset, also a folder."),
    ] = None,
    method: Annotated[
        str, typer.Option("--method", "-m", help="f2gan, cgan, wgan_gp, tvae or mixture.")
    ] = "f2gan",
    ignore: Annotated[
        list[str] | None, typer.Option(help="A column to leave empty; may be repeated.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(help="The HTML report. [default: OUT.report.html]")
    ] = None,
    all_rows: Annotated[
        bool, typer.Option("--all-rows", help="Hold no rows out, and so report nothing.")
    ] = False,
    seed: Seed = 0,
    settings: SetOption = None,
    as_json: AsJson = False,
) -> None:
    """Synthesise more rows of a labelled table, and judge them on real rows that were held out.

    \b
    Example:
      gridtwin synth faults.csv --label fault --per-class 500 --out more.csv
    """
    from ...diagnosis.synthesis import Synthesiser
    from ..handlers.synth import as_text, synthesise
    from ..handlers.synth_files import Original
    from ..terminal import plain_settings

    synthesiser = Synthesiser(**{"method": method} | plain_settings(settings or []))
    original = Original(table, label, ignore or [], encoding)
    result = synthesise(original, synthesiser, per_class, out, report, all_rows, seed)
    show(result, as_text(result), as_json)
