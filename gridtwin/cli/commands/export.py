"""Commands: export."""

from pathlib import Path
from typing import Annotated

import typer

from . import AsJson, CodeOption, show

app = typer.Typer()


@app.command()
def export(
    model: Annotated[str, typer.Argument(help="A model file, or a shipped model's name.")],
    out: Annotated[
        list[Path] | None,
        typer.Option(
            "--out",
            "-o",
            help="An .onnx file, or an .html report; may be repeated. [default: NAME.onnx]",
        ),
    ] = None,
    code: CodeOption = None,
    as_json: AsJson = False,
) -> None:
    """Write a diagnoser and its features as ONNX, and check it in ONNX Runtime.

    \b
    Example:
      gridtwin export fomads --out fomads.onnx
    """
    from ..handlers.export import export_model

    show(*export_model(model, out or []), as_json)
