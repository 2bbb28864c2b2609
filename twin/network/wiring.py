"""Buses, switches and breakers: which node each element's terminal is."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ..core.errors import ScenarioError
from .circuit import Branch, Circuit, Node
from .limbs import WYE
from .network import SWITCHED_KINDS, Element, Network, Row


class Needs(NamedTuple):
    """What a scenario does to elements. All others are built in their cheapest form."""

    operated: frozenset[Element]
    measured: frozenset[Element]
    changed: frozenset[Element]
    constant: frozenset[Element]  # loads that hold their power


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
        self._add_buses([switch for switch in couplers if self._fuses(switch)])
        for switch in couplers:
            if not self._fuses(switch) and (switch.get("closed") or self._is_kept(switch)):
                self._add_coupler(switch)

    def present(self, *kinds: str, is_per_phase: bool | None = False) -> Iterator[Row]:
        """Yield the rows that are in service, or that the scenario can bring into service.

        They are the ordinary rows, the per-phase ones, or with None both.
        """
        needs, is_mixed = self.needs, self.circuit.is_per_phase
        for row in self.network.rows(*kinds) if is_mixed or not is_per_phase else ():
            if is_mixed and is_per_phase == (row.phase_data is None):
                continue
            live = [self._bus(row, bus).in_service for bus in row.buses]
            is_wanted = (
                row.in_service or row.element in needs.operated or row.element in needs.changed
            )
            # As in pandapower, these kinds go on working between their live ends.
            if is_wanted and (any(live) if row.element.kind in ("line", "trafo3w") else all(live)):
                yield row

    def bus_voltage(self, bus: int) -> float:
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
        if (found := self.network.tables.get("bus", {}).get(bus)) is None:
            raise row.error(f"its bus {bus} is not in the bus table")
        return found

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
        for row in self.network.rows("bus"):
            if row.in_service and (first := int(row.element.key)) not in bus_nodes:
                node = self.circuit.add_node(Node(row.element, str(row), self.bus_voltage(first)))
                waiting = [first]
                while waiting:
                    bus_nodes[bus := waiting.pop()] = node
                    waiting += [other for other in joined.get(bus, ()) if other not in bus_nodes]
        if not bus_nodes:
            raise ScenarioError(("network",), f"{self.network.label}: has no bus in service")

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
