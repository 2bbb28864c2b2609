"""Per-phase lines, impedances and transformers in the circuit.

Every node keeps its three phases. One that a bus lacks is tied to earth, and so reads zero.
"""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from itertools import count, pairwise

import numpy as np

from ..core.arrays import Array
from .circuit import EARTH, Branch, Node, Value
from .conductors import SeriesData, TransformerData
from .couplings import Port
from .limbs import WYE
from .lines import add_cut, cut_tag
from .phase_elements import Parts, line_parts, transformer_parts
from .rows import Element, Row
from .wiring import Wiring

TIE_S = 1.0
_NO_SUSCEPTANCE_S = 1e-15


def parts_of(row: Row, f_hz: float) -> Parts:
    """Return a whole element's parts, which are worked out once."""
    if "parts" not in row.derived:
        data = row.phase_data
        try:
            if isinstance(data, TransformerData):
                row.derived["parts"] = transformer_parts(data)
            else:
                ends = (data.from_bus, data.from_nodes), (data.to_bus, data.to_nodes)
                row.derived["parts"] = line_parts(data, *ends, f_hz)
        except np.linalg.LinAlgError:
            cause = "cannot be modelled: its impedances are not those of a passive element"
            raise row.error(cause) from None
    parts: Parts = row.derived["parts"]
    return parts


class PerPhase:
    """Adds the elements to a circuit, and once all terminals are known, the nodes' shunts."""

    def __init__(self, wiring: Wiring) -> None:
        self.wiring, self.circuit = wiring, wiring.circuit
        self.neutrals: dict[Port, int] = {}
        self.used: dict[int, set[int]] = defaultdict(set)  # the positions of each further node
        # Unless a sensor needs one element's share, all susceptance on a node is a single branch.
        self.susceptances: dict[tuple[Element | None, int], Value] = defaultdict(float)

    def add_elements(self, cuts: Mapping[Element, Sequence[Value]]) -> None:
        for row in self.wiring.present("trafo", "trafo3w", "impedance", "line", is_per_phase=True):
            self._add_element(row, cuts.get(row.element, ()))

    def _add_element(self, row: Row, cuts: Sequence[Value]) -> None:
        circuit, element, data = self.circuit, row.element, row.phase_data
        places: dict[Hashable, int] = {
            bus: self.wiring.terminal(element, bus, row.in_service)
            for bus in dict.fromkeys(row.buses)
        }
        parts = parts_of(row, circuit.f_hz)
        if parts.is_mended:
            circuit.assumptions["the nearest passive capacitance matrix"].append(element)
        if cuts:
            self._add_sections(row, data, places, cuts)
            self._add_parts(row, parts._replace(couplings=[]), places, 0.0, 1.0)
        else:
            self._add_parts(row, parts, places, 0.0, 1.0)

    def _add_sections(
        self, row: Row, data: SeriesData, places: dict[Hashable, int], cuts: Sequence[Value]
    ) -> None:
        circuit, spare = self.circuit, count(max(*data.from_nodes, 3) + 1)
        nodes = data.from_nodes
        inner = [n if n and n not in nodes[:k] else next(spare) for k, n in enumerate(nodes)]
        start, end = places[data.from_bus], places[data.to_bus]
        ends: list[tuple[Hashable, Sequence[int]]] = [(data.from_bus, nodes)]
        for position in cuts:
            node = add_cut(self.wiring, row, start, end, position)
            circuit.cut_nodes.setdefault(row.element, []).append(node)
            places[circuit.nodes[node].key] = node
            self.used[node] = {n - 1 for n in inner if n <= 3}
            ends.append((circuit.nodes[node].key, inner))
        ends.append((data.to_bus, data.to_nodes))
        before: list[int] = []
        for (a, b), (near, far) in zip(pairwise(ends), pairwise([0.0, *cuts, 1.0]), strict=True):
            parts = line_parts(data, a, b, circuit.f_hz)
            # A node's shunt has one wiring for all lanes, so the charging stays at the ends.
            parts = parts._replace(susceptances={})
            rows = self._add_parts(row, parts, places, cut_tag(near), far - near)
            for earlier, later in zip(before, rows, strict=False):
                circuit.branches[later].continues = earlier
            before = rows

    def _add_parts(
        self, row: Row, parts: Parts, places: Mapping[Hashable, int], tag: float, share: Value
    ) -> list[int]:
        """Add an element, or this share of a line's length, and return its branches."""
        element, rows = row.element, []
        for k, (start, end, wiring, end_wiring, y, is_negative) in enumerate(parts.couplings):
            is_charging = end is not None and start[0] == end[0] and element.kind == "line"
            scale = share if is_charging else 1 / share
            nodes = self._node(start, places), EARTH if end is None else self._node(end, places)
            branch = Branch(element, (tag, k), *nodes, y[0] * scale, y[2] * scale)
            branch.wiring, branch.end_wiring = wiring, end_wiring
            branch.y_second, branch.is_inductive = y[1] * scale, is_negative
            rows.append(self.circuit.add_branch(branch))
        owner = element if element in self.wiring.needs.measured else None
        for port, b in parts.susceptances.items():
            self.susceptances[owner, self._node(port, places)] += b
        return rows

    def _node(self, port: Port, places: Mapping[Hashable, int]) -> int:
        place, group = port
        if group == 0:
            return places[place]
        if port not in self.neutrals:
            beside = self.circuit.nodes[places[place]]
            label = f"the neutral at {self.circuit.label(places[place])}"
            self.neutrals[port] = self.circuit.add_node(Node(port, label, beside.nominal_v))
        return self.neutrals[port]

    def add_shunts(self) -> None:
        """Give each node one branch for its susceptances, with ties in place of absent phases."""
        circuit = self.circuit
        for node, is_present in self._present().items():
            if not is_present.all():
                self.susceptances[None, node] += np.diag(-TIE_S * ~is_present)
        if not (shunts := {key: b for key, b in self.susceptances.items() if np.any(b)}):
            return
        values, vectors = np.linalg.eigh(np.array(list(shunts.values())))
        y = 1j * values * (np.abs(values) > _NO_SUSCEPTANCE_S)
        y[values < -0.5 * TIE_S] = TIE_S
        for (owner, node), limbs, wiring in zip(shunts, y.tolist(), vectors.mT @ WYE, strict=True):
            part = "charging", circuit.nodes[node].key
            shunt = Branch(owner, part, node, EARTH, limbs[0], limbs[2], wiring=wiring)
            shunt.y_second = limbs[1]
            circuit.add_branch(shunt)

    def _present(self) -> dict[int, Array]:
        """Return which phases each node has."""
        circuit, network = self.circuit, self.wiring.network
        positions: dict[int, set[int]] = defaultdict(set, self.used)
        for bus, node in circuit.bus_nodes.items():
            positions[node].update(map("abc".index, network.phases(Element("bus", bus))))
        buses = set(circuit.bus_nodes.values())
        for node, phases in self.wiring.terminal_phases.items():
            if node not in buses:
                positions[node].update(map("abc".index, phases))
        present = {node: np.array([k in own for k in range(3)]) for node, own in positions.items()}
        for node in self.neutrals.values():
            present[node] = np.zeros(3, bool)
        for branch in circuit.branches if self.neutrals else ():
            for node, wiring in ((branch.start, branch.wiring), (branch.end, branch.end_wiring)):
                if node in present and node not in positions and wiring is not None:
                    present[node] |= np.abs(wiring @ WYE.T).max(axis=0) > 1e-12
        return present
