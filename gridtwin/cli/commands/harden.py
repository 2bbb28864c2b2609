"""Commands: harden."""

from pathlib import Path
from typing import Annotated

import typer

from . import AsJson, CodeOption, Seed, SetOption, show

app = typer.Typer()


@app.command()
def harden(
    model: Annotated[str, typer.Argument(help="A model file, or a shipped model's name.")],
    out: Annotated[Path, typer.Option("--out", "-o", help="A new folder, or a run to finish.")],
    quick: Annotated[bool, typer.Option("--quick", help="Two short rounds.")] = False,
    seed: Seed = 0,
    settings: SetOption = None,
    code: CodeOption = None,
    as_json: AsJson = False,
) -> None:
    """Harden a diagnoser against the strongest attacks that a search finds.

    Each round searches for attacks, then teaches them to a guard and to a copy of the model. A new
    search judges the result, and a model that has got worse is not handed back. Run the same
    command again to finish one that was interrupted.

    \b
    Example:
      gridtwin harden fomads --out hardened --quick
      gridtwin test hardened/regressions
    """
    from ..handlers.harden import harden_model

    show(*harden_model(model, out, quick, seed, settings or []), as_json)
