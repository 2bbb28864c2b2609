"""Commands: diagnose."""

from pathlib import Path
from typing import Annotated

import typer

from . import AsJson, CodeOption, EncodingOption, TableOption, show

app = typer.Typer()


@app.command()
def diagnose(
    file: Annotated[
        Path, typer.Argument(help="A COMTRADE, CSV, Parquet, MAT, TDMS or Excel file.")
    ],
    model: Annotated[
        str | None,
        typer.Option(
            "--model",
            "-m",
            help="A shipped model's name, or a model file. By default, the general models that "
            "the channels allow.",
        ),
    ] = None,
    channels: Annotated[
        list[str] | None,
        typer.Option(help="Which channel is which, as ia_a=CH1,ib_a=CH2; or a sensor's name."),
    ] = None,
    rate_hz: Annotated[
        float | None, typer.Option(help="The sample rate of a table without times.")
    ] = None,
    encoding: EncodingOption = "utf-8",
    table: TableOption = None,
    out: Annotated[Path | None, typer.Option("--out", "-o", help="Write an .html report.")] = None,
    code: CodeOption = None,
    as_json: AsJson = False,
) -> None:
    """Give a model's verdicts over a recording.

    Exits with 0 whatever the verdicts are, and with 2 on bad input.

    \b
    Examples:
      gridtwin diagnose relay.cfg
      gridtwin diagnose bench.csv --model switches --out report.html
    """
    from ..handlers.diagnose import diagnose_file

    show(*diagnose_file(file, model, channels, rate_hz, encoding, table, out), as_json)
