"""The faults that a scenario can have, by class name."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice, product
from typing import Any

from ...twin.components.base.actions import Attack, Event
from ...twin.components.inverter.events import OpenSwitch, switches_of
from ...twin.components.scenario import Scenario, validate_action
from ...twin.components.switchgear import ShortCircuit
from ...twin.core.errors import InputError
from ...twin.network.network import Network
from ...twin.scenario.distributions import Random, draw
from .classes import MOST_CLASSES

# Every other event is normal operation.
FAULT_TYPES = (
    "open_switch", "short_circuit", "dc_short", "disconnect", "trip", "grid_sag", "phase_jump",
    "frequency_ramp",
)  # fmt: skip
_NAMING_KEYS = ("type", "inverter", "device", "bus", "line", "switches", "phases")
_PHASE_ORDER = {"ac": "ca", "acg": "cag"}


def catalogue(
    random_events: Any, scenario: Scenario, network: Network, with_switches: bool = True
) -> dict[str, list[dict[str, Any]]]:
    """Return each class's events, with their ranges still to be drawn.

    They are the scenario's own fault events under every choice, and each inverter's open switches.
    """
    units = scenario.inverters if with_switches else []
    events = [
        {"type": "open_switch", "inverter": unit.name, "switches": [switch]}
        for unit in units
        for switch in switches_of(network, unit.name)
    ]
    events += islice(_faults_in(random_events), 10 * MOST_CLASSES)
    found = defaultdict(list)
    for event in events:
        found[class_name(validate_action(draw(event, 0), 0, ""), network)].append(event)
    if len(found) > MOST_CLASSES:
        raise InputError(f"the scenario's faults make more than {MOST_CLASSES} classes")
    return dict(found)


def _options(value: Any) -> Iterator[Any]:
    if isinstance(value, Random) and value.kind == "choice":
        for option in value.arguments:
            yield from _options(option)
    elif isinstance(value, Random) and value.kind == "integer":
        yield from range(value.arguments[0], value.arguments[1] + 1)[: MOST_CLASSES + 1]
    elif isinstance(value, list):
        yield from map(list, product(*map(_options, value)))
    else:
        yield value


def _faults_in(events: Any) -> Iterator[dict[str, Any]]:
    if isinstance(events, dict):
        keys = [key for key in _NAMING_KEYS if key in events]
        lasting = {k: x for k, x in events.items() if k not in ("at_s", "until_s", "for_s")}
        for values in product(*(_options(events[key]) for key in keys)):
            if values[0] in FAULT_TYPES:
                yield lasting | dict(zip(keys, values, strict=True))
    else:
        for item in events.arguments if isinstance(events, Random) else events or ():
            yield from _faults_in(item)


def class_name(event: Event | Attack, network: Network) -> str:
    if isinstance(event, OpenSwitch):
        return " ".join([event.inverter, *sorted(set(event.switches))])
    if isinstance(event, ShortCircuit):
        kind, reference = ("bus", event.bus) if event.line is None else ("line", event.line)
        assert reference is not None
        found, earth = network.find(kind, reference), "g" * ("g" in event.phases)
        phases = "".join(sorted({*event.phases_in(network), *earth}))
        name = found.get("name")
        is_unique = sum(row.get("name") == name for row in network.rows("bus", "line")) == 1
        place = name if name and is_unique else network.mention(found.element)
        # A balanced fault draws no earth current, so abcg is abc to any sensor.
        return f"{place} {_PHASE_ORDER.get(phases, phases[:3])}"
    return f"{getattr(event, 'inverter', getattr(event, 'device', ''))} {event.type}".strip()
