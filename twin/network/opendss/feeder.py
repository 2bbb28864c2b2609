"""An OpenDSS script as a `Network`, in the state that its controls settle in."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Any

from ...core.errors import InputError, listed
from ...core.extras import require_extra
from ...io.dss_script import Script, Statement
from ..network import Network
from ..rows import FIRST_UNNUMBERED
from .converting import converter_columns
from .elements import CONVERTING, SERIES, Item, items_of, read_solution, read_wiring, switch_on
from .engine import Interpreter, gist
from .passive import (
    Columns,
    Keys,
    coil_v,
    grid_columns,
    line_columns,
    series_columns,
    shunt_columns,
    transformer_columns,
)

_REFUSED = (
    "isource", "vccs", "upfc", "indmach012", "gicsource", "gicline", "gictransformer", "autotrans",
    "vsconverter",
)  # fmt: skip
_HELD = (
    "capcontrol", "invcontrol", "expcontrol", "storagecontroller", "gendispatcher", "espvlcontrol",
    "swtcontrol", "relay", "recloser", "fuse",
)  # fmt: skip
_UNFOLLOWED = ("bus", "reversible", "vlimit", "inversetime", "ldc_z", "cogen")  # of a regcontrol
_TABLES = {"load": "load", "generator": "sgen", "pvsystem": "sgen", "storage": "storage"}
_NUMBER = re.compile(r"0|[1-9][0-9]{0,14}")


def read_feeder(folder: Path, name: str | Path) -> Network:
    require_extra("opendss", "An OpenDSS feeder")
    script = Script(folder, name)
    statements = tuple(script.statements())
    changed = tuple(path.stat().st_mtime_ns for path in script.files)
    return _from_statements(statements, changed, folder / name)


@lru_cache(maxsize=4)  # so that scenarios on one feeder share a network, and with it lanes
def _from_statements(statements: tuple[Statement, ...], changed: object, path: Path) -> Network:
    from opendssdirect import DSSException

    interpreter = Interpreter()
    for statement in statements:
        interpreter.run(statement)
    try:
        network = _network(interpreter.engine, path.name)
    except (DSSException, InputError) as error:
        raise InputError(f"{path}: {gist(error)}") from None
    if interpreter.skipped:
        network.notes.append(f"Did not run the script's {', '.join(interpreter.skipped)}.")
    return network


def _network(engine: Any, label: str) -> Network:
    if not engine.Basic.NumCircuits():
        raise InputError("defines no circuit; name the feeder's master file")
    for kind in _REFUSED:
        for item in (x for x in items_of(engine, kind) if x.is_on):
            raise item.refusal("disable it or remove it")
    engine.Command("set tolerance=1e-9 maxiterations=500 maxcontroliter=100")
    engine.Command("solve")
    if not engine.Solution.Converged():
        raise InputError("OpenDSS finds no solution of its power flow")
    if (f_hz := engine.Solution.Frequency()) not in (50, 60):
        raise InputError(f"its frequency is {f_hz:g} Hz, but must be 50 or 60")
    network = Network(label, f_hz)
    for kind in _HELD:
        _note(network, items_of(engine, kind), "The run starts from, but does not go on with,")
    items = [x for kind in ("vsource", *SERIES, *CONVERTING) for x in items_of(engine, kind)]
    items = [x for x in items if x.is_on or x.kind not in ("vsource", "fault")]
    for item in items:
        read_solution(engine, item)
    bus_v, places = _read_buses(engine)
    controls = _regulators(engine, network)
    if off := [item for item in items if not item.is_on]:
        for item in off:
            switch_on(engine, item)
        engine.Command("reprocessbuses")
        engine.Solution.BuildYMatrix(2, True)
    for item in items:
        read_wiring(engine, item)
    _spread_voltages(bus_v, items)
    keys = _indices(bus_v)
    buses = [{"name": x, "vn_kv": volts / 1e3, "geo": places.get(x)} for x, volts in bus_v.items()]
    tables: dict[str, list[Columns]] = defaultdict(list, bus=buses)
    for item in items:
        volts = bus_v[item.buses[0]]
        kind, columns = _row(item, keys, volts, network.f_hz, controls, engine.Solution.LoadMult())
        tables[kind].append(
            {"name": item.name, "in_service": item.is_on, "class": item.kind} | columns
        )
    for kind, rows in tables.items():
        _add_table(network, kind, rows)
    return network


def _row(
    item: Item,
    keys: Keys,
    bus_v: float,
    f_hz: float,
    controls: Mapping[str, Item],
    multiplier: float,
) -> tuple[str, Columns]:
    if item.kind in CONVERTING:
        return _TABLES[item.kind], converter_columns(item, keys, multiplier)
    if item.kind == "vsource":
        return "ext_grid", grid_columns(item, keys, bus_v, f_hz)
    if item.kind == "line":
        return "line", line_columns(item, keys, f_hz)
    if item.kind == "transformer":
        columns = transformer_columns(item, keys, controls.get(item.name))
        return "trafo3w" if "mv_bus" in columns else "trafo", columns
    if shunt := shunt_columns(item, keys, bus_v):
        return "shunt", shunt
    if len(item.buses) < 2:
        raise item.refusal("it is a delta of unequal limbs, or on a neutral")
    return "impedance", series_columns(item, keys)


def _note(network: Network, items: list[Item], start: str) -> None:
    if names := [str(item) for item in items if item.is_on]:
        network.notes.append(f"{start} {listed(names)}.")


def _regulators(engine: Any, network: Network) -> dict[str, Item]:
    """Return the control of each transformer whose taps go on moving."""
    is_off = engine.Solution.ControlMode() < 0
    controls = [] if is_off else items_of(engine, "regcontrol")
    found: dict[str, Item] = {}
    held = []
    for control in (x for x in controls if x.is_on and x["maxtapchange"]):
        name = control["transformer"].lower()
        if name in found or any(map(control.properties.get, _UNFOLLOWED)):
            held.append(control)
        else:
            found[name] = control
    _note(network, held, "The taps stay where they start, for the special settings of")
    return found


def _read_buses(engine: Any) -> tuple[dict[str, float], dict[str, str]]:
    """Return each bus's nominal line voltage, which is zero if it has none, and its GeoJSON."""
    bus_v, places = {}, {}
    for k, name in enumerate(engine.Circuit.AllBusNames()):
        engine.Circuit.SetActiveBusi(k)
        bus_v[name] = float(f"{1e3 * math.sqrt(3) * engine.Bus.kVBase():.12g}")
        if engine.Bus.Coorddefined():
            point = {"coordinates": [engine.Bus.X(), engine.Bus.Y()], "type": "Point"}
            places[name] = json.dumps(point)
    return bus_v, places


def _spread_voltages(bus_v: dict[str, float], items: list[Item]) -> None:
    """Give a bus with no base voltage that of the source or winding which feeds it."""
    rated: dict[str, float] = {}
    neighbours: dict[str, list[str]] = defaultdict(list)
    for item in items:
        for k, bus in enumerate(item.buses):
            bus_v.setdefault(bus, 0.0)
            if item.kind == "vsource":
                rated.setdefault(bus, 1e3 * item["basekv"])
            elif item.kind == "transformer":
                is_star = item["conns"][k] == "wye" if item["phases"] > 1 else 0 in item.nodes[k]
                rated.setdefault(bus, coil_v(item, k) * math.sqrt(3 if is_star else 1))
            elif all(map(any, item.nodes)):
                neighbours[bus] += item.buses
    for first, volts in [*((x, v) for x, v in bus_v.items() if v), *rated.items()]:
        waiting, bus_v[first] = [first], bus_v[first] or volts
        while waiting:
            bus = waiting.pop()
            unknown = [other for other in neighbours[bus] if not bus_v[other]]
            bus_v |= dict.fromkeys(unknown, bus_v[bus])
            waiting += unknown
    bus_v |= {bus: min(rated.values()) for bus, volts in bus_v.items() if not volts}


def _indices(names: Iterable[str]) -> dict[str, int]:
    """A name that is a number is its own index, so that both ways of naming it agree."""
    unnumbered = count(FIRST_UNNUMBERED)
    return {name: int(name) if _NUMBER.fullmatch(name) else next(unnumbered) for name in names}


def _add_table(network: Network, kind: str, rows: list[Columns]) -> None:
    taken: set[str] = set()
    for row in rows:  # two classes can share a table, and a name
        while row["name"] in taken:
            row["name"] = f"{row['class']}.{row['name']}"
        taken.add(row["name"])
    columns = list(dict.fromkeys(column for row in rows for column in row if column != "class"))
    index = list(_indices(row["name"] for row in rows).values())
    network.add_table(kind, index, columns, ([row.get(x) for x in columns] for row in rows))
