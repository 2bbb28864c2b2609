"""A network as its operator knows it: what is energised, what is attached, and the sensors."""

from collections import defaultdict

import numpy as np

from ..components.base.assembly import Spot
from ..components.scenario import Scenario
from ..core.errors import ScenarioError
from ..network.build import wire_network
from ..network.circuit import Circuit
from ..network.network import Network
from ..network.reach import links_of
from ..network.rows import Element
from ..network.wiring import Needs

MOST_BUSES = 500
_SERIES = ("line", "trafo", "trafo3w", "impedance", "switch")
_INJECTING = (
    "ext_grid", "gen", "load", "sgen", "storage", "asymmetric_load", "asymmetric_sgen", "motor",
    "ward", "xward",
)  # fmt: skip


def is_unbalanced(network: Network) -> bool:
    asymmetric = network.rows("asymmetric_load", "asymmetric_sgen")
    return network.is_per_phase or any(row.in_service for row in asymmetric)


class KnownNetwork:
    """One topology. Its nodes are those of the circuit that a source reaches, as in `index`."""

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
        # A load that is planned at zero may still draw power.
        consumers = frozenset(row.element for row in network.rows(*_INJECTING) if row.in_service)
        needs = Needs(frozenset(), measured, consumers, frozenset())
        self.circuit = circuit = wire_network(network, needs, [scenario], [{}]).circuit
        self.network, self.scenario, self.spots = network, scenario, spots
        self.branches = [
            b for b in circuit.branches if b.in_flow and not circuit.nodes[b.start].is_driven
        ]
        self.switches = [breaker for breaker in circuit.breakers if breaker.y]
        self.shunts = [c for c in circuit.consumers if c.element.kind == "shunt"]
        self.attached = _attached(circuit, network, scenario, absent)
        self._find_islands()
        self.bus_nodes = {b: self.index[n] for b, n in circuit.bus_nodes.items() if n in self.index}
        self.sensors = [k for k in on_ac if spots[k].bus in self.bus_nodes]
        self.sensor_nodes = np.array([self.bus_nodes[spots[k].bus] for k in self.sensors], int)
        self.flows = [k for k in self.sensors if spots[k].element in measured]

    def _find_islands(self) -> None:
        """An island's first source is its reference."""
        circuit, links = self.circuit, links_of(self.circuit, self.branches + self.switches)
        roots = [
            (node, element)
            for kind in ("ext_grid", "gen", "inverter")
            for node, elements in self.attached.items()
            for element in elements
            if element.kind == kind
        ]
        self.index: dict[int, int] = {}
        self.leaders: set[Element] = set()
        angles, islands, self.references = [], [], []
        for root, element in roots:
            if root not in self.index:
                self.references.append(len(self.index))
                self.leaders.add(element)
                own = [s.hold for s in circuit.supplies if s.element == element]
                held = np.angle(circuit.holds[own[0]].v) if own else 0.0
                nodes, turns = links.reach([root])
                for node, turn in zip(nodes.tolist(), turns.tolist(), strict=True):
                    self.index[node] = len(self.index)
                    angles.append(np.angle(turn) + held)
                    islands.append(self.references[-1])
        self.islands, self.angles = np.array(islands, int), np.array(angles)
        self.nominal_v = np.array([circuit.nodes[node].nominal_v for node in self.index], float)

    @property
    def elements(self) -> list[Element]:
        """Those that are admittances of the network."""
        owners = [b.owner for b in self.branches] + [shunt.element for shunt in self.shunts]
        return list(dict.fromkeys(filter(None, owners + [b.owner for b in self.switches])))

    def terminal(self, row: int) -> tuple[Element | None, int]:
        """Return a sensor's element, and the circuit's node at which it meets the sensor's bus."""
        element, bus = self.spots[row]
        node = self.circuit.bus_nodes[bus]
        return element, self.circuit.terminals.get((element, bus), node) if element else node


def unit_buses(network: Network, scenario: Scenario) -> list[tuple[Element, int]]:
    """Return each inverter and each plug-in's device, with the index of its bus."""
    return [
        (Element(kind, unit.name), int(network.find("bus", unit.bus).element.key))
        for kind, units in (("inverter", scenario.inverters), ("device", scenario.bus_devices))
        for unit in units
    ]


def _attached(
    circuit: Circuit, network: Network, scenario: Scenario, absent: frozenset[Element]
) -> dict[int, list[Element]]:
    """Return what injects or draws power at each node."""
    attached = defaultdict(list)
    places = [(row.element, row.buses[0]) for row in network.rows(*_INJECTING) if row.in_service]
    for element, bus in places + unit_buses(network, scenario):
        if element not in absent and bus in circuit.bus_nodes:
            attached[circuit.bus_nodes[bus]].append(element)
    return dict(attached)
