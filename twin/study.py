"""A scenario with its network, checked once, from which any seed can be drawn."""

import operator
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .errors import InputError, Place, ScenarioError
from .grid.consumers import check_demand
from .grid.network import Element, Network, Row
from .grid.reading import read_network
from .grid.wiring import Needs
from .scenario.distributions import draw, extremes, mark_distributions
from .scenario.document import ScenarioSource, load_document
from .scenario.equipment import Grid, Sensor
from .scenario.events import AnyEvent, Breaker, Demand, GridEvent, ShortCircuit
from .scenario.fields import AtConsumer
from .scenario.schema import Scenario
from .scenario.validation import validate

_NEAREST_TO_AN_END_PU = 1e-4


class Spot(NamedTuple):
    """Where a sensor sits."""

    element: Element | None
    bus: int


class Draw(NamedTuple):
    """One seed's scenario, with its references resolved against its network."""

    seed: int
    scenario: Scenario
    network: Network
    spots: tuple[Spot, ...]
    needs: Needs
    cuts: dict[Element, list[float]]  # where faults divide each line, in order


class Study:
    def __init__(self, source: ScenarioSource, overrides: Mapping[str, Any] | None = None) -> None:
        self.document = load_document(source, overrides)
        self._networks: dict[object, Network] = {}
        self._fixed: Draw | None = None
        with self.document.locating():
            self._tree = mark_distributions(self.document.tree)
            # A mistake in a range should show whatever the seed.
            if not [self._bind(tree, 0) for tree in extremes(self._tree)]:
                self._fixed = self._bind(self._tree, 0)

    def draw(self, seed: int) -> Draw:
        seed = whole_number("seed", seed, least=0)
        if self._fixed:
            return self._fixed._replace(seed=seed)
        with self.document.locating(f" (seed {seed})"):
            return self._bind(draw(self._tree, seed), seed)

    @property
    def is_random(self) -> bool:
        return self._fixed is None

    def _bind(self, tree: Any, seed: int) -> Draw:
        scenario = validate(Scenario, tree)
        spec = scenario.network
        key = repr(spec) if type(spec) in (str, dict) else id(spec)
        if key not in self._networks:
            self._networks[key] = read_network(spec, self.document.origin_of(("network",)).folder)
        network = self._networks[key]
        # The label stands in for a live network, which its owner may go on to change.
        changes: dict[str, Any] = {} if type(spec) in (str, dict) else {"network": network.label}
        if not scenario.sensors:
            changes["sensors"] = _default_sensors(scenario, network)
        if changes:
            scenario = scenario.model_copy(update=changes)
        scenario.check()
        return bind(seed, scenario, network)


def whole_number(name: str, value: Any, least: int) -> int:
    if not hasattr(value, "__index__") or value < least:
        raise InputError(f"{name} is {value!r}, but should be a whole number from {least}")
    return operator.index(value)


def bind(seed: int, scenario: Scenario, network: Network, applied: Sequence[AnyEvent] = ()) -> Draw:
    """Resolve every reference. `applied` holds events that were added during the run."""
    for k, unit in enumerate(scenario.inverters):
        _live_bus(network, unit.bus, ("inverters", k, "bus"))
    spots = tuple(
        _spot(scenario, network, s, ("sensors", k)) for k, s in enumerate(scenario.sensors)
    )
    operated: set[Element] = set()
    changed: set[Element] = set()
    cuts: dict[Element, set[float]] = defaultdict(set)
    items: list[tuple[Place, object]] = [((), event) for event in applied]
    for key in ("loads", "grids", "events"):
        items += [((key, k), item) for k, item in enumerate(getattr(scenario, key))]
    for place, item in items:
        element = resolve(network, item, place)
        if element and isinstance(item, Breaker):
            operated.add(element)
        elif element and isinstance(item, Demand):
            changed.add(element)
        elif element and isinstance(item, ShortCircuit) and item.line is not None:
            cuts[element].add(cut_position(item))
    measured = frozenset(spot.element for spot in spots if spot.element)
    needs = Needs(frozenset(operated), measured, frozenset(changed))
    return Draw(
        seed, scenario, network, spots, needs, {line: sorted(cuts[line]) for line in sorted(cuts)}
    )


def resolve(network: Network, item: object, place: Place = ()) -> Element | None:
    """Return the element that an event or a change names, if it names one in the network."""
    if isinstance(item, ShortCircuit):
        if item.bus is not None:
            return _live_bus(network, item.bus, (*place, "bus")).element
        assert item.line is not None
        line = _on_live_buses(network, "line", item.line, place)
        if not line.in_service:
            raise ScenarioError((*place, "line"), f"{line} is out of service")
        return line.element
    if isinstance(item, GridEvent | Grid):
        if item.ext_grid is not None:
            return network.find("ext_grid", item.ext_grid, (*place, "ext_grid")).element
        kinds = ("ext_grid",) if isinstance(item, Grid) else ("ext_grid", "gen")
        if not any(r.element.kind == "ext_grid" or r.get("slack") for r in network.rows(*kinds)):
            raise ScenarioError(place, f"{network.label} has no external grid")
    if not isinstance(item, AtConsumer) or item.target is None:
        return None
    kind, reference = item.target
    if kind == "inverter":
        return Element(kind, reference)
    row = _on_live_buses(network, kind, reference, place)
    if isinstance(item, Demand):
        check_demand(network, row, item, place)
    return row.element


def cut_position(fault: ShortCircuit) -> float:
    """A fault at a line's very end is still on the line's side of its breaker and sensor."""
    return min(max(fault.position_pu, _NEAREST_TO_AN_END_PU), 1 - _NEAREST_TO_AN_END_PU)


def _live_bus(network: Network, reference: int | str, place: Place) -> Row:
    if not (bus := network.find("bus", reference, place)).in_service:
        raise ScenarioError(place, f"{bus} is out of service")
    return bus


def _on_live_buses(network: Network, kind: str, reference: int | str, place: Place) -> Row:
    row = network.find(kind, reference, (*place, kind))
    for bus in row.buses:
        _live_bus(network, bus, (*place, kind))
    return row


def _spot(scenario: Scenario, network: Network, sensor: Sensor, place: Place) -> Spot:
    element, buses = None, []
    if sensor.inverter is not None:
        unit = scenario.inverters[scenario.inverter_row(sensor.inverter, (*place, "inverter"))]
        element, buses = Element("inverter", unit.name), [network.find("bus", unit.bus).element.key]
    elif target := sensor.target:
        row = network.find(*target, (*place, target[0]))
        element, buses = row.element, list(row.buses)
    bus = _live_bus(network, buses[0] if sensor.bus is None else sensor.bus, (*place, "bus"))
    if element and bus.element.key not in buses:
        ends = " and ".join(f"bus {key}" for key in buses)
        cause = f"{element.kind} {element.key} does not touch {bus}; it is at {ends}"
        raise ScenarioError((*place, "bus"), cause)
    return Spot(element, int(bus.element.key))


def _default_sensors(scenario: Scenario, network: Network) -> list[Sensor]:
    sensors = [Sensor(name=unit.name, inverter=unit.name) for unit in scenario.inverters]
    supplies = network.supplies()
    if supplies and all(sensor.name != "pcc" for sensor in sensors):
        kind, key = supplies[0].element
        sensors.insert(0, Sensor.model_validate({"name": "pcc", kind: key}))
    if not sensors:
        raise ScenarioError(("network",), f"{network.label} is an island with no source")
    return sensors
