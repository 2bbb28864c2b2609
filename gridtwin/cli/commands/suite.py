"""Commands: test."""

from pathlib import Path
from typing import Annotated

import typer

from . import CORES, AsJson, ClusterOption, CodeOption, ThreadsOption, exit_by_counts, show

app = typer.Typer()


@app.command()
def test(
    paths: Annotated[list[str], typer.Argument(help="Scenario files, or folders of them.")],
    workers: ThreadsOption = CORES,
    cluster: ClusterOption = None,
    junit: Annotated[Path | None, typer.Option(help="Write JUnit XML to this file.")] = None,
    html: Annotated[Path | None, typer.Option(help="Write an HTML report to this file.")] = None,
    update: Annotated[bool, typer.Option("--update", help="Rewrite stored recordings.")] = False,
    code: CodeOption = None,
    as_json: AsJson = False,
) -> None:
    """Run scenarios as tests of their expectations.

    Exits with 1 if any fails, and with 2 if any cannot be run or has no expectation.

    \b
    Example:
      gridtwin test scenarios --junit results.xml
    """
    from ..handlers.suite import run_suite

    data, text = run_suite(paths, workers, cluster, junit, html, update, code or [])
    show(data, text, as_json)
    exit_by_counts(data)
