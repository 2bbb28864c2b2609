"""Finding the element or bus that a setting or an event names."""

from ..core.errors import Place, ScenarioError
from ..scenario.changes import Demand, Grid
from ..scenario.fields import AtConsumer
from .consumers import check_demand
from .network import Network
from .rows import Element, Row


def resolve(network: Network, item: object, place: Place = ()) -> Element | None:
    """Return the element that an event or a change names, if it names one in the network."""
    if own := getattr(item, "element_in", None):
        element: Element | None = own(network, place)
        return element
    if isinstance(item, Grid):
        return named_grid(network, item.ext_grid, place)
    if not isinstance(item, AtConsumer) or item.target is None:
        return None
    kind, reference = item.target
    if kind == "inverter":
        return Element(kind, reference)
    row = on_live_buses(network, kind, reference, place)
    if isinstance(item, Demand):
        check_demand(network, row, item, place)
    return row.element


def named_grid(network: Network, name: int | str | None, place: Place) -> Element | None:
    """Return an external grid, or None for every one."""
    if name is not None:
        return network.find("ext_grid", name, (*place, "ext_grid")).element
    if not any(row.in_service for row in network.rows("ext_grid")):
        raise ScenarioError(place, f"{network.label} has no external grid")
    return None


def live_bus(network: Network, reference: int | str, place: Place) -> Row:
    if not (bus := network.find("bus", reference, place)).in_service:
        state = "lies outside the boundary" if bus.get("is_outside") else "is out of service"
        raise ScenarioError(place, f"{bus} {state}")
    return bus


def on_live_buses(network: Network, kind: str, reference: int | str, place: Place) -> Row:
    row = network.find(kind, reference, (*place, kind))
    for bus in row.buses:
        live_bus(network, bus, (*place, kind))
    return row
