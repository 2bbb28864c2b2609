"""The waves of grids and loads, in the circuit and in the solver's memory."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...core.arrays import Array
from ...network.circuit import Consumer
from ...network.modes import CLARKE, SEQUENCES
from ...network.network import Network
from ...network.rows import Element
from ...scenario.schema import BaseScenario
from ...simd.compiling import Kernel
from ...simd.layout import Struct
from ...simd.memory import ALL, Memory
from ...solver.ripple import HarmonicNetwork
from ...solver.step import Stage
from ..base.actions import Event
from ..base.assembly import Assembly, Build, Wants
from ..base.component import Component, matched_rows, register_component
from ..base.run import Run
from ..grid_source import GridSag, GridSources, GridState
from ..loads.component import Loads
from .spectra import Spectrum, check_spectra, grid_spectrum, load_spectrum
from .starting import STARTED_BEFORE, start_with
from .waves import DistortingLoad, GridWave, HarmonicTables, LoadWave, Wave, drive_waves

# Of a load's power. A bare current source on an inductive network leaves the trapezoid ringing.
_DAMPING_PU = 1e-3
_LEAST_POWER_VA = 1.0


class _Waves(NamedTuple):
    keys: list[tuple[Element, int]]  # each one's element and order
    phasors: Array  # over (lane, wave, phase)

    @property
    def orders(self) -> Array:
        return np.array([order for _, order in self.keys], int)

    def locked_to(self, fundamental: Array, elements: list[Element]) -> Array:
        """Return each wave's factor at t = 0, given each element's fundamental space vector."""
        own = fundamental[:, self.owners(elements)]
        return np.asarray(np.abs(own) * np.exp(1j * self.orders * np.angle(own)))

    def spread(self, scale: Array, orders: Array) -> Array:
        """Return their sizes over (lane, order, wave), each in its order's own sequence."""
        alpha, beta, zero = np.moveaxis((self.phasors * scale[..., None]) @ CLARKE.T, -1, 0)
        signed = _signed(self.orders)
        turning = np.where(signed > 0, alpha + 1j * beta, (alpha - 1j * beta).conj()) / 2
        sizes = np.where(signed % 3 == 0, zero, turning)
        return np.asarray(sizes[:, None] * (orders[:, None] == signed))

    def owners(self, elements: list[Element]) -> list[int]:
        return [elements.index(element) for element, _ in self.keys]

    def fill(self, memory: Memory, own: type[Wave], elements: list[Element], scale: Array) -> None:
        phasors = self.phasors * scale[..., None]
        memory.fill({own.owner: self.owners(elements), own.order: self.orders})
        memory.fill({own.cosine: phasors.real, own.sine: -phasors.imag})


def _read(
    build: Build,
    spectrum_of: Callable[[BaseScenario, Network, Element], Spectrum],
    elements: list[Element],
) -> _Waves:
    keys: list[tuple[Element, int]] = []
    phasors, network = [], build.first.network
    for element in elements:
        if orders := spectrum_of(build.first.scenario, network, element):
            keys += [(element, order) for order in orders]
            lanes = [spectrum_of(scenario, network, element) for scenario in build.scenarios]
            phasors += [[lane[order] for lane in lanes] for order in lanes[0]]
    return _Waves(
        keys, np.array(phasors, complex).reshape(-1, build.circuit.lanes, 3).swapaxes(0, 1)
    )


def _signed(orders: Array) -> Array:
    """Negate the orders that turn backwards, among which is unbalance."""
    return np.where((orders % 3 == 2) | (orders == 1), -orders, orders)


def _has_neutral(consumer: Consumer) -> bool:
    return not (consumer.is_delta or consumer.is_follower)


def _positive_sequence(modes: Array) -> Array:
    return np.asarray(0.5 * (modes[..., 0] + 1j * modes[..., 1]))


@register_component
class Harmonics(Component):
    """Voltages that are added to grids' EMFs, and current sources beside loads."""

    name, needs, is_optional = "harmonics", (GridSources, Loads, *STARTED_BEFORE), True
    structs = (HarmonicTables,)

    @classmethod
    def is_used(cls, scenario: BaseScenario, network: Network) -> bool:
        return any(cls._entries(scenario))

    @classmethod
    def kernels(cls, kinds: Sequence[type]) -> Mapping[Stage, Kernel]:
        return {Stage.DRIVE: drive_waves}

    @classmethod
    def want(cls, scenario: BaseScenario, network: Network, wants: Wants) -> None:
        check_spectra(scenario, network)

    @classmethod
    def structure(cls, scenario: BaseScenario) -> Hashable:
        return cls._entries(scenario)

    @staticmethod
    def _entries(scenario: BaseScenario) -> tuple[tuple[Hashable, ...], ...]:
        grids = tuple(
            (grid.ext_grid, grid.unbalance_pu is None, *(x.order for x in grid.harmonics))
            for grid in scenario.grids
            if grid.is_distorted
        )
        loads = tuple(
            (load.load, *(x.order for x in load.harmonics))
            for load in scenario.loads
            if load.harmonics
        )
        return grids, loads

    def __init__(self, build: Build) -> None:
        circuit = build.circuit
        consumers = {consumer.element: consumer for consumer in circuit.consumers}
        self.voltages = _read(build, grid_spectrum, build.model.part(GridSources).elements)
        self.currents = _read(build, load_spectrum, list(consumers))
        self.elements = list(dict.fromkeys(element for element, _ in self.currents.keys))
        self.consumers = [consumers[element] for element in self.elements]
        for row, (element, order) in enumerate(self.currents.keys):
            if order % 3 == 0 and not _has_neutral(consumers[element]):
                self.currents.phasors[:, row] = 0
                circuit.assumptions["no neutral, and so no triplen harmonics,"].append(element)

    def stamp(self, build: Build) -> None:
        self.branches = [
            build.circuit.add_source(c.element, "harmonics", c.label, c.node, 0, 0)
            for c in self.consumers
        ]
        for branch in self.branches:
            build.circuit.branches[branch].y_negative = 0

    def settle(self, build: Build) -> None:
        steady, loads = build.steady, build.model.part(Loads)
        for consumer, branch in zip(self.consumers, self.branches, strict=True):
            row = build.circuit.consumers.index(consumer)
            power_va = np.maximum(np.abs(loads.rated_power[:, row]).sum(axis=-1), _LEAST_POWER_VA)
            g = _DAMPING_PU * power_va / build.circuit.nodes[consumer.node].nominal_v ** 2
            steady.y[:, branch] = np.outer(g, [1, 1, _has_neutral(consumer)])
            steady.v[:, steady.net.start[branch]] = steady.v[:, consumer.node]

    def rows(self) -> Mapping[type[Struct], int]:
        return {
            GridWave: len(self.voltages.keys),
            LoadWave: len(self.currents.keys),
            DistortingLoad: len(self.elements),
        }

    def load(self, build: Build, memory: Memory) -> None:
        if not (self.voltages.keys or self.elements):
            return
        steady, grids = build.steady, build.model.part(GridSources)
        orders = np.unique(_signed(np.append(self.voltages.orders, self.currents.orders)))
        driving = np.zeros((build.circuit.lanes, len(orders), steady.net.count), complex)
        fed = np.zeros((*driving.shape[:2], len(self.elements)), complex)
        if self.voltages.keys:
            scale = self.voltages.locked_to(_positive_sequence(grids.emf), grids.elements)
            self.voltages.fill(memory, GridWave, grids.elements, scale)
            memory.fill({GridWave.share: np.ones(3)})
            inner = steady.net.start[grids.branches][self.voltages.owners(grids.elements)]
            np.add.at(driving.T, inner, self.voltages.spread(scale, orders).T)
        if self.elements:
            self.currents.fill(memory, LoadWave, self.elements, np.ones(1))
            scale = self.currents.locked_to(self._load_sources(build, memory), self.elements)
            owners = self.currents.owners(self.elements)
            np.add.at(fed.T, owners, -self.currents.spread(scale, orders).T)
            np.add.at(driving.T, steady.net.end[self.branches], fed.T)
        network = HarmonicNetwork(steady, orders, orders % 3 == 0)
        modes = fed[..., None] * SEQUENCES.T[np.where(orders % 3, 0, 2), None]
        start_with(build, memory, network.ripple(network.voltages(driving), self.branches, modes))

    def _load_sources(self, build: Build, memory: Memory) -> Array:
        """Start the trackers, and return the loads' fundamental currents."""
        steady, own = build.steady, DistortingLoad
        branches = [consumer.branch for consumer in self.consumers]
        sign = np.array([-1.0 if consumer.is_follower else 1.0 for consumer in self.consumers])
        i = sign * _positive_sequence(steady.currents[1][:, branches])
        memory.fill(
            {
                own.source: [steady.source_rows[branch] for branch in self.branches],
                own.branch: branches,
                own.sign: sign,
                own.rough: i,
                own.fundamental: i,
                own.speed: steady.flow.speed[:, [c.bus_node for c in self.consumers]],
                own.present: 1,
                own.gate: 1,
            }
        )
        return np.asarray(i)

    def notice(self, run: Run, event: Event) -> None:
        """Let a grid's waves sag with each phase of its fundamental."""
        if self.voltages.keys and isinstance(event, GridSag):
            grids = run.model.part(GridSources)
            rows = self.voltages.owners(grids.elements)
            emf = run.get(GridState.cosine, rows) - 1j * run.get(GridState.sine, rows)
            share = np.abs((emf @ CLARKE) / (grids.emf[run.lane, rows] @ CLARKE))
            run.put({GridWave.share: share}, ALL)

    def carry_over(self, old: Assembly, new: Assembly, structs: Sequence[type[Struct]]) -> None:
        before = old.part(Harmonics)
        for struct, pairs in (
            (GridWave, matched_rows(before.voltages.keys, self.voltages.keys)),
            (DistortingLoad, matched_rows(before.elements, self.elements)),
        ):
            new.memory.copy_rows(old.memory, old.memory.lane_fields(struct), pairs)
