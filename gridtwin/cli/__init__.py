"""The command line."""

import atexit
import gc
import sys
from io import TextIOWrapper
from typing import Annotated, cast

import typer

from ..twin.core.errors import DivergenceError, InputError
from ..twin.core.guard import guarding
from .commands import (
    BAD_INPUT,
    FAILED,
    agent,
    benchmark,
    calibrate,
    comply,
    diagnose,
    export,
    harden,
    hil,
    models,
    run,
    scenarios,
    stability,
    suite,
    sweep,
    synth,
    watch,
)
from .shortages import check_address_limit, shortage_behind

_NEW_OBJECTS_BEFORE_COLLECTING = 500_000

app = typer.Typer(
    help="A digital twin of inverter microgrids.\n\n"
    "Example: gridtwin run cigre_lv_replay --out report.html",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for group in (
    run,
    sweep,
    suite,
    stability,
    scenarios,
    models,
    benchmark,
    diagnose,
    export,
    synth,
    calibrate,
    comply,
    agent,
    harden,
    hil,
    watch,
):
    app.add_typer(group.app)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"gridtwin {version('gridtwin')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version and exit.")
    ] = False,
) -> None:
    check_address_limit()


def main() -> None:
    # Imports make up to a million lasting objects. Searching them for garbage, again and again
    # and once more at the exit, would take a third of a short command's time.
    gc.set_threshold(_NEW_OBJECTS_BEFORE_COLLECTING)
    atexit.register(gc.freeze)
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")
    try:
        with guarding():
            app(prog_name="gridtwin")
    except (InputError, DivergenceError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(BAD_INPUT if isinstance(error, InputError) else FAILED)
    except Exception as error:
        if not (cause := shortage_behind(error)):
            raise
        print(f"error: {cause}", file=sys.stderr)
        sys.exit(BAD_INPUT)
