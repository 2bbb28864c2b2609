"""The phasors that an unbalanced network can have, as a linear function of what is injected.

The state x holds a current for each limb of each load and source, in units of how far it is
expected to stray from its plan. Every x obeys the zero injections exactly, phase by phase, and
a stiff switch or regulator is no harder to estimate than a line.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.linalg import splu

from ..components.sensor.settings import phases_of
from ..core.arrays import Array
from ..network.circuit import EARTH, Consumer
from ..network.consumers import FEEDING
from ..network.leaks import leaks_of
from ..network.limbs import WYE
from ..network.modes import PEAK_PER_RMS, SEQUENCES
from ..network.patterns import nominal_phasors
from ..network.phasors import BranchArrays
from ..network.rows import Element
from .known_network import KnownNetwork

_TO_RMS = WYE / math.sqrt(2)  # of phases, from the peaks of modes
_LEAST_VA = 1e3
_LEAST_SHARE = 5e-3  # of the whole network's power; a load strays by this or by its own size
_UNBALANCE_SHARE = 0.3  # of a source's size
_SHORT_CIRCUIT_RATIO = 20.0  # of a leading source, which only sets the scale of its state
_FLOATS_ABOVE_PU = 1e4  # of impedance to earth
_SOURCES = ("ext_grid", "gen", "xward", "inverter", "device")

Scales = Mapping[Element | None, float]


class Block(NamedTuple):
    """An element's current from one node of the circuit, for the voltage at another, in modes."""

    owner: Element | None
    node: int
    other: int
    y: Array


class _Injector(NamedTuple):
    """A load or source. It draws `y` times its node's voltage, less `currents` times its states."""

    element: Element
    node: int
    y: Array
    currents: Array


class Response(NamedTuple):
    """Linear maps, whose last axis is the state."""

    modes: Array  # of each node's voltage
    sensors: Array  # RMS phasors over (sensor, wave)
    buses: Array  # pu voltages over (bus, 4): the positive sequence, and then each phase


class PhaseModel:
    """One topology. Where `planned` is the state, every load is its planned impedance."""

    def __init__(self, known: KnownNetwork) -> None:
        self.known, network, scenario = known, known.network, known.scenario
        self._bus_of = {node: bus for bus, node in reversed(known.circuit.bus_nodes.items())}
        self._ratings = {Element("inverter", u.name): u.rating_va for u in scenario.inverters}
        demand = sum(abs(sum(limb)) for c in known.circuit.consumers for limb in c.power)
        self._whole_va = max(demand, sum(self._ratings.values()), _LEAST_VA)
        self.blocks, self._injectors = list(self._blocks()), list(self._all_injectors())
        self._injectors += self._stray_earthings()
        self._firsts = np.cumsum([0] + [x.currents.shape[1] for x in self._injectors])
        self.planned = np.zeros(self._firsts[-1], complex)
        self.planned[self._firsts[:-1]] = [x.element in known.leaders for x in self._injectors]
        self.patterns = np.reshape([nominal_phasors(network, x) for x in known.bus_nodes], (-1, 3))
        self.bus_rows = {bus: row for row, bus in enumerate(known.bus_nodes)}
        nodes = list(known.bus_nodes.values())
        self.reference_rows = np.array([nodes.index(known.islands[node]) for node in nodes], int)
        spots = [known.spots[k] for k in known.sensors]
        own = [[x in phases_of(scenario, network, spot) for x in "abc"] for spot in spots]
        self.phases: Array = np.array(own, bool).reshape(-1, 3)
        self._voltage_forms, self._power_forms = _forms(self.phases)
        self.response = self.response_with({})

    def _blocks(self) -> Iterator[Block]:
        known, circuit = self.known, self.known.circuit
        if branches := [b for b in known.branches + known.switches if b.start in known.index]:
            matrices = BranchArrays(circuit, branches).admittances()[0], circuit.turns(branches)[0]
            for b, y, turns in zip(branches, *matrices, strict=True):
                ends = [(b.start, turns)]
                if b.end != EARTH:
                    ends.append((b.end, -np.eye(3) if b.end_wiring is None else -b.end_wiring))
                for node, back in ends:
                    yield from (Block(b.owner, node, n, back.T * y @ into) for n, into in ends)
        for shunt in (shunt for shunt in known.shunts if shunt.node in known.index):
            yield Block(shunt.element, shunt.node, shunt.node, self._of_consumer(shunt).y)
        leaks = leaks_of(circuit, BranchArrays(circuit, circuit.branches), circuit.nominal_v())
        for node, leak in enumerate(leaks[0]):
            if node in known.index:
                yield Block(None, node, node, np.diag(leak))

    def _all_injectors(self) -> Iterator[_Injector]:
        consumers = {c.element: c for c in self.known.circuit.consumers}
        for node, elements in self.known.attached.items():
            for element in elements if node in self.known.index else ():
                if element.kind in _SOURCES:
                    yield self._of_source(element, node)
                else:
                    yield self._of_consumer(consumers[element])

    def _of_consumer(self, consumer: Consumer) -> _Injector:
        has = consumer.limbs.any(axis=1)
        limbs, power = consumer.limbs[has], np.sum(consumer.power, axis=1)[has]
        peak_v = self.known.circuit.nodes[consumer.node].nominal_v * consumer.rated_pu
        peak_v = peak_v * np.abs(limbs @ SEQUENCES[:, 0])
        stray_a = 2 * np.maximum(np.abs(power), _LEAST_SHARE * self._whole_va) / peak_v
        y = limbs.T * (2 * power.conj() / peak_v**2) @ limbs
        return _Injector(consumer.element, consumer.node, y, limbs.T * stray_a)

    def _of_source(self, element: Element, node: int) -> _Injector:
        """Its first state is its positive sequence, and the others are single phases."""
        row = self.known.index[node]
        pattern = nominal_phasors(self.known.network, self._bus_of[node])
        volts, has = self.known.nominal_v[row], pattern != 0
        size = self._ratings.get(element, self._whole_va) * 3 / has.sum()
        peak_a = PEAK_PER_RMS * size / volts
        currents = peak_a * np.column_stack([pattern, _UNBALANCE_SHARE * np.eye(3)[:, has]])
        # A path to earth keeps the zero sequence of its state in scale on an unearthed feeder.
        y = np.full((3, 3), has.all() / 3)
        if element in self.known.leaders:
            currents[:, 0] *= _SHORT_CIRCUIT_RATIO * np.exp(1j * self.known.angles[row])
            y = np.diag(has)
        y = _SHORT_CIRCUIT_RATIO * size / volts**2 * y
        return _Injector(element, node, WYE.T @ y @ WYE, WYE.T @ currents)

    def _stray_earthings(self) -> list[_Injector]:
        """Leave open the voltage to earth of a winding that only its insulation holds."""
        index = self.known.index
        buses = {node: bus for node, bus in self._bus_of.items() if node in index}
        probes = np.zeros((len(index), 3, len(buses)), complex)
        for k, (node, bus) in enumerate(buses.items()):
            probes[index[node], :, k] = (nominal_phasors(self.known.network, bus) != 0) @ WYE
        ohms = np.abs(np.einsum("nmk,nmk->k", probes, _solved(self._scaled({}), index, probes)))
        volts = self.known.nominal_v[[index[node] for node in buses]]
        return [
            _Injector(
                Element("bus", bus),
                node,
                np.zeros((3, 3)),
                probes[index[node], :, k, None] * volts[k] / ohms[k],
            )
            for k, (node, bus) in enumerate(buses.items())
            if ohms[k] > _FLOATS_ABOVE_PU * volts[k] ** 2 / self._whole_va
        ]

    def _scaled(self, scales: Scales) -> list[Block]:
        blocks = self.blocks + [Block(x.element, x.node, x.node, x.y) for x in self._injectors]
        return [b._replace(y=b.y * scales[b.owner]) if b.owner in scales else b for b in blocks]

    def response_with(self, scales: Scales) -> Response:
        """Return the model's maps, with some elements' admittances scaled."""
        known, index = self.known, self.known.index
        blocks = self._scaled(scales)
        injected = np.zeros((len(index), 3, len(self.planned)), complex)
        own: dict[tuple[Element | None, int], Array] = defaultdict(
            lambda: np.zeros(injected.shape[1:], complex)
        )
        wanted = set(map(known.terminal, known.sensors))
        for x, first in zip(self._injectors, self._firsts, strict=False):
            injected[index[x.node], :, first : first + x.currents.shape[1]] = x.currents
        v = _solved(blocks, index, injected)
        for block in blocks:
            if block.owner and (block.owner, block.node) in wanted:
                own[block.owner, block.node] += block.y @ v[index[block.other]]
        for x, first in zip(self._injectors, self._firsts, strict=False):
            if (x.element, x.node) in wanted:
                own[x.element, x.node][:, first : first + x.currents.shape[1]] -= x.currents
        sensors = np.zeros((len(known.sensors), 6, len(self.planned)), complex)
        sensors[:, :3] = _TO_RMS @ v[known.sensor_nodes]
        for row, (element, node) in enumerate(map(known.terminal, known.sensors)):
            if element:
                sensors[row, 3:] = (
                    (-1 if element.kind in FEEDING else 1) * _TO_RMS @ own[element, node]
                )
        nodes = list(known.bus_nodes.values())
        phases = _TO_RMS @ v[nodes] * (math.sqrt(3) / known.nominal_v[nodes, None, None])
        weights = self.patterns.conj() / np.count_nonzero(self.patterns, axis=1, keepdims=True)
        return Response(v, sensors, np.concatenate([weights[:, None] @ phases, phases], axis=1))

    def levels(self, phasors: Array) -> tuple[Array, Array]:
        """Return v_v, p_w and q_var over a cycle, from phasors over (..., sensor, wave).

        With them come their gradients g, such that a level changes by Re(g @ change of phasors).
        """
        v, i = phasors[..., None, :3], phasors[..., None, 3:]
        weighed = (v @ self._voltage_forms)[..., 0, :]
        size = np.sqrt(np.vecdot(v[..., 0, :], weighed).real.clip(0))
        by_v = (self._power_forms @ i.conj()[..., None])[..., 0]
        gradients = np.zeros((*size.shape, 3, 6), complex)
        gradients[..., 0, :3] = weighed.conj() / np.maximum(size, 1e-9)[..., None]
        gradients[..., 1:, :3] = by_v
        gradients[..., 1:, 3:] = (v[..., None, :] @ self._power_forms)[..., 0, :].conj()
        return np.concatenate([size[..., None], (v * by_v).sum(axis=-1).real], axis=-1), gradients


def _forms(phases: Array) -> tuple[Array, Array]:
    """Return each sensor's M in v_v² = v M conj(v), and in p_w and q_var = Re(v M conj(i))."""
    count, own = phases.sum(axis=1)[:, None, None], np.eye(3) * phases[:, None]
    voltage = np.where(count == 3, own - 1 / 3, 3 * own / count)
    # With three phases, q_var is each current times the line voltage of the other two.
    crossed = (np.roll(np.eye(3), 1, axis=0) - np.roll(np.eye(3), -1, axis=0)) / math.sqrt(3)
    return voltage, np.stack([own, np.where(count == 3, crossed, -1j * own)], axis=1)


def _solved(blocks: list[Block], index: Mapping[int, int], injected: Array) -> Array:
    """Return the voltages for currents over (node, mode, state)."""
    if not (size := 3 * len(injected)):
        return injected
    y, places = np.array([b.y for b in blocks]), [(index[b.node], index[b.other]) for b in blocks]
    rows, columns = (3 * np.array(places).T)[..., None, None] + np.indices((3, 3))[:, None]
    matrix = coo_array((y.ravel() + 0j, (rows.ravel(), columns.ravel())), (size, size))
    return np.asarray(
        splu(matrix.tocsc()).solve(injected.reshape(size, -1)).reshape(injected.shape)
    )
