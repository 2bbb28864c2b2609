"""What the sensors would read in any state of a balanced network: h(x) and its Jacobian."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..components.base.assembly import Spot
from ..components.scenario import Scenario
from ..core.arrays import Array
from ..core.errors import ScenarioError
from ..network.build import wire_network
from ..network.circuit import EARTH, Branch, Circuit
from ..network.consumers import FEEDING
from ..network.islands import links_of, reach
from ..network.network import Element, Network
from ..network.wiring import Needs
from .fitting import JacobianLayout, linearise

MOST_BUSES = 500
_SERIES = ("line", "trafo", "trafo3w", "impedance", "switch")
_INJECTING = (
    "ext_grid", "gen", "load", "sgen", "storage", "asymmetric_load", "asymmetric_sgen", "motor",
    "ward", "xward",
)  # fmt: skip
_SWITCH_STIFFNESS = 100.0  # a measured switch, over the stiffest other branch at its ends


class Meter(NamedTuple):
    """A measured power: the signed sum of some sensors, or zero at a node where nothing is."""

    node: int
    sensors: tuple[tuple[int, float], ...]  # row and sign
    is_injection: bool


class MeasurementModel:
    """One topology's nodes and meters. `fitting` gives the order of states and measurements."""

    def __init__(
        self,
        network: Network,
        scenario: Scenario,
        spots: tuple[Spot, ...],
        absent: frozenset[Element],
    ) -> None:
        if len(network.tables["bus"]) > MOST_BUSES:
            raise ScenarioError(("monitor",), f"state estimation takes at most {MOST_BUSES} buses")
        on_ac = [k for k, s in enumerate(scenario.sensors) if scenario.is_at_bus(s)]
        measured = frozenset(e for k in on_ac if (e := spots[k].element) and e.kind in _SERIES)
        needs = Needs(frozenset(), measured, frozenset(), frozenset())
        self._circuit = circuit = wire_network(network, needs, [scenario], [{}]).circuit
        self._branches = _passive_branches(circuit)
        attached = _attached(circuit, network, scenario, absent)
        self._find_islands(attached, scenario)
        self.bus_nodes = {
            b: self._index[n] for b, n in circuit.bus_nodes.items() if n in self._index
        }
        self.sensors = [k for k in on_ac if spots[k].bus in self.bus_nodes]
        self.sensor_nodes = np.array([self.bus_nodes[spots[k].bus] for k in self.sensors], int)
        self._flows = [k for k in self.sensors if spots[k].element in measured]
        self._spots = spots
        meters = [Meter(self.bus_nodes[spots[k].bus], ((k, 1.0),), False) for k in self._flows]
        watching = {spots[k].element: k for k in self.sensors}
        meters += [
            Meter(
                row,
                tuple((watching[e], 1.0 if e.kind in FEEDING else -1.0) for e in attached[node]),
                True,
            )
            for node, row in self._index.items()
            if all(element in watching for element in attached[node])
        ]
        self.set_meters(meters)

    def set_meters(self, meters: list[Meter]) -> None:
        """Take these meters: the flows as they are, then any injections."""
        self.meters, self.meter_nodes = meters, np.array([meter.node for meter in meters], int)
        self.admittances = self.admittances_with({})
        self.size = len(self.sensors) + 2 * len(meters)
        self.layout = self._layout()

    def _find_islands(self, attached: Mapping[int, list[Element]], scenario: Scenario) -> None:
        """Keep the nodes that a source reaches. An island's first source is its reference."""
        circuit, links = self._circuit, links_of(self._circuit, self._branches)
        roots = [
            n
            for kind in ("ext_grid", "gen", "inverter")
            for n in attached
            if any(e.kind == kind for e in attached[n])
        ]
        self._index: dict[int, int] = {}
        angles, islands, self.references = [], [], []
        for root in roots:
            if root not in self._index:
                self.references.append(len(self._index))
                held = next((np.angle(hold.v) for hold in circuit.holds if hold.node == root), 0.0)
                for node, turn in reach(links, [root]):
                    self._index[node] = len(self._index)
                    angles.append(np.angle(turn) + held)
                    islands.append(root)
        self.islands = np.array(islands)
        self.nominal_v = np.array([circuit.nodes[node].nominal_v for node in self._index], float)
        self.flat = np.concatenate([angles, np.ones(len(angles))])

    def admittances_with(self, errors: Mapping[Element | None, float]) -> Array:
        """Return each meter's current for a pu of each node's voltage, with elements scaled."""
        index, circuit = self._index, self._circuit
        total = np.zeros((len(index), len(index)), complex)
        own: dict[tuple[Element | None, int], Array] = defaultdict(
            lambda: np.zeros(len(index), complex)
        )
        for b in (b for b in self._branches if b.start in index):
            ends = [(b.start, b.ratio), *([(b.end, -1.0)] if b.end != EARTH else [])]
            for node, weight in ends:
                for other, turn in ends:
                    y = np.conj(weight) * b.y * turn * errors.get(b.owner, 1.0)
                    total[index[node], index[other]] += y
                    own[b.owner, node][index[other]] += y
        rows = []
        for element, bus in (self._spots[k] for k in self._flows):
            assert element is not None
            rows.append(own[element, circuit.terminals.get((element, bus), circuit.bus_nodes[bus])])
        rows += [total[meter.node] for meter in self.meters[len(rows) :]]
        return np.asarray(np.reshape(rows, (-1, len(index))) * self.nominal_v)

    @property
    def elements(self) -> list[Element]:
        return list(dict.fromkeys(branch.owner for branch in self._branches if branch.owner))

    def _layout(self) -> JacobianLayout:
        n, is_touched = len(self.nominal_v), self.admittances != 0
        is_touched[np.arange(len(self.meters)), self.meter_nodes] = True
        depends = np.vstack(
            [np.eye(2 * n, dtype=bool)[n + self.sensor_nodes], np.tile(is_touched, (2, 2))]
        )
        self._entries = np.flatnonzero(depends)
        starts = np.append(0, depends.sum(axis=1).cumsum())
        return JacobianLayout(
            self.nominal_v, self.sensor_nodes, self.meter_nodes, starts, self._entries % (2 * n)
        )

    def predict(self, x: Array, admittances: Array | None = None) -> tuple[Array, Array]:
        """Return h(x), in volts, watts and vars, and its Jacobian."""
        h, slopes = np.empty(self.size), np.empty(len(self._entries))
        linearise(
            self.layout, self.admittances if admittances is None else admittances, x, h, slopes
        )
        jacobian = np.zeros((self.size, len(x)))
        jacobian.put(self._entries, slopes)
        return h, jacobian


def _passive_branches(circuit: Circuit) -> list[Branch]:
    branches = [b for b in circuit.branches if b.in_flow and not circuit.nodes[b.start].is_driven]
    for consumer in circuit.consumers:
        if consumer.element.kind == "shunt":
            y = np.conj(sum(map(sum, consumer.power))) / circuit.nodes[consumer.node].nominal_v ** 2
            branches.append(Branch(consumer.element, "", consumer.node, EARTH, y, 0))
    for switch in (breaker for breaker in circuit.breakers if breaker.y):
        near = [abs(b.y) for b in branches if {b.start, b.end} & {switch.start, switch.end}]
        y = min(switch.y, _SWITCH_STIFFNESS * max(near, default=switch.y))
        branches.append(Branch(switch.owner, "", switch.start, switch.end, y, 0))
    return branches


def _attached(
    circuit: Circuit, network: Network, scenario: Scenario, absent: frozenset[Element]
) -> dict[int, list[Element]]:
    """Return what injects or draws power at each node."""
    attached = defaultdict(list)
    places = [(row.element, row.buses[0]) for row in network.rows(*_INJECTING) if row.in_service]
    places += [
        (Element("inverter", u.name), int(network.find("bus", u.bus).element.key))
        for u in scenario.inverters
    ]
    places += [
        (Element("device", x.name), int(network.find("bus", x.bus).element.key))
        for x in scenario.bus_devices
    ]
    for element, bus in places:
        if element not in absent and bus in circuit.bus_nodes:
            attached[circuit.bus_nodes[bus]].append(element)
    return attached
