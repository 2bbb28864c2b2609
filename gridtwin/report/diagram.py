"""Where to draw each part of a one-line diagram: sources on the left, feeders running right."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..twin.components.inverter.dc_sides import DcShort
from ..twin.components.inverter.events import OpenSwitch, Trip
from ..twin.components.switchgear import Breaker, ShortCircuit
from ..twin.network.network import Element, Network, Row
from ..twin.network.references import resolve
from ..twin.simulation.binding import bind
from ..twin.simulation.recording.recording import Recording

_MOST_LABELLED_BUSES = 100
_CHARACTER_PX = 6
_LOADS = ("load", "asymmetric_load", "motor", "ward", "xward", "shunt")
_UNITS = ("sgen", "asymmetric_sgen", "storage", "gen")

Cell = tuple[int, int]  # column and row
Points = dict[int, tuple[float, float]]  # by bus


class Connection(NamedTuple):
    """A branch of the network, with the two buses that it joins."""

    row: Row
    ends: tuple[int, int]
    is_open: bool


class DrawnWire(NamedTuple):
    """A branch as it is drawn: its SVG path, and the place of its symbol."""

    path: str
    x: float  # where its symbol goes
    y: float
    kind: str
    is_open: bool
    title: str


class Mark(NamedTuple):
    """A symbol beside a bus, such as a load, an inverter or a sensor."""

    kind: str
    x: float
    y: float
    text: str = ""
    is_alert: bool = False


@dataclass
class Diagram:
    """A one-line diagram, laid out and ready for its template."""

    is_dense: bool
    width: float = 0
    height: float = 0
    buses: list[tuple[float, float, str, str]] = field(default_factory=list)  # with label and title
    wires: list[DrawnWire] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)


def lay_out(recording: Recording) -> Diagram:
    network = recording.network
    buses = {int(row.element.key): row for row in network.rows("bus") if row.in_service}
    links = [link for link in _links(network) if all(end in buses for end in link.ends)]
    roots = [row.buses[0] for row in network.supplies() if row.buses[0] in buses]
    cells, parents = _tree_cells([*roots, *buses], links)
    diagram = Diagram(is_dense=len(buses) > _MOST_LABELLED_BUSES)
    columns, rows = (1 + max(cell[k] for cell in cells.values()) for k in (0, 1))
    dx = min(max(950 / columns, 8 if diagram.is_dense else 78), 260)
    dy = min(max(600 / rows, 14), 44) if diagram.is_dense else 74
    points = {bus: (70 + dx * column, 50 + dy * row) for bus, (column, row) in cells.items()}
    diagram.width, diagram.height = 70 + dx * (columns - 1) + 130, 50 + dy * (rows - 1) + 60
    for bus, row in buses.items():
        name = str(row.get("name", ""))
        label = name if 0 < len(name) * _CHARACTER_PX < 0.75 * dx else f"#{bus}"
        diagram.buses.append((*points[bus], label, f"{row}, {row.number('vn_kv'):g} kV"))
    wires = {}
    for link in links:
        wires[link.row.element] = _wire(link, points, parents)
        diagram.wires.append(wires[link.row.element])
    diagram.marks = [*_equipment(network, points), *_scenario_marks(recording, points, wires)]
    return diagram


def _links(network: Network) -> list[Connection]:
    opened = {element for element, _ in network.open_ends()}
    links = []
    for row in network.rows("trafo", "trafo3w", "line", "impedance", "switch"):
        first, *others = row.buses
        is_open = row.element in opened or not row.in_service or not row.get("closed", True)
        links += [Connection(row, (first, other), is_open) for other in others]
    return links


def _tree_cells(
    roots: list[int], links: list[Connection]
) -> tuple[dict[int, Cell], dict[int, Connection]]:
    """Give each bus a column and row, and return the link to each one's parent too."""
    around = defaultdict(list)
    for link in links:
        for here, there in (link.ends, link.ends[::-1]) if not link.is_open else ():
            around[here].append((there, link))
    cells: dict[int, Cell] = {}
    parents: dict[int, Connection] = {}
    free_row = 0
    for root in (root for root in roots if root not in cells):
        children: dict[int, list[int]] = {root: []}
        order = [root]
        for bus in order:
            for other, link in around[bus]:
                if other not in children:
                    parents[other], children[other] = link, []
                    children[bus].append(other)
                    order.append(other)
        tree = _cells_of_tree(children)
        cells |= {bus: (column, free_row + row) for bus, (column, row) in tree.items()}
        free_row += 1 + max(row for _, row in tree.values())
    return cells, parents


def _cells_of_tree(children: dict[int, list[int]]) -> dict[int, Cell]:
    """Lay out buses that come after their parents. A feeder's longest branch keeps its row."""
    reach: dict[int, int] = {}
    for bus in reversed(children):
        reach[bus] = 1 + max((reach[child] for child in children[bus]), default=0)
    root, cells = next(iter(children)), {}
    free_rows = [0] * reach[root]  # by column
    waiting: list[tuple[int, int, int | None]] = [(root, 0, None)]
    while waiting:
        bus, column, row = waiting.pop()
        if row is None:
            span = slice(column, column + reach[bus])
            row = max(free_rows[span])
            free_rows[span] = [row + 1] * reach[bus]
        cells[bus] = column, row
        ranked = sorted(children[bus], key=lambda child: (reach[child], -child))
        waiting += [(child, column + 1, row if child == ranked[-1] else None) for child in ranked]
    return cells


def _wire(link: Connection, points: Points, parents: dict[int, Connection]) -> DrawnWire:
    (x0, y0), (x1, y1) = sorted(points[end] for end in link.ends)
    if any(parents.get(end) is link for end in link.ends):
        bend = x0 + 0.22 * (x1 - x0)
        path, x, y = f"M{x0:g} {y0:g}H{bend:g}V{y1:g}H{x1:g}", (bend + x1) / 2, y1
    else:  # it closes a loop
        x, y = (x0 + x1) / 2 + 24 * (x0 == x1), (y0 + y1) / 2 + 16 * (x0 != x1)
        path = f"M{x0:g} {y0:g}Q{2 * x - (x0 + x1) / 2:g} {2 * y - (y0 + y1) / 2:g} {x1:g} {y1:g}"
    return DrawnWire(path, x, y, link.row.element.kind, link.is_open, str(link.row))


def _equipment(network: Network, points: Points) -> list[Mark]:
    symbols = {"grid": ("ext_grid",), "load": _LOADS, "unit": _UNITS}
    marks = [
        Mark(symbol, *points[row.buses[0]])
        for symbol, kinds in symbols.items()
        for row in network.rows(*kinds)
        if row.in_service and row.buses[0] in points
    ]
    return list(dict.fromkeys(marks))


def _scenario_marks(
    recording: Recording, points: Points, wires: dict[Element, DrawnWire]
) -> list[Mark]:
    network, scenario = recording.network, recording.scenario
    failed = {
        event.inverter
        for event in recording.events
        if isinstance(event, OpenSwitch | Trip | DcShort)
    }
    attacked = recording.attacked_sensors()
    units: list[Any] = [*scenario.inverters, *scenario.bus_devices]
    at_bus = {unit.name: int(network.find("bus", unit.bus).element.key) for unit in units}
    named = [Mark("inverter", *points[bus], name, name in failed) for name, bus in at_bus.items()]
    for sensor, spot in zip(scenario.sensors, bind(0, scenario, network).spots, strict=True):
        if not (sensor.device and scenario.is_inside(sensor)):
            named.append(Mark("sensor", *points[spot.bus], sensor.name, sensor.name in attacked))
    marks: dict[tuple[str, float, float], Mark] = {}
    for mark in named:  # several on one bus share a symbol
        if same := marks.get(mark[:3]):
            mark = mark._replace(
                text=f"{same.text}, {mark.text}", is_alert=same.is_alert or mark.is_alert
            )
        marks[mark[:3]] = mark
    for event in recording.events:
        if isinstance(event, ShortCircuit | Breaker) and (element := resolve(network, event)):
            if element in wires:
                x, y = wires[element].x, wires[element].y
            elif element.kind == "inverter":
                x, y = points[at_bus[str(element.key)]]
            else:
                bus = int(element.key) if element.kind == "bus" else network[element].buses[0]
                if bus not in points:  # it is out of service
                    continue
                x, y = points[bus]
            kind = "fault" if isinstance(event, ShortCircuit) else "breaker"
            marks[kind, x, y] = Mark(kind, x, y, is_alert=True)
    return list(marks.values())
