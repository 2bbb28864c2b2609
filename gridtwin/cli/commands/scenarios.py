"""Commands: list, new and schema."""

import json
from pathlib import Path
from typing import Annotated

import typer

from ...twin.core.errors import InputError
from ...twin.core.file_kinds import SCENARIO, SCENARIOS, SCHEMA, is_text
from ...twin.core.guard import reading
from ...twin.core.outputs import check_output, check_replaceable
from . import AsJson, CodeOption, show

app = typer.Typer()


@app.command("list")
def list_scenarios(code: CodeOption = None, as_json: AsJson = False) -> None:
    """List the built-in scenarios.

    \b
    Example:
      gridtwin list --json
    """
    from ...twin.scenario.document import built_in_scenarios, load_document

    found = [
        {"name": name, "description": load_document(path).tree["description"], "path": str(path)}
        for name, path in built_in_scenarios().items()
    ]
    width = max(len(item["name"]) for item in found)
    lines = (f"{item['name']:{width}}  {item['description']}" for item in found)
    show(found, "\n".join(lines), as_json)


@app.command()
def new(
    network: Annotated[
        str,
        typer.Argument(
            help="A pandapower, MATPOWER or OpenDSS file, or a pandapower.networks name."
        ),
    ],
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="The file to write. [default: NETWORK.yaml]")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    code: CodeOption = None,
    as_json: AsJson = False,
) -> None:
    """Write a working scenario for a network: an inverter, a fault and an attack.

    \b
    Example:
      gridtwin new case33bw --out feeder.yaml
    """
    from ..starter import SCHEMA_FILE, write_starter

    path = out or Path(f"{Path(network).stem}.yaml")
    if path.suffix.lower() not in SCENARIOS:
        raise InputError(f"{path}: a scenario's name ends in .yaml")
    if path.exists() and not force:
        raise InputError(f"{path} exists; choose another --out, or add --force to replace it")
    reading([Path(network)])
    check_output(path, SCENARIO._replace(is_alike=is_text))  # --force replaces a broken one too
    check_replaceable(path.with_name(SCHEMA_FILE), SCHEMA)
    write_starter(network, path)
    message = f"Wrote {path}. Next: gridtwin run {path} --out report.html"
    show({"scenario": str(path)}, message, as_json)


@app.command()
def schema(code: CodeOption = None) -> None:
    """Print the scenario format's JSON Schema, for editors.

    \b
    Example:
      gridtwin schema > gridtwin.schema.json
    """
    from ...twin.simulation.json_schema import json_schema

    print(json.dumps(json_schema(), indent=1))
