"""The command line. Each command imports what it needs, so that --help is instant."""

import json
import os
import sys
from io import TextIOWrapper
from pathlib import Path
from typing import Annotated, cast

import typer

from .commands import (
    BAD_INPUT,
    FAILED,
    AsJson,
    agent,
    calibrate,
    diagnose,
    harden,
    hil,
    models,
    synth,
    watch,
)
from .twin.errors import InputError

app = typer.Typer(
    help="A digital twin of inverter microgrids.\n\n"
    "Example: gridtwin run cigre_lv_replay --out report.html",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for group in (models, diagnose, synth, calibrate, agent, harden, hil, watch):
    app.add_typer(group.app)


@app.command()
def run(
    scenario: Annotated[str, typer.Argument(help="A YAML file, or a name from `gridtwin list`.")],
    seed: Annotated[int, typer.Option(min=0, help="Fixes every random value and all noise.")] = 0,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Replace a value; may be repeated."),
    ] = None,
    out: Annotated[
        list[Path] | None,
        typer.Option("--out", "-o", help="Write a .csv, .parquet or .html file; may be repeated."),
    ] = None,
    stream: Annotated[
        bool, typer.Option("--stream", help="Write CSV or Parquet as it runs, in bounded memory.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Run a scenario and summarise it.

    Exits with 1 if an expectation fails or the run diverges, and with 2 on bad input.

    \b
    Example:
      gridtwin run four_inverters --set inverters.inv1.p_w=50e3 --out run.csv
    """
    from .run_command import run_and_report

    if not run_and_report(scenario, seed, settings or [], out or [], stream, as_json):
        raise typer.Exit(FAILED)


@app.command()
def test(
    paths: Annotated[list[str], typer.Argument(help="Scenario files, or folders of them.")],
    workers: Annotated[int, typer.Option(min=1, help="Threads.")] = os.cpu_count() or 1,
    junit: Annotated[Path | None, typer.Option(help="Write JUnit XML to this file.")] = None,
    html: Annotated[Path | None, typer.Option(help="Write an HTML report to this file.")] = None,
    update: Annotated[bool, typer.Option("--update", help="Rewrite stored recordings.")] = False,
    as_json: AsJson = False,
) -> None:
    """Run scenarios as tests of their expectations.

    Exits with 1 if any fails, and with 2 if any cannot be run or has no expectation.

    \b
    Example:
      gridtwin test scenarios --junit results.xml
    """
    from .run_command import progress_bar
    from .suite import results
    from .suite.cases import cases_of, scenario_files
    from .suite.running import run_cases

    cases = [case for path in scenario_files(paths) for case in cases_of(path)]
    with progress_bar() as progress:
        run_cases(cases, workers, update, progress)
    data = results.as_data(cases)
    print(json.dumps(data, indent=1) if as_json else results.as_text(data))
    for path, write in ((junit, results.write_junit), (html, results.write_html)):
        if path:
            write(data, path)
    if data["errors"] or data["failed"]:
        raise typer.Exit(BAD_INPUT if data["errors"] else FAILED)


@app.command("list")
def list_scenarios(as_json: AsJson = False) -> None:
    """List the built-in scenarios.

    \b
    Example:
      gridtwin list --json
    """
    from .twin.scenario.document import built_in_scenarios, load_document

    found = [
        {"name": name, "description": load_document(path).tree["description"], "path": str(path)}
        for name, path in built_in_scenarios().items()
    ]
    width = max(len(item["name"]) for item in found)
    lines = (f"{item['name']:{width}}  {item['description']}" for item in found)
    print(json.dumps(found, indent=1) if as_json else "\n".join(lines))


@app.command()
def new(
    network: Annotated[
        str, typer.Argument(help="A pandapower JSON file or pandapower.networks name.")
    ],
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="The file to write. [default: NETWORK.yaml]")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    as_json: AsJson = False,
) -> None:
    """Write a working scenario for a network: an inverter, a fault and an attack.

    \b
    Example:
      gridtwin new case33bw --out feeder.yaml
    """
    from .starter import write_starter

    path = out or Path(f"{Path(network).stem}.yaml")
    if path.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"{path}: a scenario's name ends in .yaml")
    if path.exists() and not force:
        raise InputError(f"{path} exists; choose another --out, or add --force to replace it")
    write_starter(network, path)
    message = f"Wrote {path}. Next: gridtwin run {path} --out report.html"
    print(json.dumps({"scenario": str(path)}) if as_json else message)


@app.command()
def schema() -> None:
    """Print the scenario format's JSON Schema, for editors.

    \b
    Example:
      gridtwin schema > gridtwin.schema.json
    """
    from .twin.scenario.json_schema import json_schema

    print(json.dumps(json_schema(), indent=1))


def main() -> None:
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")
    try:
        app(prog_name="gridtwin")
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(BAD_INPUT)
