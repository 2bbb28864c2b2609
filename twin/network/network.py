"""A pandapower network as plain rows, whatever it was read from."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any
from unicodedata import normalize

from ..core.errors import Place, ScenarioError, suggest
from .conductors import MARK_COLUMNS
from .options import DEFAULT_OPTIONS, FlowOptions
from .rows import FIRST_UNNUMBERED, Element, Row
from .tables import Table

SWITCHED_KINDS = {"l": "line", "t": "trafo", "t3": "trafo3w"}


@dataclass(eq=False)
class Network:
    """The tables of a pandapower network, with its options."""

    label: str
    f_hz: float
    tables: dict[str, Table] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    format_version: str = ""
    options: FlowOptions = DEFAULT_OPTIONS
    single_phase_units: tuple[tuple[str, str], ...] = ()  # a scenario's inverters, and their phases
    _names: dict[str, dict[str, list[Row]]] = field(default_factory=dict)

    def add_table(
        self, kind: str, index: Sequence[int], columns: list[str], rows: Iterable[Sequence[Any]]
    ) -> None:
        cells = list(zip(*rows, strict=True)) or [()] * len(columns)
        self.add_columns(kind, index, dict(zip(columns, cells, strict=True)))

    def add_columns(
        self, kind: str, index: Sequence[int], columns: Mapping[str, Sequence[Any]]
    ) -> None:
        if any(len(cells) != len(index) for cells in columns.values()):
            raise ValueError(f"the {kind} table has not one row for each index")
        self.tables[kind] = Table(self.label, kind, index, columns)
        if len(self.tables[kind]) < len(index):
            raise ScenarioError(("network",), f"{self.label}: the {kind} table repeats an index")

    def add_row(self, element: Element, values: dict[str, Any]) -> None:
        """Add or replace an element, in a network that nobody else has yet."""
        if element.kind not in self.tables:
            self.add_columns(element.kind, [], {})
        self.tables[element.kind].put(Row(self.label, element, values))

    def rows(self, *kinds: str) -> Iterator[Row]:
        for kind in kinds:
            if kind in self.tables:
                yield from self.tables[kind].values()

    @property
    def is_per_phase(self) -> bool:
        """Whether anything in it couples the sequences."""
        return self.has_phase_data or bool(self.single_phase_units)

    @cached_property
    def has_phase_data(self) -> bool:
        """Whether any element is described conductor by conductor."""
        marked = [kind for kind, table in self.tables.items() if table.has(MARK_COLUMNS.get(kind))]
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
        tables = {kind: table.copy() for kind, table in self.tables.items()}
        network = replace(self, tables=tables, _names={})
        for element, values in changes.items():
            if row := self.get(element):
                network.add_row(element, {**row.values, **values})
        return network

    def open_ends(self) -> set[tuple[Element, int]]:
        """Return each line or transformer that has an open switch, with that switch's bus."""
        return {
            (Element(kind, int(switch.number("element"))), switch.buses[0])
            for switch in self.rows("switch")
            if (kind := SWITCHED_KINDS.get(switch.get("et"))) and not switch.get("closed")
        }

    def supplies(self) -> list[Row]:
        """Return the grids in service, then slack generators, then other generators."""
        rows = [r for r in self.rows("ext_grid", "gen") if r.in_service and not self._is_dead(r)]
        return sorted(rows, key=lambda row: row.element.kind == "gen" and not row.get("slack"))

    def _is_dead(self, row: Row) -> bool:
        if (buses := self.tables.get("bus")) is None or row.buses[0] not in buses:
            return False
        return bool(buses.floats("in_service")[buses.places[row.buses[0]]] == 0)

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

    def get(self, element: Element) -> Row | None:
        return self.tables[element.kind].get(element.key) if element.kind in self.tables else None

    def find(self, kind: str, reference: int | str, place: Place = ()) -> Row:
        """Return the row with this index. Text is a name first, and else a quoted index."""
        table: Mapping[int | str, Row] = self.tables.get(kind, {})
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
