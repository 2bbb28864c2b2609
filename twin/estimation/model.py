"""What the sensors would read in any state of a balanced network: h(x) and its Jacobian."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array
from ..network.circuit import EARTH, Branch
from ..network.consumers import FEEDING
from ..network.rows import Element
from .fitting import JacobianLayout, linearise
from .known_network import KnownNetwork

_SWITCH_STIFFNESS = 100.0  # a measured switch, over the stiffest other branch at its ends

# An element's current from one node of the circuit, for a volt at another.
Stamp = tuple[Element | None, int, int, complex]


class Meter(NamedTuple):
    """A measured power: the signed sum of some sensors, or zero at a node where nothing is."""

    node: int
    sensors: tuple[tuple[int, float], ...]  # row and sign
    is_injection: bool


class MeasurementModel:
    """One topology's nodes and meters. `fitting` gives the order of states and measurements."""

    def __init__(self, known: KnownNetwork, stamps: list[Stamp] | None = None) -> None:
        """`stamps` stand in for the positive sequence of the network's branches."""
        self.known, self.nominal_v = known, known.nominal_v
        self._stamps = list(_positive_sequence(known)) if stamps is None else stamps
        self.flat = np.concatenate([known.angles, np.ones(len(known.angles))])
        meters = [
            Meter(known.bus_nodes[known.spots[k].bus], ((k, 1.0),), False) for k in known.flows
        ]
        watching = {known.spots[k].element: k for k in known.sensors}
        for node, row in known.index.items():
            if all(e in watching for e in known.attached.get(node, ())):
                terms = [
                    (watching[e], 1.0 if e.kind in FEEDING else -1.0)
                    for e in known.attached.get(node, ())
                ]
                meters.append(Meter(row, tuple(terms), True))
        self.set_meters(meters)

    def set_meters(self, meters: list[Meter]) -> None:
        """Take these meters: the flows as they are, then any injections."""
        self.meters, self.meter_nodes = meters, np.array([meter.node for meter in meters], int)
        self.admittances = self.admittances_with({})
        self.size = len(self.known.sensors) + 2 * len(meters)
        self.layout = self._layout()

    def admittances_with(self, errors: Mapping[Element | None, float]) -> Array:
        """Return each meter's current for a pu of each node's voltage, with elements scaled."""
        index = self.known.index
        total = np.zeros((len(index), len(index)), complex)
        own: dict[tuple[Element | None, int], Array] = defaultdict(
            lambda: np.zeros(len(index), complex)
        )
        for owner, node, other, y in self._stamps:
            total[index[node], index[other]] += y * errors.get(owner, 1.0)
            own[owner, node][index[other]] += y * errors.get(owner, 1.0)
        rows = [own[self.known.terminal(k)] for k in self.known.flows]
        rows += [total[meter.node] for meter in self.meters[len(rows) :]]
        return np.asarray(np.reshape(rows, (len(rows), len(index))) * self.nominal_v)

    def _layout(self) -> JacobianLayout:
        n, is_touched = len(self.nominal_v), self.admittances != 0
        is_touched[np.arange(len(self.meters)), self.meter_nodes] = True
        sensor_nodes = self.known.sensor_nodes
        depends = np.vstack(
            [np.eye(2 * n, dtype=bool)[n + sensor_nodes], np.tile(is_touched, (2, 2))]
        )
        self._entries = np.flatnonzero(depends)
        starts = np.append(0, depends.sum(axis=1).cumsum())
        return JacobianLayout(
            self.nominal_v, sensor_nodes, self.meter_nodes, starts, self._entries % (2 * n)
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


def _positive_sequence(known: KnownNetwork) -> Iterator[Stamp]:
    branches = list(known.branches)
    for shunt in known.shunts:
        y = np.conj(sum(map(sum, shunt.power))) / known.circuit.nodes[shunt.node].nominal_v ** 2
        branches.append(Branch(shunt.element, "", shunt.node, EARTH, y, 0))
    for switch in known.switches:
        near = [abs(b.y) for b in branches if {b.start, b.end} & {switch.start, switch.end}]
        y = min(switch.y, _SWITCH_STIFFNESS * max(near, default=switch.y))
        branches.append(Branch(switch.owner, "", switch.start, switch.end, y, 0))
    for b in (b for b in branches if b.start in known.index):
        ends = [(b.start, b.ratio), *([(b.end, -1.0)] if b.end != EARTH else [])]
        for node, weight in ends:
            for other, turn in ends:
                yield b.owner, node, other, np.conj(weight) * b.y * turn
