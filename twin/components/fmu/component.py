"""FMUs in the solver's memory, and the instances that each run has of them."""

import copy
import math
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...core.errors import ComponentFailure, ScenarioError, at_place
from ...network.network import Network
from ...scenario.distributions import stream_key
from ...scenario.set_points import bounds_of
from ...simd.compiling import Kernel
from ...simd.layout import Struct
from ...simd.memory import ALL, Cell, Memory
from ...solver.state import NONE, SolverState
from ...solver.step import Stage
from ..base.actions import Event
from ..base.assembly import Assembly, Build
from ..base.component import Component, register_component
from ..base.run import Run
from ..sensor.component import Sensors
from .exchanging import exchange
from .instance import Instance
from .package import Package
from .ports import Ports, Wire, ports_of
from .settings import WithFmus
from .state import FmuState, FmuTables, InputState, OutputState, Pending

_MOST_EXCHANGES_A_STEP = 1000
_MOST_PENDING = 2**22  # numbers on the command link, in each lane
_PROBE = 0.123  # a set-point that no field takes by chance


@dataclass
class Instances:
    """A run's own instance of each FMU."""

    own: list[Instance] = field(default_factory=list)

    def __copy__(self) -> "Instances":
        return Instances(list(map(copy.copy, self.own)))

    def attach(self, run: Run) -> None:
        run.put({FmuState.block: [instance.block.ctypes.data for instance in self.own]}, ALL)


class _Target(NamedTuple):
    """A field that an FMU's commands write."""

    offset: int
    is_single: bool
    cell: Cell
    cut: Cell
    low: float
    high: float


def _interval_s(scenario: WithFmus, row: int, package: Package) -> float:
    step_s = scenario.solver_step_s
    interval_s = scenario.fmus[row].interval_s or package.description.step_s or step_s
    if interval_s * _MOST_EXCHANGES_A_STEP < step_s:
        cause = f"is {interval_s:g}, under 1/{_MOST_EXCHANGES_A_STEP} of the step; shorten step_s"
        raise ScenarioError(("fmus", row, "interval_s"), cause)
    return interval_s


def _longest_trip_s(scenario: WithFmus) -> float:
    """Return how long a command can be under way, rounded up so that more lanes agree on it."""
    if (link := scenario.commands) is None:
        return 0.0
    trip_s = link.delay_s + link.jitter_s + (1 / link.rate_hz if link.rate_hz else 0.0)
    return math.pow(2, math.ceil(math.log2(trip_s + 2 * scenario.solver_step_s)))


@register_component
class Fmus(Component):
    """Controllers that are FMUs. They read sensors as received, and command over the command link.

    docs/studies/fmus.md gives their timing.
    """

    name, needs = "fmus", (Sensors,)
    structs = (FmuTables, FmuState, InputState, OutputState, Pending)
    is_optional = True

    @classmethod
    def is_used(cls, scenario: WithFmus, network: Network) -> bool:
        return bool(scenario.fmus)

    @classmethod
    def kernels(cls, kinds: Sequence[type]) -> Mapping[Stage, Kernel]:
        return {Stage.DECIDE: exchange}

    @classmethod
    def structure(cls, scenario: WithFmus) -> Hashable:
        return tuple(
            (
                x.file,
                x.interval_s,
                *x.wires("inputs"),
                *x.wires("outputs"),
                _longest_trip_s(scenario),
            )
            for x in scenario.fmus
        )

    def __init__(self, build: Build) -> None:
        scenario: WithFmus = build.first.scenario
        self._lanes = [_ports(x.scenario, x.fmus) for x in build.instances] if scenario.fmus else []
        self._intervals_s = np.array(
            [_interval_s(scenario, *x) for x in enumerate(build.first.fmus)]
        )

    def settle(self, build: Build) -> None:
        """Every unit can be asked for its fields by now."""
        if not self._lanes:
            return
        self._targets = [_targets(build.model, x.outputs, k) for k, x in enumerate(self._lanes[0])]
        trip_s = _longest_trip_s(build.first.scenario)
        self._packets = np.ceil(trip_s / self._intervals_s).astype(int) + 1
        self._pending = self._packets * list(map(len, self._targets))
        if self._pending.sum() > _MOST_PENDING:
            cause = f"would hold over {_MOST_PENDING:,} of the FMUs' outputs; lengthen interval_s"
            raise ScenarioError(("commands",), cause)

    def rows(self) -> Mapping[type[Struct], int]:
        if not self._lanes:
            return {}
        return {
            FmuState: len(self._targets),
            InputState: sum(len(ports.inputs) for ports in self._lanes[0]),
            OutputState: sum(map(len, self._targets)),
            Pending: int(self._pending.sum()),
        }

    def load(self, build: Build, memory: Memory) -> None:
        if not self._lanes:
            return
        own, rows = FmuState, range(len(self._targets))
        inputs = np.array([len(ports.inputs) for ports in self._lanes[0]])
        outputs = np.array(list(map(len, self._targets)))
        memory.fill(
            {
                own.first_input: inputs.cumsum() - inputs,
                own.end_input: inputs.cumsum(),
                own.first_output: outputs.cumsum() - outputs,
                own.end_output: outputs.cumsum(),
                own.first_pending: self._pending.cumsum() - self._pending,
                own.packets: self._packets,
                own.interval_s: self._intervals_s,
                own.interval: self._intervals_s / build.step_s,
            }
        )
        if build.first.scenario.commands:
            links, step_s = [scenario.commands for scenario in build.scenarios], build.step_s
            memory.fill(
                {
                    own.key: [
                        [stream_key(x.seed, f"fmu/{k}") for k in rows] for x in build.instances
                    ],
                    own.period: [[1 / (x.rate_hz * step_s) if x.rate_hz else 0] for x in links],
                    own.delay: [[x.delay_s / step_s] for x in links],
                    own.jitter: [[x.jitter_s / step_s] for x in links],
                    own.loss: [[x.loss_pu] for x in links],
                }
            )
        self._load_inputs(build.first.scenario, memory)
        self._load_outputs(memory)

    def _load_inputs(self, scenario: WithFmus, memory: Memory) -> None:
        lanes = [[wire for ports in lane for wire in ports.inputs] for lane in self._lanes]
        if wires := lanes[0]:
            sensors, columns = np.array([scenario.signal_position(x.name) for x in wires]).T
            memory.fill(
                {
                    InputState.sensor: sensors,
                    InputState.column: columns,
                    InputState.offset: [wire.offset for wire in wires],
                    InputState.is_single: [wire.is_single for wire in wires],
                    InputState.scale: [[wire.scale for wire in lane] for lane in lanes],
                }
            )

    def _load_outputs(self, memory: Memory) -> None:
        def scales(lane: list[Ports]) -> Iterator[float]:
            for ports, targets in zip(lane, self._targets, strict=True):
                yield from (wire.scale for wire in ports.outputs)
                yield from [1.0] * (len(targets) - len(ports.outputs))

        own, targets = OutputState, [target for each in self._targets for target in each]
        offsets, are_single, cells, cuts, lows, highs = zip(*targets, strict=True)
        memory.fill(
            {
                own.offset: offsets,
                own.is_single: are_single,
                own.scale: [list(scales(lane)) for lane in self._lanes],
                own.slot: [memory.slot(*cell) for cell in cells],
                own.cut_slot: [memory.slot(*cell) for cell in cuts],
                own.low: lows,
                own.high: highs,
            }
        )

    def begin(self, run: Run) -> None:
        if not self._lanes:
            return
        scenario, packages = run.instance.scenario, run.instance.fmus
        instances = run.kept(Instances)
        for k, (package, ports) in enumerate(
            zip(packages, _ports(scenario, packages), strict=True)
        ):
            try:
                instances.own.append(Instance(package, ports))
            except ComponentFailure as failure:
                raise ScenarioError(
                    ("fmus", k), f"{failure.who} fails at 0 s: {failure.cause}"
                ) from None
            _note_slow_sensors(run, package, ports, self._intervals_s[k])
        instances.attach(run)

    def alarms(self, run: Run) -> Iterable[Event]:
        for row, instance in enumerate(run.kept(Instances).own if self._lanes else ()):
            if failure := instance.fault():
                run.put({FmuState.block: 0}, row)  # an idle lane runs on without it
                raise failure
        return ()


def _ports(scenario: WithFmus, packages: Sequence[Package]) -> list[Ports]:
    found = []
    for k, (fmu, package) in enumerate(zip(scenario.fmus, packages, strict=True)):
        with at_place("fmus", k):
            found.append(ports_of(fmu, package))
    return found


def _targets(model: Assembly, outputs: Sequence[Wire], row: int) -> list[_Target]:
    """Return each output's field, and then those that change with them, as a device's mode does."""
    own, beside = [], dict[Cell, _Target]()
    for wire in outputs:
        owner, _, key = wire.name.partition(".")
        cells = model.set_point_cells(owner, {key: _PROBE})
        cut = model.cell(owner, "is_cut") or Cell(SolverState.zero, 0)
        if len(plain := [cell for cell, value in cells.items() if value == _PROBE]) != 1:
            cause = f"an FMU cannot give {key}; set it with an event"
            raise ScenarioError(("fmus", row, "outputs", wire.variable), cause)
        own.append(_Target(wire.offset, wire.is_single, plain[0], cut, *bounds_of(key)))
        beside |= {cell: _Target(NONE, False, cell, cut, x, x) for cell, x in cells.items()}
    return own + [x for cell, x in beside.items() if all(cell != other.cell for other in own)]


def _note_slow_sensors(run: Run, package: Package, ports: Ports, interval_s: float) -> None:
    scenario = run.instance.scenario
    for name in dict.fromkeys(wire.name.partition(".")[0] for wire in ports.inputs):
        rate_hz = scenario.rate_of(scenario.sensors[scenario.sensor_row(name)])
        if rate_hz * max(interval_s, scenario.solver_step_s) < 0.999:
            run.note(
                f"{package.name} steps {1 / interval_s:g} times a second, but sensor {name} has a "
                f"rate_hz of {rate_hz:g}, so the FMU is given each sample more than once."
            )
