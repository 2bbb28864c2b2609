"""Options and help. A command imports its work from `actions` late, so --help is instant."""

import json
import os
from typing import Annotated, Any

import typer

FAILED, BAD_INPUT = 1, 2
CORES = os.cpu_count() or 1

AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Scenario = Annotated[str, typer.Argument(help="A YAML file, or a name from `gridtwin list`.")]
Seed = Annotated[int, typer.Option(min=0, max=2**63 - 1, help="Fixes every random value.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting; may be repeated."),
]
Cluster = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Run on Dask: its scheduler's address or .json file."),
]
Threads = Annotated[
    int,
    typer.Option(
        min=1, max=256, show_default="one for each core", help="Threads, if there is no cluster."
    ),
]
Processes = Annotated[int, typer.Option(min=1, max=256, help="Processes, if there is no cluster.")]


def exit_by_counts(result: dict[str, Any]) -> None:
    if result["errors"] or result["failed"]:
        raise typer.Exit(BAD_INPUT if result["errors"] else FAILED)


def show(result: Any, text: str, as_json: bool) -> None:
    print(json.dumps(result, indent=1) if as_json else text)
