"""What the page offers to do: faults and attacks to inject, and a remedy for what is in force."""

import re
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from ..analysis.names import Names
from ..report.conditions import Condition
from ..report.diagram import item_id
from ..report.tracks import Json
from ..twin.components.inverter.events import Trip, switches_of
from ..twin.components.inverter.grid_code_events import GridCodeTrip
from ..twin.components.relay.fuse import BlownFuse
from ..twin.components.switchgear import Breaker
from ..twin.core.phases import SHORTS
from ..twin.io.readings.names import PHASES
from ..twin.network.rows import Element
from ..twin.simulation.recording.recording import Recording

# A number to type, or a choice among options. Each of those has its text, the keys that it adds to
# the action, and the diagram's item that it stands for. A field with `variants` has a list of
# options for each, and a fourth entry in the option chosen before it says which one applies.
FormField = dict[str, Any]

_SWITCHED = (
    "switch",
    "line",
    "trafo",
    "trafo3w",
    "ext_grid",
    "gen",
    "load",
    "sgen",
    "motor",
    "shunt",
)
_GROUPS: dict[str, tuple[str, ...]] = {"currents": PHASES["i"], "voltages": PHASES["v"]}


def menu(start: Recording, has_plant: bool) -> list[Json]:
    """Return each entry's group, label, keys and fields. One with nothing to act on is left out."""
    groups = {"Faults and events": _events(start) if has_plant else [], "Attacks": _attacks(start)}
    groups["Attacks"] += _forgeries(start) if has_plant else []
    return [
        {"group": group, "label": label, "fields": fields}
        | {"keys": kind if isinstance(kind, dict) else {"type": kind}}
        for group, entries in groups.items()
        for label, kind, *fields in entries
        if all(field.get("options", True) for field in fields)
    ]


def remedy_for(condition: Condition) -> Json | None:
    """Return the label of a button that undoes it, and that button's order."""
    action = condition.action
    if action.end_s is not None or action.can_be_ended:
        label = {"fault": "Clear", "open": "Close"}.get(condition.style, "End")
        label = "Reset" if isinstance(action, Trip) else label
        return {"label": label, "order": "end", "value": [condition.kind, condition.number]}
    if isinstance(action, Breaker) and action.target:
        label, state = ("Close", "closed") if action.state == "open" else ("Open", "open")
        value = {"type": "breaker", "state": state} | dict([action.target])
        return {"label": label, "order": "inject", "value": value}
    if isinstance(action, Trip):
        kind = "return_to_service" if isinstance(action, GridCodeTrip) else "reset_trip"
        value = {"type": kind, "inverter": action.inverter}
        return {"label": "Reset", "order": "inject", "value": value}
    if isinstance(action, BlownFuse):
        value = {"type": "replace_fuse", "fuse": action.fuse}
        return {"label": "Replace", "order": "inject", "value": value}
    return None


def in_own_words(refusal: str, action: object, entries: Sequence[Json]) -> str:
    """Call a scenario's keys what the form calls them."""
    kind = action.get("type") if isinstance(action, dict) else None
    own = (field for x in entries if x["keys"]["type"] == kind for field in x["fields"])
    labels = {field["key"]: field["label"] for field in own if "key" in field}
    refusal = re.sub(r"^(\w+): (?=is|can|should|needs)", r"\1 ", refusal)
    return re.sub(r"\w+", lambda word: labels.get(word[0], word[0]), refusal)


def _number(label: str, key: str, value: float) -> FormField:
    return {"label": label, "key": key, "value": value}


def _lasting(seconds: float | None) -> FormField:
    return {"label": "duration (s)", "key": "for_s", "value": seconds, "blank": "until ended"}


def _leading(field: FormField, variants: Iterable[str]) -> FormField:
    """Let each option choose a variant of the next field."""
    pairs = zip(field["options"], variants, strict=True)
    return field | {"options": [(*option, variant) for option, variant in pairs]}


def _bridge_fields(start: Recording) -> tuple[FormField, FormField]:
    own = {unit.name: switches_of(start.network, unit.name) for unit in start.scenario.inverters}
    variants = {name: [(x, {"switches": x}, None) for x in xs] for name, xs in own.items()}
    return _leading(_units("inverter", own), own), {"label": "transistor", "variants": variants}


def _fault_fields(start: Recording) -> tuple[FormField, FormField]:
    network = start.network
    rows = [row for row in network.rows("bus", "line") if row.in_service]
    there = [
        network.phases(row.element, row.buses[0] if row.element.kind == "line" else None)
        for row in rows
    ]
    variants = {
        phases: [(x, {"phases": x}, None) for x in SHORTS if set(x) <= {*phases, "g"}]
        for phases in dict.fromkeys(there)
    }
    place = _elements(start, "at", "bus", "line")
    return _leading(place, there), {"label": "phases", "variants": variants}


def _elements(start: Recording, label: str, *kinds: str, or_out: bool = False) -> FormField:
    names = Names(start.network)
    found = (row.element for row in start.network.rows(*kinds) if row.in_service or or_out)
    options = [(names.title(x), {x.kind: names.reference(x)}, item_id(x)) for x in found]
    return {"label": label, "options": options}


def _units(kind: str, names: Iterable[str], item_kind: str = "") -> FormField:
    options = [(name, {kind: name}, item_id(Element(item_kind or kind, name))) for name in names]
    return {"label": kind, "options": options}


def _commanded(start: Recording, key: str) -> FormField:
    scenario = start.scenario
    inverters, devices = (
        _units(kind, (x.name for x in units if key in scenario.set_points_of(x.name)))["options"]
        for kind, units in (("inverter", scenario.inverters), ("device", scenario.devices))
    )
    return {"label": "unit", "options": inverters + devices}


def _events(start: Recording) -> list[tuple[Any, ...]]:
    scenario, elements = start.scenario, partial(_elements, start)
    inverter = _units("inverter", (unit.name for unit in scenario.inverters))
    dc_bus = _units("inverter", (unit.name for unit in scenario.inverters if unit.dc), "dc")
    ohms = "resistance (Ω)"
    timed: list[tuple[Any, ...]] = [
        ("Open switch", "open_switch", *_bridge_fields(start)),
        ("Short circuit", "short_circuit", *_fault_fields(start), _number(ohms, "r_ohm", 0.2)),
        ("DC short", "dc_short", dc_bus, _number(ohms, "r_ohm", 5)),
        ("Device lost", "disconnect", _units("device", (x.name for x in scenario.dc_devices))),
        ("Trip", "trip", inverter),
        ("Grid sag", "grid_sag", elements("grid", "ext_grid"), _number("left (pu)", "v_pu", 0.7)),
        ("Load step", "load_step", elements("load", "load"), _number("factor", "scale", 1.5)),
        ("Set power", "setpoint", _commanded(start, "p_w"), _number("power (W)", "p_w", 0)),
        (
            "Set reactive power",
            "setpoint",
            _commanded(start, "q_var"),
            _number("reactive power (var)", "q_var", 0),
        ),
        ("Open breaker", "breaker", elements("of", *_SWITCHED)),
    ]
    closing = {"type": "breaker", "state": "closed"}, elements("of", *_SWITCHED, or_out=True)
    return [
        *((*entry, _lasting(2)) for entry in timed),
        ("Close breaker", *closing, _lasting(None)),
        *[("Planned island", "island", _lasting(5))] * bool(scenario.controller),
    ]


def _attacks(start: Recording) -> list[tuple[Any, ...]]:
    scenario, variants = start.scenario, {}
    for sensor in scenario.sensors:
        own = scenario.channels_of(sensor)
        groups = {name: group for name, group in _GROUPS.items() if group[0] in own}
        groups |= {channel: (channel,) for channel in own}
        options = [(name, {"channels": list(group)}, None) for name, group in groups.items()]
        variants[sensor.name] = [("all", {}, None), *options]
    sensors = _leading(_units("sensor", start.sensors), start.sensors)
    link = sensors, {"label": "channels", "variants": variants}
    entries: list[tuple[Any, ...]] = [
        ("Bias", "bias", _number("size (pu)", "value_pu", 0.1)),
        ("Noise", "noise", _number("deviation (pu)", "std_pu", 0.05)),
        ("Scaling", "scaling", _number("factor", "factor", 0.8)),
        ("Ramp", "ramp", _number("slope (pu/s)", "pu_per_s", 0.02)),
        ("Replay", "replay", _number("replayed time (s)", "delay_s", 0.2)),
        ("Frozen value", "replacement"),
        ("Denial of service", "denial", _number("share lost", "loss_pu", 0.8)),
    ]
    return [(label, kind, *link, *sizes, _lasting(5)) for label, kind, *sizes in entries]


def _forgeries(start: Recording) -> list[tuple[Any, ...]]:
    units = (unit.name for unit in start.scenario.inverters if "p_w" in unit.set_points())
    power = _number("power (W)", "p_w", 0)
    return [("Forged command", "forged_command", _units("inverter", units), power, _lasting(5))]
