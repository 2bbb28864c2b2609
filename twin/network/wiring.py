"""Buses, switches and breakers: which node each element's terminal is."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import Array, Integers
from ..core.errors import ScenarioError
from .circuit import Branch, Circuit, Node
from .limbs import WYE
from .network import SWITCHED_KINDS, Network
from .rows import BUS_COLUMNS, Element, Row
from .tables import Rows

NO_NODE = -1  # of a bus that is out of service


class Needs(NamedTuple):
    """What a scenario does to elements. All others are built in their cheapest form."""

    operated: frozenset[Element]
    measured: frozenset[Element]
    changed: frozenset[Element]
    constant: frozenset[Element]  # loads that hold their power


class Placed(NamedTuple):
    """Rows of one table, with the place in the bus table of each of their ends."""

    rows: Rows
    buses: Integers  # over (end, row)

    def where(self, is_kept: Array) -> "Placed":
        return self if is_kept.all() else Placed(self.rows.where(is_kept), self.buses[:, is_kept])


class Wiring:
    """Gives each bus and each element's terminal its node, while a circuit is built."""

    def __init__(self, network: Network, needs: Needs, circuit: Circuit) -> None:
        self.network, self.needs, self.circuit = network, needs, circuit
        self.has_angles = bool(network.options.calculate_voltage_angles)
        # Nodes with a solid earth, and those at a winding that has none.
        self.earthed: set[int] = set()
        self.unearthed: set[int] = set()
        self.terminal_phases: dict[int, str] = {}  # of the nodes of per-phase elements
        self._switches: dict[tuple[Element, int], list[Row]] = defaultdict(list)
        couplers = []
        for switch in network.rows("switch"):
            if kind := SWITCHED_KINDS.get(switch.get("et")):
                element = Element(kind, int(switch.number("element")))
                self._switches[element, switch.buses[0]].append(switch)
            elif switch.get("et") != "b":
                raise switch.error(f"et is {switch.get('et')!r}, not one of b, l, t, t3")
            elif all(self._bus(switch, bus).in_service for bus in switch.buses):
                couplers.append(switch)
        self._neglected = self._behind_open_switches()
        self._special = {
            element
            for (element, _), switches in self._switches.items()
            if any(self._is_kept(switch) or not switch.get("closed") for switch in switches)
        }.union(needs.operated, needs.measured)
        self._add_buses([switch for switch in couplers if self._fuses(switch)])
        for switch in couplers:
            if not self._fuses(switch) and (switch.get("closed") or self._is_kept(switch)):
                self._add_coupler(switch)

    def select(self, *kinds: str, is_per_phase: bool | None = False) -> Iterator[Placed]:
        """Yield each table's rows that are in service, or that the scenario can bring into it.

        They are the ordinary rows, the per-phase ones, or with None both.
        """
        is_mixed = self.circuit.is_per_phase
        for kind in kinds if is_mixed or not is_per_phase else ():
            if not (table := self.network.tables.get(kind)):
                continue
            rows = table.rows()
            if is_mixed and is_per_phase is not None:
                rows = rows.where(np.array([bool(row.phase_data) == is_per_phase for row in rows]))
            buses = np.array([self._places(rows, x) for x in BUS_COLUMNS.get(kind, ("bus",))], int)
            is_live = self.bus_nodes[buses] != NO_NODE
            # As in pandapower, these kinds go on working between their live ends.
            is_fed = is_live.any(axis=0) if kind in ("line", "trafo3w") else is_live.all(axis=0)
            if not (is_wanted := rows.in_service).all():
                is_wanted |= _among(rows, self.needs.operated | self.needs.changed)
            if (is_wanted := is_wanted & is_fed).any():
                yield Placed(rows, buses).where(is_wanted)

    def present(self, *kinds: str, is_per_phase: bool | None = False) -> Iterator[Row]:
        """Yield those rows one by one."""
        for rows, _ in self.select(*kinds, is_per_phase=is_per_phase):
            yield from rows

    def _places(self, rows: Rows, column: str) -> list[int]:
        places, keys = self.network.tables["bus"].places, rows.number(column).tolist()
        found: list[Any] = list(map(places.get, keys))
        for k in range(len(found)) if None in found else ():
            found[k] = places[self._bus(rows[k], int(keys[k])).element.key]
        return found

    def terminals(self, placed: Placed) -> Integers:
        """Return `terminal` over (end, row). Most elements meet their buses directly."""
        rows, nodes = placed.rows, self.bus_nodes[placed.buses]
        is_special = _among(rows, self._special) | (nodes == NO_NODE).any(axis=0)
        for k in range(len(rows)) if self.circuit.is_per_phase else is_special.nonzero()[0]:
            row = rows[k]
            nodes[:, k] = [self.terminal(row.element, bus, row.in_service) for bus in row.buses]
        return nodes

    def bus_voltage(self, bus: int) -> float:
        if (node := self.circuit.bus_nodes.get(bus)) is not None:
            return float(self.circuit.nodes[node].nominal_v)
        return 1e3 * self.network.tables["bus"][bus].positive("vn_kv")

    def terminal(self, element: Element, bus: int, in_service: bool = True) -> int:
        """Return the node at which an element meets a bus, behind any switches."""
        circuit, is_operated = self.circuit, element in self.needs.operated
        node = circuit.bus_nodes.get(bus)
        if circuit.is_per_phase:
            self._check_phases(element, bus)
        is_closed = in_service and element not in self._neglected
        for switch in self._switches.get((element, bus), ()):
            if node is not None and self._is_kept(switch):
                node = self._behind_breaker(
                    switch.element, element, bus, node, switch.get("closed")
                )
            elif not switch.get("closed"):
                is_closed = False
        if node is not None and is_operated:
            node = self._behind_breaker(element, element, bus, node, is_closed)
        elif node is None or (not is_closed and in_service):
            label = f"the open end of {self.network.mention(element)}"
            node = circuit.add_node(Node((element, element, bus), label, self.bus_voltage(bus)))
        circuit.terminals[element, bus] = node
        if circuit.is_per_phase:
            self.terminal_phases[node] = self.network.phases(element, bus)
        return node

    def _check_phases(self, element: Element, bus: int) -> None:
        there = self.network.phases(Element("bus", bus))
        if not set(self.network.phases(element, bus)) <= set(there):
            cause = (
                f"{self.network.mention(element)} needs three phases, but "
                f"{self.network.tables['bus'][bus]} has only {' and '.join(there) or 'a neutral'}"
            )
            raise ScenarioError((), cause)

    def _behind_open_switches(self) -> set[Element]:
        """Return what `neglect_open_switch_branches` takes out at both ends."""
        if not self.network.options.neglect_open_switch_branches:
            return set()
        opened = {element for element, _ in self.network.open_ends()}
        for (element, _), switches in self._switches.items():
            is_closable = any(s.element in self.needs.operated for s in switches)
            if element in opened and (element.kind == "trafo3w" or is_closable):
                raise switches[0].error(
                    "cannot be modelled with neglect_open_switch_branches in user_pf_options"
                )
        return opened

    def _bus(self, row: Row, bus: int) -> Row:
        if bus not in self.network.tables.get("bus", ()):
            raise row.error(f"its bus {bus} is not in the bus table")
        return self.network.tables["bus"][bus]

    def _is_kept(self, switch: Row) -> bool:
        return switch.element in self.needs.operated or switch.element in self.needs.measured

    def _fuses(self, switch: Row) -> bool:
        if len({self.bus_voltage(bus) for bus in switch.buses}) > 1 and switch.get("closed"):
            raise switch.error("joins buses of different nominal voltage")
        is_ideal = switch.number("z_ohm", 0) <= 0
        return bool(switch.get("closed")) and is_ideal and not self._is_kept(switch)

    def _add_buses(self, fusing: list[Row]) -> None:
        joined = defaultdict(list)
        for a, b in (switch.buses for switch in fusing):
            joined[a].append(b)
            joined[b].append(a)
        bus_nodes = self.circuit.bus_nodes
        table = self.network.tables.get("bus")
        if not table or not (live := table.rows().where(table.rows().in_service)):
            raise ScenarioError(("network",), f"{self.network.label}: has no bus in service")
        nodes, volts = self.circuit.nodes, (1e3 * live.positive("vn_kv")).tolist()
        for element, nominal_v in zip(live.elements(), volts, strict=True):
            if (first := int(element.key)) not in bus_nodes:
                bus_nodes[first] = node = len(nodes)
                nodes.append(Node(element, "", nominal_v))
                waiting = joined.get(first)
                while waiting:
                    if (bus := waiting.pop()) not in bus_nodes:
                        bus_nodes[bus] = node
                        waiting += joined[bus]
        # By place in the bus table.
        self.bus_nodes = np.array(list(map(bus_nodes.get, table.places, repeat(NO_NODE))))

    def _add_coupler(self, switch: Row) -> None:
        element, bus = switch.element, switch.buses[0]
        start, end = (self.circuit.bus_nodes[index] for index in switch.buses)
        if (z_ohm := switch.number("z_ohm", 0)) > 0:
            y = 1 / (z_ohm * self.network.options.switch_angle)
            if self._is_kept(switch):
                start = self._behind_breaker(element, element, bus, start, switch.get("closed"))
            self.circuit.add_branch(Branch(element, "series", start, end, y, y))
        else:
            self._add_breaker(element, bus, start, end, switch.get("closed"))

    def _behind_breaker(
        self, owner: Element, element: Element, bus: int, node: int, is_closed: bool
    ) -> int:
        whose, where = map(self.network.mention, (element, Element("bus", bus)))
        label = f"the breaker of {whose} at {where}"
        between = ((node, 1.0),) if is_closed else ()
        behind = Node((owner, element, bus), label, self.bus_voltage(bus), between)
        end = self.circuit.add_node(behind)
        self._add_breaker(owner, bus, node, end, is_closed)
        self.terminal_phases[end] = phases = self.network.phases(element, bus)
        if len(phases) < 3:
            breaker, poles = self.circuit.breakers[-1], [[x in phases] for x in "abc"]
            breaker.wiring = breaker.end_wiring = WYE * poles
        return end

    def _add_breaker(self, owner: Element, bus: int, start: int, end: int, is_closed: bool) -> None:
        y = self.circuit.closed_conductance(start) if is_closed else 0.0
        self.circuit.breakers.append(Branch(owner, bus, start, end, y, y))


def _among(rows: Rows, elements: Iterable[Element]) -> Array:
    if keys := {key for kind, key in elements if kind == rows.kind}:
        return np.array(list(map(keys.__contains__, rows.keys)), bool)
    return np.zeros(len(rows), bool)
