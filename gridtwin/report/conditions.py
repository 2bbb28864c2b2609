"""What each event and attack acts on, and for how long it is in force."""

import math
from collections.abc import Hashable
from dataclasses import dataclass

from ..analysis.names import Names
from ..analysis.summary import described_action
from ..twin.components.base.actions import Action, Attack, Event
from ..twin.components.grid_source import GridEvent
from ..twin.components.inverter.dc_sides import DcShort
from ..twin.components.inverter.events import ResetTrip, Trip
from ..twin.components.inverter.grid_code_events import GridCodeTrip, Return
from ..twin.components.loads.component import LoadStep
from ..twin.components.microgrid_controller.component import Request
from ..twin.components.relay.fuse import ReplaceFuse
from ..twin.components.switchgear import Breaker
from ..twin.network.network import Network
from ..twin.network.references import resolve
from ..twin.network.rows import Element
from ..twin.simulation.recording.recording import Recording
from .diagram import item_id, switches_of
from .panels import span
from .tracks import Json

# These change how the plant is run. Any other event counts as a fault.
_CHANGES = ("setpoint", "load_step", "island", "grid_strength", "phase_jump", "frequency_ramp")
_ADDING_UP = ("short_circuit", "phase_jump")  # a second one does not take the place of the first
_ENDINGS = ("reset_trip", "return_to_service", "reconnect", "replace_fuse")
_PARTS = ("phases", "switches")


@dataclass
class Condition:
    """An event or an attack, with the diagram's items that it acts on."""

    kind: str  # event or attack
    number: int  # among those of its kind
    action: Action
    style: str  # fault, open, closed, change or attack
    items: list[str]
    text: str
    until_s: float | None  # its own end, or when a later event undid it

    def holds_at(self, time_s: float) -> bool:
        return self.action.at_s <= time_s < (math.inf if self.until_s is None else self.until_s)

    def as_data(self) -> Json:
        label = self.action.type.replace("_", " ") + " attack" * (self.kind == "attack")
        label += f" {self.action.state}" if isinstance(self.action, Breaker) else ""
        shown = span(self.action.at_s, self.until_s, self.style, label, self.text)
        return shown | {"items": self.items}


def conditions_of(recording: Recording) -> list[Condition]:
    """Return them in order of time. One that only undoes another lasts no time."""
    network, names, conditions = recording.network, Names(recording.network), []
    for kind, actions in (("event", recording.events), ("attack", recording.attacks)):
        for number, action in enumerate(actions):
            items = [item_id(x) for x in _targets(recording, action)]
            text = described_action(action, names)["text"]
            conditions.append(
                Condition(kind, number, action, _style(action), items, text, action.end_s)
            )
    conditions.sort(key=lambda condition: condition.action.at_s)
    standing: dict[Hashable, Condition] = {}
    for condition in (x for x in conditions if x.kind == "event" and x.until_s is None):
        event = condition.action
        if earlier := standing.pop(state := _state_of(condition), None):
            earlier.until_s = event.at_s
        if isinstance(event, ReplaceFuse):  # whose links may have melted one by one
            for key in [key for key, x in standing.items() if x.items == condition.items]:
                standing.pop(key).until_s = event.at_s
        if event.type in _ENDINGS or (isinstance(event, Breaker) and _is_as_built(network, event)):
            condition.until_s = event.at_s
        elif event.type not in _ADDING_UP:
            standing[state] = condition
    return conditions


def _style(action: Action) -> str:
    if isinstance(action, Breaker):
        return action.state
    if isinstance(action, Attack):
        return "attack"
    return "change" if action.type in (*_CHANGES, *_ENDINGS) else "fault"


def _targets(recording: Recording, action: Action) -> list[Element]:
    scenario, network = recording.scenario, recording.network
    if isinstance(action, DcShort):
        return [Element("dc", action.inverter)]
    if isinstance(action, Event) and (element := resolve(network, action)):
        return [element]
    if isinstance(action, GridEvent | LoadStep):
        rows = network.rows("load" if isinstance(action, LoadStep) else "ext_grid")
        return [row.element for row in rows if row.in_service]
    if isinstance(action, Request) and scenario.controller:
        sensor = scenario.sensors[scenario.sensor_row(scenario.controller.sensor)]
        return list(filter(None, [resolve(network, sensor)]))
    sensors = recording.sensors_changed_by(action) if isinstance(action, Attack) else ()
    named = ((kind, getattr(action, kind, None)) for kind in ("inverter", "device", "fuse"))
    return [
        *(Element("sensor", name) for name in sorted(sensors)),
        *(Element(kind, name) for kind, name in named if name),
    ]


def _state_of(condition: Condition) -> Hashable:
    """Return what a lasting event decides, so that a later one with the same replaces it."""
    event, items = condition.action, tuple(condition.items)
    for kinds in (GridCodeTrip | Return, Trip | ResetTrip, Request):
        if isinstance(event, kinds):
            return kinds, items
    parts = [repr(getattr(event, key, None)) for key in _PARTS]
    return event.type, items, *parts, *sorted(getattr(event, "changes", ()))


def _is_as_built(network: Network, event: Breaker) -> bool:
    """Say whether a breaker event puts its element back as it was at the start."""
    element, is_closed = resolve(network, event), True
    if element and element.kind in network.tables:
        rows = [network[element], *switches_of(network, element)]
        is_closed = all(row.in_service and row.get("closed", True) for row in rows)
    return is_closed == (event.state == "closed")
