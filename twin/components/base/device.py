"""The short way to add a device: a controlled voltage behind an impedance, at one bus."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ...core.errors import InputError, suggest
from ...core.signals import add_channels
from ...network.circuit import Injection, per_lane
from ...network.modes import space_vector, three_wire
from ...network.network import Network
from ...network.phasors import detuned
from ...network.references import live_bus
from ...network.rows import Element
from ...scenario.schema import BaseScenario
from ...scenario.set_points import add_set_points
from ...scenario.units import RESERVED_KEYS, SECTIONS, DeviceSettings
from ...simd.compiling import Kernel
from ...simd.layout import Struct, fields_of
from ...simd.memory import Cell, Memory
from ...simd.rows import table_reader
from ...simd.values import Phasor, Real, kernel
from ...solver.network import current
from ...solver.state import SolverState
from ...solver.step import Stage
from .assembly import Build, Wants
from .component import Component, Metering
from .run import Run


class DeviceState(Struct):
    """The base of a device's own state. Its fields are kept by the device's component."""

    node: int
    branch: int
    source: int


class DevicePoint(NamedTuple):
    """A device's steady state at t = 0, as space vectors in volts and amperes.

    A balanced voltage's space vector is as long as its line-to-line RMS value, and the three-phase
    power is `v * i.conjugate()`.
    """

    v: complex  # at its terminal
    i: complex  # into the bus
    emf: complex  # behind its impedance
    nominal_v: float
    speed: float  # of its island, in pu above nominal


class Device(Component):
    """A three-wire voltage source behind a resistance and an inductance.

    A subclass gives `name`, which becomes a top-level key of scenarios; `Settings` and `State`;
    `impedance_ohm`, `start` and `step`; and any `set_points`, `signals` and `events`. The first
    two of those name `Real` fields of its state.
    """

    Settings: ClassVar[type[DeviceSettings]] = DeviceSettings
    State: ClassVar[type[DeviceState]]
    set_points: ClassVar[tuple[str, ...]] = ()
    signals: ClassVar[tuple[str, ...]] = ()
    is_forming: ClassVar[bool] = False  # whether it holds up an island's voltage by itself

    def impedance_ohm(self, settings: Any, nominal_v: float) -> complex:
        """Return the impedance behind which its voltage stands, at the nominal frequency."""
        raise NotImplementedError

    def power_va(self, settings: Any) -> complex:
        """Return P + jQ, which it gives its bus at the start."""
        return 0

    def start(self, settings: Any, point: DevicePoint) -> Mapping[str, complex]:
        """Return the fields of its state, by name, with which `step` holds this steady state."""
        raise NotImplementedError

    @staticmethod
    def step(state: SolverState, own: Any, v: Phasor, i: Phasor) -> Phasor:
        """A kernel: advance `own` by one step, and return the voltage for the end of that step."""
        raise NotImplementedError

    @classmethod
    def register(cls) -> None:
        for key in ("name", "State"):
            if not hasattr(cls, key):
                raise InputError(f"{cls.__name__} needs a {key}")
        if cls.name in RESERVED_KEYS:
            raise InputError(f"scenarios already have the key {cls.name!r}; choose another name")
        for key in (*cls.set_points, *cls.signals):
            if fields_of(cls.State).get(key) is not Real:
                raise InputError(f"{cls.State.__name__} needs a field {key}: Real")
        cls.Settings.model_rebuild()
        add_channels(cls.signals)
        add_set_points(cls.set_points, cls.Settings)
        super().register()
        SECTIONS.add(cls.name, cls, None)

    @classmethod
    def structs_of(cls, kinds: Sequence[type]) -> Sequence[type[Struct]]:
        return (cls.State,)

    @classmethod
    def kernels(cls, kinds: Sequence[type]) -> Mapping[Stage, Kernel]:
        rows, step = table_reader(cls.State), kernel(cls.step)

        def drive(state: SolverState) -> None:
            for own in rows(state):
                v, i = state.nodes[own.node].v, current(state, state.branches[own.branch])
                emf = step(state, own, space_vector(v), space_vector(i))
                state.sources[own.source].emf = three_wire(emf)

        return {Stage.DRIVE: kernel(drive)}

    @classmethod
    def want(cls, scenario: BaseScenario, network: Network, wants: Wants) -> None:
        for row, settings in enumerate(scenario.sections.get(cls.name, ())):
            live_bus(network, settings.bus, (cls.name, row, "bus"))

    @classmethod
    def structure(cls, scenario: BaseScenario) -> Hashable:
        return tuple((own.name, own.bus) for own in scenario.sections.get(cls.name, ()))

    def __init__(self, build: Build) -> None:
        self._lanes = [scenario.sections.get(self.name, []) for scenario in build.scenarios]
        self.units = {settings.name: row for row, settings in enumerate(self._lanes[0])}
        self._nodes: list[int] = []
        self._branches: list[int] = []
        self._injections: list[int] = []

    def stamp(self, build: Build) -> None:
        circuit = build.circuit
        for lanes in zip(*self._lanes, strict=True):
            element, label = Element("device", lanes[0].name), f"device {lanes[0].name}"
            bus = int(build.wiring.network.find("bus", lanes[0].bus).element.key)
            node, volts = build.wiring.terminal(element, bus), build.wiring.bus_voltage(bus)
            y = 1 / per_lane([complex(self.impedance_ohm(own, volts)) for own in lanes])
            power = per_lane([complex(self.power_va(own)) for own in lanes])
            self._nodes.append(node)
            self._branches.append(circuit.add_source(element, "emf", label, node, y, 0))
            self._injections.append(len(circuit.injections))
            circuit.injections.append(Injection(label, node, power, 0, 0, math.nan, False))

    def settle(self, build: Build) -> None:
        steady, nodes, branches = build.steady, self._nodes, self._branches
        v, inner = steady.v[:, nodes, 0], steady.net.start[branches]
        self._i = np.conj(steady.flow.injected_power[:, self._injections] / v)
        y = detuned(steady.y[:, branches, 0], steady.stretch(nodes))
        steady.v[:, inner, 0] = v + self._i / y
        steady.flow.speed[:, inner] = steady.flow.speed[:, nodes]

    def rows(self) -> Mapping[type[Struct], int]:
        return {self.State: len(self.units)}

    def load(self, build: Build, memory: Memory) -> None:
        steady, own, nodes = build.steady, self.State, self._nodes
        sources = [steady.source_rows[branch] for branch in self._branches]
        memory.fill(
            {own.node: steady.node_rows[nodes], own.branch: self._branches, own.source: sources}
        )
        emf, nominal_v = steady.v[:, steady.net.start[self._branches], 0], steady.nominal_v
        columns = (
            steady.v[:, nodes, 0],
            self._i,
            emf,
            nominal_v[:, nodes],
            steady.flow.speed[:, nodes],
        )
        for lane, section in enumerate(self._lanes):
            for row, settings in enumerate(section):
                point = DevicePoint(*(column.item(lane, row) for column in columns))
                memory.put(lane, named_fields(own, self.start(settings, point)), row)

    def forming_nodes(self, run: Run) -> Iterable[int]:
        return self._nodes if self.is_forming else ()

    def cell(self, unit: str, key: str) -> Cell | None:
        field = self.State.field(key) if unit in self.units else None
        return field and Cell(field, self.units[unit])

    def metering(self, unit: str, side: str) -> Metering | None:
        if unit not in self.units:
            return None
        if side == "internal":
            cells = {key: Cell(self.State.field(key), self.units[unit]) for key in self.signals}
            return Metering(dict.fromkeys(self.signals, 1.0), cells=cells)
        ratings = [getattr(lane[self.units[unit]], "rating_va", math.nan) for lane in self._lanes]
        return Metering({"p_w": ratings})


def named_fields(struct: type[Struct], values: Mapping[str, Any]) -> dict[Any, Any]:
    """Turn a plug-in's names into fields."""
    for name in values:
        if struct.field(name) is None:
            known = suggest(name, fields_of(struct))
            raise InputError(f"{struct.__name__} has no field {name!r}{known}")
    return {struct.field(name): value for name, value in values.items()}
