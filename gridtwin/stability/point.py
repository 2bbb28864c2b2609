"""An operating point that is held as it stands, and copies of it that run side by side."""

import copy
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..twin.components.grid_source import GridSources, GridState
from ..twin.components.inverter.state import InverterState
from ..twin.components.microgrid_controller.deciding import ControllerState
from ..twin.components.saturation.component import Cores
from ..twin.components.saturation.limbs import CoreState
from ..twin.components.sensor.state import SensorState
from ..twin.components.watermark import WatermarkTables
from ..twin.core.arrays import Floats, Integers
from ..twin.core.errors import InputError, ScenarioError
from ..twin.simd.memory import Memory
from ..twin.simulation.batch import Batch
from ..twin.simulation.binding import ScenarioInstance
from ..twin.simulation.model import CompiledModel
from ..twin.solver.compiled import BATCH_WIDTH
from ..twin.solver.state import BranchState, NodeState, SolverState
from ..twin.solver.step import DIVERGED
from .slots import Slots, sampling_period

_DEAD_PU = 1e-4
_CHUNK_BYTES, _CHUNK_RANGE = 4e6, (16, 256)
_LONGEST_SWITCHING_S = 0.1
_BUSES_FOR_LANES = 50  # a smaller plant would not repay compiling the loop for them


class UnsettledError(InputError):
    """The plant has no steady state near this point."""


@dataclass(frozen=True)
class Island:
    """Nodes that are joined, and so share a frequency."""

    rows: Integers  # in the table of nodes
    grid_speed: float | None  # in pu above nominal, if a grid sets it


@dataclass(frozen=True)
class Point:
    """A moment of a run. No event follows it, and protection no longer acts."""

    model: CompiledModel
    step: int
    look_back_steps: int
    slots: Slots
    instance: ScenarioInstance
    notes: tuple[str, ...]
    is_overdue: bool = False  # protection or the controller would have switched something by now

    @property
    def nominal_cycle(self) -> float:
        """In steps."""
        return 1 / (self.model.circuit.f_hz * self.model.step_s)

    def later(self, steps: int) -> "Point":
        (copies := Copies(self, 1, steps)).advance(steps)
        return replace(
            self, model=copies.model, step=self.step + steps, is_overdue=copies.was_alarmed
        )

    def chunks(self, count: int) -> Iterator[slice]:
        """Split many copies into sets that fit the processor's cache."""
        lane_bytes = self.model.memory.data[0].nbytes / self.model.memory.width
        size = 8 * (int(np.clip(_CHUNK_BYTES / lane_bytes, *_CHUNK_RANGE)) // 8)
        return (slice(first, min(first + size, count)) for first in range(0, count, size))

    def islands(self) -> Iterator[Island]:
        """Yield each live island."""
        model, seen = self.model, set[int]()
        v_pu = np.linalg.norm(model.memory.get(0, NodeState.v, slice(None)), axis=1)
        v_pu /= model.memory.view(NodeState.nominal_v)[0]
        for node in model.circuit.bus_nodes.values():
            if node not in seen and v_pu[model.node_rows[node]] > _DEAD_PU:
                seen |= (nodes := model.reached(0, (node,)))
                grids = [k for k, x in enumerate(model.part(GridSources).nodes) if x in nodes]
                speed = float(model.memory.get(0, GridState.speed, grids[0])) if grids else None
                yield Island(model.node_rows[sorted(nodes)], speed)


class Copies:
    """Copies of a point, a lane for each, with room on the tape for `steps`."""

    def __init__(self, point: Point, count: int, steps: int) -> None:
        old, self.slots, self.count, self.step = point.model.memory, point.slots, count, 0
        blocks = -(-count // old.width)
        self.model = model = copy.copy(point.model)
        model.memory = Memory(old.structs, old.width, blocks, old.counts)
        model.memory.data[:] = old.data[0]
        model.tapes = tapes = copy.copy(model.tapes)
        tapes.array, tapes.last_step = tapes.array[:1], point.step
        model.reserve(point.step + steps + 1, max(point.step - point.look_back_steps, 0))
        tapes.array = np.repeat(tapes.array, blocks * old.width, axis=0)
        block, lane = np.divmod(np.arange(count), old.width)
        self.origins = (block * old.data.shape[1] + lane)[:, None]
        self.data, self._left = model.memory.data.reshape(-1), np.zeros(blocks, int)
        self._loop, self.was_alarmed = model.time_loop, False

    def advance(self, steps: int) -> None:
        memory, left = self.model.memory, self._left
        left.fill(steps)
        while self._loop(memory.data, self.model.tapes.array, left, 0, len(left)):
            if DIVERGED in left:
                raise UnsettledError("the run diverges from this point")
            memory.fill({SolverState.is_alarmed: 0})
            self.was_alarmed = True
        self.step += steps

    def addresses(self, slots: Integers) -> Integers:
        """Return where slots now lie. Added to `origins`, those in memory index `data`."""
        return self.slots.addresses(self.model.memory, self.model.tapes.array.shape[2])[slots]

    def read(self, slots: Integers) -> Floats:
        """Return slots, which must be in order, over (copy, slot)."""
        in_memory, on_tape, tape = self._places(slots)
        return np.hstack([self.data.take(in_memory), tape[:, on_tape]])

    def write(self, slots: Integers, values: Floats) -> None:
        in_memory, on_tape, tape = self._places(slots)
        self.data[in_memory], tape[:, on_tape] = np.hsplit(values, [in_memory.shape[1]])

    def _places(self, slots: Integers) -> tuple[Integers, Integers, Floats]:
        in_memory, on_tape = np.split(
            self.addresses(slots), [np.searchsorted(slots, self.slots.in_memory)]
        )
        tape = self.model.tapes.array[: self.count].reshape(self.count, -1)
        return self.origins + in_memory, on_tape, tape


def point_of(instance: ScenarioInstance, at_s: float = 0.0, in_lanes: bool = False) -> Point:
    """Run a scenario up to a time, and hold it there. A large plant's copies always share lanes."""
    if not 0 <= at_s <= instance.scenario.duration_s:
        end_s = instance.scenario.duration_s
        raise InputError(f"at_s is {at_s:g}, but should be from 0 to duration_s, {end_s:g}")
    if instance.fmus:
        cause = f"{instance.fmus[0].name} keeps its states to itself, so it cannot be linearised"
        raise ScenarioError(("fmus", 0), cause)
    in_lanes |= len(instance.network.tables["bus"]) >= _BUSES_FOR_LANES
    batch = Batch("", [instance], BATCH_WIDTH if in_lanes else 1)
    batch.model.reserve(0)
    batch.advance(0)
    batch.advance(batch.model.step_at(at_s))
    return _held(batch)


def _unsaturate(model: CompiledModel) -> None:
    """Hold the cores' flux at zero. Below the knee it acts on nothing, so it is no state."""
    if integrators := model.part(Cores).integrators:
        model.memory.fill({BranchState.h: 0, BranchState.h_from_u: 0}, integrators)
        model.memory.fill({CoreState.residual: 0, CoreState.side: 0, SolverState.is_stale: 1})


def _held(batch: Batch) -> Point:
    """Hold a batch's first run. Whatever would hide a small change or never repeat is left out."""
    run, step = batch.lanes[0], batch.clock(0)
    model, scenario = batch.model.copied(step), run.instance.scenario
    memory, sensor, notes = model.memory, SensorState, []
    if later := [event.at_s for event in run.events if model.step_at(event.at_s) > step]:
        notes.append(f"Events from {min(later):g} s on are left out; at_s takes a later point.")
    _unsaturate(model)
    if memory.view(InverterState.is_switching).any():
        notes.append("Switching bridges are averaged.")
    if scenario.boundary:
        notes.append("The source at the boundary is held at its present voltage.")
    if any(
        link and (link.jitter_s or link.loss_pu)
        for link in (*scenario.sensors, scenario.controller)
    ):
        notes.append("Links keep their delay, but lose no packets and do not jitter.")
    if scenario.watermark:
        notes.append("The watermark is left out.")
        memory.fill(
            {WatermarkTables.watermark_pu: 0, WatermarkTables.chip: 0, InverterState.dither: 0}
        )
    memory.fill({InverterState.is_switching: 0, GridState.ramp: 0, GridState.gain_slope: 0})
    memory.fill({sensor.is_ideal: 1, sensor.loss: 0, ControllerState.loss: 0})
    memory.fill({sensor.jitter: 0, ControllerState.jitter_periods: 0})

    back = model.step_at(max((attack.look_back_s for attack in run.attacks), default=0.0))
    depths = np.subtract(model.tapes.counts(step), model.tapes.counts(max(step - back, 0))) + 1
    depths += memory.view(sensor.lead)[0] + memory.reals(sensor.delay)[0].astype(int)
    point = Point(model, step, back, Slots(model, depths), run.instance, tuple(notes))
    return _at_rest(point)


def _at_rest(point: Point) -> Point:
    """Let contacts and fading currents finish, and stop midway between two commands."""
    busy = SolverState.is_switching, SolverState.fading_steps, SolverState.damped_steps
    last = point.step + point.model.step_at(_LONGEST_SWITCHING_S)
    while point.step < last and any(point.model.memory.get(0, field) for field in busy):
        point = point.later(math.ceil(point.nominal_cycle))
    period = sampling_period(point.model.memory)
    return point.later((period // 2 - point.step) % period)
