"""The engine's circuit elements as plain data, both as solved and with everything switched on."""

import json
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...core.arrays import Array
from ...core.errors import InputError

SERIES = ("line", "transformer", "capacitor", "reactor", "fault")
CONVERTING = ("load", "generator", "pvsystem", "storage")
_DESCRIBED = ("vsource", "line", "transformer", "regcontrol", *CONVERTING)


@dataclass
class Item:
    """One element. Arrays are by conductor, terminal after terminal."""

    kind: str
    name: str
    properties: dict[str, Any]  # by their names in lower case
    is_on: bool = False
    open_conductors: list[list[int]] = field(default_factory=list)  # by terminal
    v: Array | None = None  # as solved, like the next
    power_va: complex = 0j
    buses: list[str] = field(default_factory=list)
    nodes: list[list[int]] = field(default_factory=list)  # by terminal
    y: Array = field(default_factory=lambda: np.zeros((0, 0)))

    def __str__(self) -> str:
        return f"{self.kind}.{self.name}"

    def __getitem__(self, key: str) -> Any:
        return self.properties[key]

    def refusal(self, cause: str) -> InputError:
        return InputError(f"{self} cannot be modelled: {cause}")


def _complex(pairs: Any) -> Array:
    return np.asarray(pairs, float).view(complex)


def items_of(engine: Any, kind: str) -> list[Item]:
    from opendssdirect.enums import DSSJSONFlags

    engine.Basic.SetActiveClass(kind)
    if not engine.ActiveClass.Count():
        return []
    if kind in _DESCRIBED:
        rows = json.loads(engine.ActiveClass.ToJSON(DSSJSONFlags.Full))
        described = [{key.lower(): value for key, value in row.items()} for row in rows]
    else:  # the whole description of a capacitor or reactor has matrices that were never set
        described = [_outline(engine, kind, name) for name in engine.ActiveClass.AllNames()]
    return [Item(kind, own["name"].lower(), own, own["enabled"]) for own in described]


def _outline(engine: Any, kind: str, name: str) -> dict[str, Any]:
    engine.Circuit.SetActiveElement(f"{kind}.{name}")
    element = engine.CktElement
    own = {"name": name, "enabled": element.Enabled(), "phases": element.NumPhases()}
    if kind in ("capacitor", "reactor"):
        own["conn"] = engine.Properties.Value("conn")
    if kind == "capacitor":
        engine.Capacitors.Name(name)
        own["states"] = list(engine.Capacitors.States())
    return own


def read_solution(engine: Any, item: Item) -> None:
    if not item.is_on:
        return
    engine.Circuit.SetActiveElement(str(item))
    element = engine.CktElement
    if item.kind in CONVERTING:
        item.v = _complex(element.Voltages())
        item.power_va = complex(1e3 * _complex(element.Powers()).sum())
    for terminal in range(1, element.NumTerminals() + 1):
        conductors = range(1, element.NumConductors() + 1) if element.IsOpen(terminal, 0) else ()
        item.open_conductors.append([k for k in conductors if element.IsOpen(terminal, k)])
    phases = set(range(1, element.NumPhases() + 1))
    if any(phases <= set(own) for own in item.open_conductors):
        item.is_on = False
    elif any(item.open_conductors):
        raise item.refusal("only some of its conductors are open; open them with a breaker event")
    if item.kind == "capacitor" and not any(item["states"]):
        item.is_on = False


def switch_on(engine: Any, item: Item) -> None:
    """Bring an element into the circuit, so that the engine works out its admittances."""
    engine.Circuit.SetActiveElement(str(item))
    engine.CktElement.Enabled(True)
    for terminal, conductors in enumerate(item.open_conductors, 1):
        for conductor in conductors:
            engine.CktElement.Close(terminal, conductor)
    if item.kind == "capacitor" and not any(item["states"]):
        engine.Command(f'edit "{item}" states=[{" 1" * len(item["states"])}]')


def read_wiring(engine: Any, item: Item) -> None:
    engine.Circuit.SetActiveElement(str(item))
    element = engine.CktElement
    item.buses = [name.partition(".")[0].lower() for name in element.BusNames()]
    item.nodes = np.reshape(element.NodeOrder(), (len(item.buses), -1)).tolist()
    if item.kind not in CONVERTING:
        y = _complex(element.YPrim())
        item.y = y.reshape(-1, len(item.buses) * len(item.nodes[0])).T
