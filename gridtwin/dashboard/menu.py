"""The faults and attacks that the page offers for a scenario."""

from collections.abc import Iterable
from typing import Any

from ..twin.components.inverter.events import SWITCHES
from ..twin.simulation.recording.recording import Recording

FormField = dict[str, Any]  # a number to type, or a choice of keys to add to the action

_PHASES = ("ag", "bg", "cg", "ab", "bc", "ca", "abg", "bcg", "cag", "abc")
_CHANNELS = {
    "all": {},
    "currents": {"channels": ["ia_a", "ib_a", "ic_a"]},
    "voltages": {"channels": ["va_v", "vb_v", "vc_v"]},
} | {name: {"channels": [name]} for name in ("v_v", "p_w", "q_var", "f_hz")}


def menu(start: Recording, has_plant: bool) -> list[dict[str, Any]]:
    """Return each entry's group, label, type and fields. One with nothing to act on is left out."""
    groups = {"Faults and events": _events(start) if has_plant else [], "Attacks": _attacks(start)}
    return [
        {"group": group, "label": label, "type": kind, "fields": fields}
        for group, entries in groups.items()
        for label, kind, *fields in entries
        if all(field.get("options", True) for field in fields)
    ]


def _number(label: str, key: str, value: float) -> FormField:
    return {"label": label, "key": key, "value": value}


def _named(key: str, names: Iterable[str]) -> FormField:
    return {"label": key, "options": [(name, {key: name}) for name in names]}


def _lasting(seconds: float) -> FormField:
    return _number("for (s); blank stays", "for_s", seconds)


def _events(start: Recording) -> list[tuple[Any, ...]]:
    def element(label: str, *kinds: str) -> FormField:
        rows = (row for row in start.network.rows(*kinds) if row.in_service)
        return {
            "label": label,
            "options": [
                (str(row.get("name") or row) + f" ({kind})" * (len(kinds) > 1), {kind: key})
                for row in rows
                for kind, key in [row.element]
            ],
        }

    scenario = start.scenario
    units = [unit.name for unit in scenario.inverters]
    with_dc = [unit.name for unit in scenario.inverters if unit.dc]
    grid, opened = element("grid", "ext_grid"), element("of", "switch", "line", "trafo", "ext_grid")
    ohms = "resistance (Ω)"
    entries: list[tuple[Any, ...]] = [
        ("Open switch", "open_switch", _named("inverter", units), _named("switches", SWITCHES)),
        (
            "Short circuit",
            "short_circuit",
            element("at", "line", "bus"),
            _named("phases", _PHASES),
            _number(ohms, "r_ohm", 0.2),
        ),
        ("DC short", "dc_short", _named("inverter", with_dc), _number(ohms, "r_ohm", 5)),
        ("Device lost", "disconnect", _named("device", (x.name for x in scenario.dc_devices))),
        ("Grid sag", "grid_sag", grid, _number("remaining (pu)", "v_pu", 0.7)),
        ("Load step", "load_step", element("load", "load"), _number("factor", "scale", 1.5)),
        ("Open breaker", "breaker", opened),
        *[("Planned island", "island")] * bool(scenario.controller),
    ]
    return [(*entry, _lasting(5 if entry[1] == "island" else 2)) for entry in entries]


def _attacks(start: Recording) -> list[tuple[Any, ...]]:
    link = _named("sensor", start.sensors), {"label": "channels", "options": [*_CHANNELS.items()]}
    entries: list[tuple[Any, ...]] = [
        ("Bias", "bias", _number("size (pu)", "value_pu", 0.1)),
        ("Noise", "noise", _number("deviation (pu)", "std_pu", 0.05)),
        ("Scaling", "scaling", _number("factor", "factor", 0.8)),
        ("Ramp", "ramp", _number("pu a second", "pu_per_s", 0.02)),
        ("Replay", "replay", _number("last (s)", "delay_s", 0.2)),
        ("Frozen value", "replacement"),
        ("Denial of service", "denial", _number("share lost", "loss_pu", 0.8)),
    ]
    return [(label, kind, *link, *sizes, _lasting(5)) for label, kind, *sizes in entries]
