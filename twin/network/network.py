"""A pandapower network as plain rows, whatever it was read from."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np

from ..core.errors import Place, ScenarioError, suggest
from .conductors import MARK_COLUMNS, read_phase_data
from .options import DEFAULT_OPTIONS, FlowOptions

BUS_COLUMNS = {
    "line": ("from_bus", "to_bus"),
    "impedance": ("from_bus", "to_bus"),
    "trafo": ("hv_bus", "lv_bus"),
    "trafo3w": ("hv_bus", "mv_bus", "lv_bus"),
}
SWITCHED_KINDS = {"l": "line", "t": "trafo", "t3": "trafo3w"}
# In a file that has only names, a number is its own index, and other names count up from this.
FIRST_UNNUMBERED = 10**15
_NUMBERS = (float, int, np.floating, np.integer)
_REQUIRED: Any = object()


class Element(NamedTuple):
    """A row of a pandapower table, or an inverter by its name."""

    kind: str
    key: int | str


class Row:
    """One element's data. NaN and absent columns both count as not given."""

    __slots__ = ("_network", "derived", "element", "in_service", "values")

    def __init__(self, network: str, element: Element, values: dict[str, Any]) -> None:
        self._network, self.element, self.values = network, element, values
        self.in_service = bool(self.get("in_service", True))
        self.derived: dict[str, Any] = {}  # what is costly to work out from the values

    def __str__(self) -> str:
        name, (kind, key) = self.get("name"), self.element
        if name and (name == str(key) or int(key) >= FIRST_UNNUMBERED):
            return f"{kind} {name}"
        return f"{kind} {key}" + (f" ({name})" if name else "")

    @property
    def phase_data(self) -> Any:
        """Its per-phase columns, as `conductors` defines them, or None if it has none."""
        if "phase_data" not in self.derived:
            try:
                data = read_phase_data(self.element.kind, self.get)
            except ScenarioError as error:
                raise self.error(str(error)) from None
            if data and {bus for bus, _ in data.conductors} != set(self.buses):
                raise self.error("its windings are not on the buses that its columns name")
            self.derived["phase_data"] = data
        return self.derived["phase_data"]

    def has(self, column: str) -> bool:
        return column in self.values

    def get(self, column: str, default: Any = None) -> Any:
        value = self.values.get(column)
        return default if value is None or value != value else value

    def text(self, column: str) -> str:
        """Return a word, or nothing. pandapower fills new text columns with "nan" or "None"."""
        word = str(self.get(column, ""))
        return "" if word in ("nan", "None", "<NA>") else word

    def limits(self, column: str) -> tuple[float, float]:
        """Return `min_` and `max_` of a column. One that is not given is infinite."""
        low, high = (
            edge if self.get(name) == edge else self.number(name, edge)
            for name, edge in ((f"min_{column}", -math.inf), (f"max_{column}", math.inf))
        )
        return low, high

    def number(self, column: str, default: float = _REQUIRED) -> float:
        value = self.values.get(column)
        if isinstance(value, _NUMBERS) and math.isfinite(value):
            return float(value)
        if self.get(column) is not None:
            raise self.error(f"{column} is {value!r:.40}, not a finite number")
        if default is _REQUIRED:
            raise self.error(f"{column} is missing")
        return default

    def limit(self, column: str) -> float:
        """Return a rating or a ratio for which infinity, like absence, means none: zero."""
        return 0.0 if self.get(column) == math.inf else self.number(column, 0)

    def positive(self, column: str, default: float = _REQUIRED) -> float:
        if (value := self.number(column, default)) <= 0:
            raise self.error(f"{column} is {value:g}, but must be above zero")
        return value

    @property
    def buses(self) -> list[int]:
        columns = BUS_COLUMNS.get(self.element.kind, ("bus",))
        if self.element.kind == "switch" and self.get("et") == "b":
            columns = ("bus", "element")
        return [int(self.number(column)) for column in columns]

    @property
    def has_buses(self) -> bool:
        return self.has(BUS_COLUMNS.get(self.element.kind, ("bus",))[0])

    def error(self, cause: str) -> ScenarioError:
        return ScenarioError(("network",), f"{self._network}: {self}: {cause}")


@dataclass(eq=False)
class Network:
    """The tables of a pandapower network, with its options."""

    label: str
    f_hz: float
    tables: dict[str, dict[int | str, Row]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    format_version: str = ""
    options: FlowOptions = DEFAULT_OPTIONS
    single_phase_units: tuple[tuple[str, str], ...] = ()  # a scenario's inverters, and their phases
    _names: dict[str, dict[str, list[Row]]] = field(default_factory=dict)

    def add_table(
        self, kind: str, index: Sequence[int], columns: list[str], rows: Iterable[Sequence[Any]]
    ) -> None:
        self.tables[kind] = {
            key: Row(self.label, Element(kind, key), dict(zip(columns, values, strict=True)))
            for key, values in zip(index, rows, strict=True)
        }
        if len(self.tables[kind]) < len(index):
            raise ScenarioError(("network",), f"{self.label}: the {kind} table repeats an index")

    def rows(self, *kinds: str) -> Iterator[Row]:
        for kind in kinds:
            yield from self.tables.get(kind, {}).values()

    @property
    def is_per_phase(self) -> bool:
        """Whether anything in it couples the sequences."""
        return self.has_phase_data or bool(self.single_phase_units)

    @cached_property
    def has_phase_data(self) -> bool:
        """Whether any element is described conductor by conductor."""
        firsts = ((next(self.rows(kind), None), column) for kind, column in MARK_COLUMNS.items())
        marked = [row.element.kind for row, column in firsts if row and row.has(column)]
        return any(row.phase_data for row in self.rows(*marked))

    def phases(self, element: Element, bus: int | None = None) -> str:
        """Return the phases of a bus or an element, such as "abc" or "b", perhaps at one bus."""
        if self.single_phase_units and element.kind == "inverter":
            return dict(self.single_phase_units).get(str(element.key), "abc")
        if not self.has_phase_data or element.kind not in self.tables:
            return "abc"
        if element.kind == "bus":
            return self._bus_phases.get(element.key, "abc")
        if (data := self[element].phase_data) is None:
            return "abc"
        return _letters({node for at, node in data.conductors if bus in (None, at)})

    @cached_property
    def _bus_phases(self) -> dict[int | str, str]:
        nodes: dict[int | str, set[int]] = {}
        for row in self.rows(*self.tables):
            if row.phase_data:
                for bus, node in row.phase_data.conductors:
                    nodes.setdefault(bus, set()).add(node)
            elif row.has_buses and row.get("et") not in SWITCHED_KINDS:
                nodes |= {bus: {1, 2, 3} for bus in row.buses}
        return {bus: _letters(own) for bus, own in nodes.items()}

    def without(self, elements: set[Element]) -> "Network":
        """Return a copy in which these elements lie beyond a boundary."""
        return self.changed(dict.fromkeys(elements, {"in_service": False, "is_outside": True}))  # noqa: RUF024

    def switched(self, states: Mapping[Element, bool]) -> "Network":
        """Return a copy with elements closed or open. Closing one closes its switches too."""
        changes = {
            switch.element: {"closed": True}
            for switch in self.rows("switch")
            if states.get(Element(SWITCHED_KINDS.get(switch.get("et"), ""), switch.get("element")))
        }
        changes |= {
            e: {"closed" if e.kind == "switch" else "in_service": on} for e, on in states.items()
        }
        return self.changed(changes)

    def changed(self, changes: Mapping[Element, Mapping[str, Any]]) -> "Network":
        tables = {
            kind: {
                key: Row(self.label, row.element, {**row.values, **changes[row.element]})
                if row.element in changes
                else row
                for key, row in rows.items()
            }
            for kind, rows in self.tables.items()
        }
        return replace(self, tables=tables, _names={})

    def open_ends(self) -> set[tuple[Element, int]]:
        """Return each line or transformer that has an open switch, with that switch's bus."""
        return {
            (Element(kind, int(switch.number("element"))), switch.buses[0])
            for switch in self.rows("switch")
            if (kind := SWITCHED_KINDS.get(switch.get("et"))) and not switch.get("closed")
        }

    def supplies(self) -> list[Row]:
        """Return the grids in service, then slack generators, then other generators."""
        dead = {row.element.key for row in self.rows("bus") if not row.in_service}
        rows = [r for r in self.rows("ext_grid", "gen") if r.in_service and r.buses[0] not in dead]
        return sorted(rows, key=lambda row: row.element.kind == "gen" and not row.get("slack"))

    def planned_mw(self, row: Row) -> float:
        """Return a gen's or sgen's power before scaling, within its limits if they hold."""
        low, high = row.limits("p_mw") if self.options.enforce_p_lims else (-math.inf, math.inf)
        return min(max(row.number("p_mw"), low), high)

    def limits_mvar(self, row: Row) -> tuple[float, float]:
        """Return the reactive limits that hold for a gen or sgen."""
        if not self.options.enforce_q_lims:
            return -math.inf, math.inf
        if row.get("reactive_capability_curve"):
            raise row.error("cannot be modelled: enforce_q_lims with a reactive_capability_curve")
        return row.limits("q_mvar")

    def short_name(self, element: Element) -> str:
        """Return an element's index, or its name if its file gave it no number."""
        is_unnumbered = isinstance(element.key, int) and element.key >= FIRST_UNNUMBERED
        return self[element].text("name") if is_unnumbered else str(element.key)

    def mention(self, element: Element) -> str:
        """Return an element as a message names it, such as "line 3"."""
        return f"{element.kind} {self.short_name(element)}"

    def __getitem__(self, element: Element) -> Row:
        return self.tables[element.kind][element.key]

    def find(self, kind: str, reference: int | str, place: Place = ()) -> Row:
        """Return the row with this index. Text is a name first, and else a quoted index."""
        table = self.tables.get(kind, {})
        if reference in table:
            return table[reference]
        known: Iterable[int | str] = table
        if isinstance(reference, str):
            known = names = self._named(kind)
            name = normalize("NFC", reference)
            if self.has_phase_data and name not in names:  # OpenDSS ignores letter case
                name = name.lower()
            if len(rows := names.get(name, [])) == 1:
                return rows[0]
            if rows:
                indices = ", ".join(str(row.element.key) for row in rows[:8])
                cause = f"{reference!r} names more than one {kind}; use an index: {indices}"
                raise ScenarioError(place, cause)
            if reference in map(str, table):
                return table[int(reference)]
            known = names or table
        cause = f"unknown {kind} {reference!r} in {self.label}{suggest(reference, known)}"
        raise ScenarioError(place, cause)

    def _named(self, kind: str) -> dict[str, list[Row]]:
        if kind not in self._names:
            names: dict[str, list[Row]] = {}
            for row in self.rows(kind):
                if (name := row.get("name")) is not None:
                    names.setdefault(normalize("NFC", str(name)), []).append(row)
            self._names[kind] = names
        return self._names[kind]


def _letters(nodes: set[int]) -> str:
    return "".join(letter for node, letter in enumerate("abc", 1) if node in nodes)
