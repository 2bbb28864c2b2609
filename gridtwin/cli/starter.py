"""A first scenario for a user's network."""

import json
import math
import os
from contextlib import suppress
from pathlib import Path

from jinja2 import Environment, PackageLoader

from ..twin.core.atomic import replacing
from ..twin.core.errors import InputError, ScenarioError
from ..twin.network.build import wire_network
from ..twin.network.islands import DEAD, find_islands
from ..twin.network.network import Network
from ..twin.network.phasors import BranchArrays
from ..twin.network.reading import read_network
from ..twin.network.rows import Element
from ..twin.scenario.trees import Origin, parse_yaml, plain
from ..twin.simulation.json_schema import json_schema
from ..twin.simulation.model import settled_model
from ..twin.simulation.template import ScenarioTemplate

SCHEMA_FILE = "gridtwin.schema.json"
_SMALLEST_RATING_VA = 10e3
_ISLAND_MARGIN = 1.5


def write_starter(name: str, destination: Path) -> None:
    """Write a scenario that is known to start, and the schema that its first line names."""
    try:
        network = read_network(name, Path())
        text = _scenario_text(network, name, destination.parent)
        tree, _ = plain(parse_yaml(text.encode(), name), Origin(name, Path()))
        settled_model([ScenarioTemplate(tree | {"network": name}).draw(0)], 1)
    except ScenarioError as error:
        raise InputError(f"{name}: {error.cause}") from None
    with replacing(destination) as draft:
        draft.write_text(text, encoding="utf-8")
    with replacing(destination.with_name(SCHEMA_FILE)) as draft:
        draft.write_text(json.dumps(json_schema(), indent=1) + "\n", encoding="utf-8")


def _scenario_text(network: Network, name: str, folder: Path) -> str:
    """Put an inverter at the largest load. With no other source, size it to carry every load."""
    live = [row.element.key for row in network.rows("bus") if row.in_service]
    if not live:
        raise InputError(f"{name}: has no bus in service")
    leaders = _leaders(name) if network.supplies() else dict.fromkeys(live, 0)
    demand = dict.fromkeys(reversed(leaders), 0.0)
    whole = {bus: 0.0 for bus in demand if network.phases(Element("bus", bus)) == "abc"}
    demand = whole or demand
    for row in network.rows("load", "asymmetric_load"):
        if row.in_service and row.buses[0] in demand:
            for limb in ("", "_a", "_b", "_c"):
                power = math.hypot(row.number(f"p{limb}_mw", 0), row.number(f"q{limb}_mvar", 0))
                demand[row.buses[0]] += 1e6 * power * row.number("scaling", 1)
    bus = max(demand, key=lambda key: demand[key])
    own = (row for row in network.supplies() if leaders.get(row.buses[0]) == leaders[bus])
    supply = next((row.element for row in own), None)
    wanted_va = 0.5 * demand[bus] if supply else _ISLAND_MARGIN * sum(demand.values())
    rating_va = float(f"{max(wanted_va, _SMALLEST_RATING_VA):.2g}")
    volts = 1e3 * network.tables["bus"][bus].positive("vn_kv")
    reference = Path(os.path.relpath(name, folder)).as_posix() if Path(name).is_file() else name
    templates = Environment(loader=PackageLoader("gridtwin"), keep_trailing_newline=True)
    return templates.get_template("starter.yaml.jinja").render(
        schema=SCHEMA_FILE,
        network=json.dumps(reference, ensure_ascii=False),
        bus=_reference(network, Element("bus", bus)),
        rating_va=rating_va,
        thousands=_thousands,
        supply=supply and f"{supply.kind}: {_reference(network, supply)}",
        volts=volts,
        has_transformer=volts > 1000 or not supply,
        fault_ohm=f"{0.05 * volts / 400:.2g}",
    )


def _leaders(name: str) -> dict[int | str, int]:
    """Return the buses that a grid or generator reaches, each with the number of its island."""
    draw = ScenarioTemplate({"network": name}).draw(0)
    circuit = wire_network(draw.network, draw.needs, [draw.scenario], [draw.cuts]).circuit
    leader = find_islands(
        circuit, BranchArrays(circuit, circuit.branches + circuit.breakers), circuit.nominal_v()
    ).leader
    nodes = circuit.bus_nodes
    return {
        bus: int(leader[nodes[int(bus)]])
        for bus in draw.network.tables["bus"]
        if bus in nodes and leader[nodes[int(bus)]] != DEAD
    }


def _thousands(value: float) -> str:
    """Write a power in kilo, mega or giga, such as 45e3."""
    exponent = 3 * int(math.log10(value) / 3)
    return f"{value / 10**exponent:g}e{exponent}"


def _reference(network: Network, element: Element) -> str:
    """Return an element's name as YAML if that finds it, and else its index."""
    name = network[element].get("name")
    with suppress(ScenarioError):  # several elements share the name
        if name and isinstance(name, str) and name.isprintable():
            network.find(element.kind, name)
            return json.dumps(name, ensure_ascii=False)
    return str(element.key)
