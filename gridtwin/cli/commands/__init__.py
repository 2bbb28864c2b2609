"""Options and help. A command imports its work from `handlers` late, so --help is instant."""

import json
import os
from pathlib import Path
from typing import Annotated, Any

import typer

FAILED, BAD_INPUT = 1, 2
CORES = os.cpu_count() or 1


def _load_plug_ins(files: list[Path] | None) -> list[Path]:
    if files:
        from ...twin.core.code import load_code

        load_code(files)
    return files or []  # an old typer cannot convert None a second time


# The files run as the option is parsed, so a command only has to declare it.
CodeOption = Annotated[
    list[Path] | None,
    typer.Option(
        "--code",
        metavar="FILE",
        callback=_load_plug_ins,
        help="Run this Python file of plug-ins first, or allow this FMU; may be repeated.",
    ),
]
EncodingOption = Annotated[
    str, typer.Option(help="The text encoding of a CSV file or of COMTRADE names.")
]
TableOption = Annotated[
    str | None,
    typer.Option(help="The sheet, TDMS group or MATLAB variables, if a file holds several tables."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
ScenarioArgument = Annotated[
    str, typer.Argument(help="A YAML file, or a name from `gridtwin list`.")
]
Seed = Annotated[int, typer.Option(min=0, max=2**63 - 1, help="Fixes every random value.")]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting; may be repeated."),
]
ClusterOption = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Run on Dask: its scheduler's address or .json file."),
]
ThreadsOption = Annotated[
    int,
    typer.Option(
        min=1, max=256, show_default="one for each core", help="Threads, if there is no cluster."
    ),
]
ProcessesOption = Annotated[
    int, typer.Option(min=1, max=256, help="Processes, if there is no cluster.")
]


def exit_by_counts(result: dict[str, Any]) -> None:
    if result["errors"] or result["failed"]:
        raise typer.Exit(BAD_INPUT if result["errors"] else FAILED)


def show(result: Any, text: str, as_json: bool) -> None:
    print(json.dumps(result, indent=1) if as_json else text)
