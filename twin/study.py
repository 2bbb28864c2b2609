"""A scenario with its network, checked once, from which any seed can be drawn."""

import copy
import operator
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from .errors import InputError, Place, ScenarioError
from .grid.boundary import Outside
from .grid.consumers import SCALED_TOGETHER, check_demand
from .grid.network import Element, Network, Row
from .grid.reading import read_network
from .grid.wiring import Needs
from .playback import Playbacks, refuse_if_played
from .scenario.distributions import draw, extremes, is_random, mark_distributions
from .scenario.document import ScenarioSource, load_document
from .scenario.equipment import Grid, Sensor
from .scenario.events import (
    AnyEvent,
    Breaker,
    Demand,
    GridEvent,
    LoadChange,
    OpenElement,
    ShortCircuit,
    Trip,
)
from .scenario.fields import AtConsumer, Section
from .scenario.inputs import Inputs, read_inputs
from .scenario.profiles import Curve, Sheet, read_curve
from .scenario.schema import Scenario
from .scenario.supervision import Generator, Profile, Relay
from .scenario.validation import validate

_NEAREST_TO_AN_END_PU = 1e-4
_MOST_KEPT_CURVES = 1000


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
    curves: tuple[Curve, ...] = ()  # of its profiles, then of its recorded grids
    outside: Outside | None = None  # with a boundary, `network` is only the inside
    inputs: Inputs | None = None

    def __deepcopy__(self, memo: Any) -> "Draw":
        return self  # it never changes, and lanes know their network by its identity


class Study:
    def __init__(self, source: ScenarioSource, overrides: Mapping[str, Any] | None = None) -> None:
        self.document = load_document(source, overrides)
        self.overrides = dict(overrides or {})
        self._networks: dict[object, Network] = {}
        self._outsides: dict[object, Outside] = {}
        self._sheets: dict[object, Sheet] = {}
        self._curves: dict[object, Curve] = {}
        self._read_inputs: dict[object, Inputs] = {}
        self._playbacks = Playbacks(self.document)
        with self.document.locating():
            self._tree = mark_distributions(
                {k: x for k, x in self.document.tree.items() if k not in ("matrix", "seeds")}
            )
            # A mistake in a range should show whatever the seed.
            draws = [self._bind(tree, 0) for tree in extremes(self._tree)]
            self._fixed = None if draws else self._bind(self._tree, 0)
        self._quick_tree = _with_sections(self._tree, draws[0].scenario) if draws else None

    def draw(self, seed: int) -> Draw:
        seed = whole_number("seed", seed, least=0)
        if self._fixed:
            return self._fixed._replace(seed=seed)
        with self.document.locating(f" (seed {seed})"):
            return self._bind(draw(self._quick_tree, seed), seed)

    def __deepcopy__(self, memo: Any) -> "Study":
        return self

    @property
    def has_agents(self) -> bool:
        return any((self.document.tree.get("agents") or {}).values())

    def without_agents(self) -> "Study":
        """Return the plant alone, for the layers above to seat its `agents`."""
        if not self.has_agents:
            return self
        study = copy.copy(self)
        study.document = replace(self.document, tree=self.document.tree | {"agents": None})
        study._tree = self._tree | {"agents": None}
        study._quick_tree = self._quick_tree and self._quick_tree | {"agents": None}
        study._fixed = self._fixed and study._bind(study._tree, 0)
        return study

    @property
    def random_events(self) -> Any:
        """The events with their distributions still to be drawn."""
        return self._tree.get("events")

    @property
    def is_random(self) -> bool:
        return self._fixed is None

    def whole_network(self, seed: int) -> Network:
        """Return a seed's network as it was read."""
        return self._network(draw(self._tree["network"], seed))

    def _network(self, spec: Any) -> Network:
        key = repr(spec) if type(spec) in (str, dict) else id(spec)
        if key not in self._networks:
            self._networks[key] = read_network(spec, self.document.origin_of(("network",)).folder)
        return self._networks[key]

    def _bind(self, tree: Any, seed: int) -> Draw:
        scenario = validate(Scenario, tree)
        spec, outside = scenario.network, None
        network = self._network(spec)
        if scenario.start_open:
            if (key := (network, tuple(scenario.start_open))) not in self._networks:
                self._networks[key] = _opened(network, scenario.start_open)
            network = self._networks[key]
        if scenario.boundary:
            if (network, scenario.boundary) not in self._outsides:
                self._outsides[network, scenario.boundary] = Outside(network, scenario.boundary)
            outside = self._outsides[network, scenario.boundary]
            network = outside.inside
        # The label stands in for a live network, which its owner may go on to change.
        changes: dict[str, Any] = {} if type(spec) in (str, dict) else {"network": network.label}
        if not scenario.sensors:
            changes["sensors"] = _default_sensors(scenario, network)
        if scenario.observers:
            changes["observers"] = [
                x.beside(self.document.origin_of(("observers", k, "model")).folder)
                for k, x in enumerate(scenario.observers)
            ]
        if changes:
            scenario = scenario.model_copy(update=changes)
        scenario.check()
        curves = tuple(
            self._curve(k, x, scenario.duration_s) for k, x in enumerate(scenario.profiles)
        )
        network, played = self._playbacks.bind(scenario, network)
        return bind(seed, scenario, network)._replace(
            curves=curves + played, outside=outside, inputs=self._inputs(scenario)
        )

    def _inputs(self, scenario: Scenario) -> Inputs | None:
        if scenario.episode is None:
            return None
        path = self.document.origin_of(("episode", "file")).folder / scenario.episode.file
        if path not in self._read_inputs:
            self._read_inputs[path] = read_inputs(path, scenario)
        return self._read_inputs[path]

    def _curve(self, row: int, profile: Profile, duration_s: float) -> Curve:
        path = self.document.origin_of(("profiles", row, "file")).folder / profile.file
        if (row, path) not in self._sheets:
            self._sheets[row, path] = Sheet(path, ("profiles", row))
        if (key := (row, profile, duration_s)) not in self._curves:
            if len(self._curves) > _MOST_KEPT_CURVES:
                self._curves = {}
            self._curves[key] = curve = read_curve(self._sheets[row, path], profile, duration_s)
            return curve
        return self._curves[key]


def _with_sections(tree: Any, checked: Any) -> Any:
    """Put checked sections in place of those with nothing random, so that no draw checks them."""
    if isinstance(checked, Section) and type(tree) is dict:
        if not is_random(tree):
            return checked
        return {key: _with_sections(x, getattr(checked, key, None)) for key, x in tree.items()}
    if type(tree) is list and type(checked) is list and len(tree) == len(checked):
        return list(map(_with_sections, tree, checked))
    return tree


def _opened(network: Network, items: Sequence[OpenElement]) -> Network:
    found = (resolve(network, item, ("start_open", k)) for k, item in enumerate(items))
    return network.switched(dict.fromkeys(filter(None, found), False))


def study_of(scenario: ScenarioSource | Study, overrides: Mapping[str, Any] | None) -> Study:
    return scenario if isinstance(scenario, Study) else Study(scenario, overrides)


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
    operated = _supervised(scenario, network, spots)
    constant: set[Element] = set()
    profiled: set[Element] = set()
    changed: set[Element] = set()
    cuts: dict[Element, set[float]] = defaultdict(set)
    items: list[tuple[Place, object]] = []
    for key in ("profiles", "loads", "grids", "generators", "events"):
        items += [((key, k), item) for k, item in enumerate(getattr(scenario, key))]
    for place, item in items + [((), event) for event in applied]:
        element = resolve(network, item, place)
        if isinstance(item, LoadChange) and item.constant_power:
            constant |= (
                {element} if element else {r.element for r in network.rows(*SCALED_TOGETHER)}
            )
        if element and isinstance(item, Breaker | Trip):
            operated.add(element)
        elif element and isinstance(item, Profile):
            if element in profiled:
                raise ScenarioError(place, f"{network[element]} already follows a profile")
            profiled.add(element)
        elif element and isinstance(item, Demand):
            if element in profiled and item.given("p_w", "q_var"):
                raise ScenarioError(
                    place, f"{network[element]} follows a profile, so it takes only scale"
                )
            changed.add(element)
        elif element and isinstance(item, ShortCircuit) and item.line is not None:
            cuts[element].add(cut_position(item))
    measured = frozenset(spot.element for spot in spots if spot.element)
    needs = Needs(
        frozenset(operated), measured, frozenset(changed | profiled), frozenset(constant | profiled)
    )
    return Draw(
        seed, scenario, network, spots, needs, {line: sorted(cuts[line]) for line in sorted(cuts)}
    )


def relay_element(
    scenario: Scenario, network: Network, spots: Sequence[Spot], relay: Relay, place: Place = ()
) -> Element:
    element = resolve(network, relay, place) or spots[scenario.sensor_row(relay.sensor)].element
    assert element is not None
    return element


def _supervised(scenario: Scenario, network: Network, spots: Sequence[Spot]) -> set[Element]:
    """Return the elements whose breakers protection or the controller may operate."""
    found = [Element("inverter", unit.name) for unit in scenario.inverters if unit.protection]
    for k, relay in enumerate(scenario.relays):
        if relay.inverter:
            scenario.inverter_row(relay.inverter, ("relays", k, "inverter"))
        found.append(relay_element(scenario, network, spots, relay, ("relays", k)))
    if controller := scenario.controller:
        element = spots[scenario.sensor_row(controller.sensor)].element
        if not element or element.kind not in ("switch", "line", "trafo"):
            cause = "should measure the switch, line or trafo that connects the microgrid"
            raise ScenarioError(("controller", "sensor"), cause)
        loads = (
            resolve(network, x, ("controller", "shed", k)) for k, x in enumerate(controller.shed)
        )
        found += [element, *filter(None, loads)]
    return set(found)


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
    if isinstance(item, GridEvent):
        refuse_if_played(network, item, place)
    if isinstance(item, GridEvent | Grid):
        if item.ext_grid is not None:
            return network.find("ext_grid", item.ext_grid, (*place, "ext_grid")).element
        if not any(row.in_service for row in network.rows("ext_grid")):
            raise ScenarioError(place, f"{network.label} has no external grid")
    if isinstance(item, Generator) and item.gen is not None:
        return network.find("gen", item.gen, (*place, "gen")).element
    if isinstance(item, Trip):
        return Element("inverter", item.inverter)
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
        state = "lies outside the boundary" if bus.get("is_outside") else "is out of service"
        raise ScenarioError(place, f"{bus} {state}")
    return bus


def _on_live_buses(network: Network, kind: str, reference: int | str, place: Place) -> Row:
    row = network.find(kind, reference, (*place, kind))
    for bus in row.buses:
        _live_bus(network, bus, (*place, kind))
    return row


def _spot(scenario: Scenario, network: Network, sensor: Sensor, place: Place) -> Spot:
    element, buses = None, []
    if sensor.inverter or sensor.device:
        unit = next(
            unit
            for unit in scenario.inverters
            if unit.name == sensor.inverter
            or (unit.dc and any(d.name == sensor.device for d in unit.dc.devices))
        )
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
    sensors += [Sensor(name=device.name, device=device.name) for device in scenario.dc_devices]
    supplies = network.supplies()
    if supplies and all(sensor.name != "pcc" for sensor in sensors):
        kind, key = supplies[0].element
        sensors.insert(0, Sensor.model_validate({"name": "pcc", kind: key}))
    if not sensors:
        raise ScenarioError(("network",), f"{network.label} is an island with no source")
    return sensors
