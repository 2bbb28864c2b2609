"""A drawn scenario's references, resolved against its network."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..core.errors import Place, ScenarioError
from ..network.boundary import Outside
from ..network.consumers import SCALED_TOGETHER, check_demand
from ..network.network import Element, Network, Row
from ..network.wiring import Needs
from ..playback import refuse_if_played
from ..scenario.equipment import Grid, Sensor
from ..scenario.events import AnyEvent, Breaker, Demand, GridEvent, LoadChange, ShortCircuit, Trip
from ..scenario.fields import AtConsumer
from ..scenario.profiles import Curve
from ..scenario.schema import Scenario
from ..scenario.supervision import Generator, Profile, Relay
from .inputs import Inputs

_NEAREST_TO_AN_END_PU = 1e-4


class Spot(NamedTuple):
    """Where a sensor sits."""

    element: Element | None
    bus: int


class ScenarioInstance(NamedTuple):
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

    def __deepcopy__(self, memo: Any) -> "ScenarioInstance":
        return self  # it never changes, and lanes know their network by its identity


def bind(
    seed: int, scenario: Scenario, network: Network, applied: Sequence[AnyEvent] = ()
) -> ScenarioInstance:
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
    return ScenarioInstance(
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
