"""Instances of one structure, built into lanes of the solver's memory and ready to step."""

import copy
import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..components.base.assembly import Assembly, Build
from ..components.base.component import Component
from ..components.base.program import program_of
from ..components.grid_source import GridSources
from ..components.inverter.component import Inverters
from ..components.microgrid_controller.component import MicrogridController, Orders
from ..components.sensor.component import Sensors
from ..components.sensor.state import SensorState
from ..core.arrays import Array
from ..core.errors import ScenarioError
from ..network.build import wire_network
from ..network.network import Network
from ..simd.memory import Memory
from ..solver.compiled import TimeLoop
from ..solver.state import SolverState
from ..solver.steady_state import SteadyState
from .binding import ScenarioInstance, structure

_NAMED_IN_A_NOTE = 5
_MOST_ROUNDS = 40
_SETTLED_PU = 1e-6

Offsets = dict[type, Array]


class CompiledModel(Assembly):
    """Only `memory`, `tapes` and the parts' `lane_arrays` change during a run."""

    parts: dict[type, Component]

    def build(
        self,
        instances: Sequence[ScenarioInstance],
        width: int,
        offsets: Offsets,
        kept: dict[str, Any],
    ) -> Build:
        """Take every component through its stages. `offsets` is their guess at the start."""
        first, scenarios = instances[0], [instance.scenario for instance in instances]
        self.step_s, self.offsets = first.scenario.solver_step_s, offsets
        self.structure, self.program = structure(first), program_of(first.scenario, first.network)
        wiring = wire_network(first.network, first.needs, scenarios, [x.cuts for x in instances])
        self.circuit, self.parts, self.memo = wiring.circuit, {}, {}
        build = Build(self, instances, wiring, offsets, kept)
        for component in self.program.kinds:
            self.parts[component] = component(build)
        for part in self.parts.values():
            part.stamp(build)
        build.steady = steady = SteadyState(self.circuit, build.demand, self.step_s)
        for part in self.parts.values():
            part.settle(build)
        rows = steady.rows()
        for part in self.parts.values():
            rows |= part.rows()
        self.memory = Memory(self.program.structs, width, len(instances) // width, rows)
        steady.load(self.memory)
        for part in self.parts.values():
            part.load(build, self.memory)
        self.node_rows, self.node_order = steady.node_rows, steady.order
        self.start_v = steady.mode_voltages
        self.notes = first.network.notes + self._assumptions(first.network)
        return build

    @property
    def time_loop(self) -> TimeLoop:
        return self.program.time_loop(self.memory.width)

    @property
    def full_scale(self) -> Array:
        """Each signal's full scale, over (lane, sensor, column)."""
        return self.part(Sensors).full_scale

    @property
    def sensor_v(self) -> Array:
        """Each sensor's nominal voltage, over (lane, sensor)."""
        return self.part(Sensors).nominal_v

    def orders(self, lane: int) -> Orders | None:
        return self.part(MicrogridController).orders(self.memory, lane)

    def is_connected(self, lane: int) -> bool:
        """Return whether any inverter reaches a grid, once the breakers have done as told."""
        fed = self.reached(lane, tuple(self.part(GridSources).nodes))
        return any(self.circuit.bus_nodes[bus] in fed for bus in self.part(Inverters).buses)

    def include(self, component: Any, kind: type) -> int:
        if kind not in self.program.kinds[component]:
            self.program = self.program.including(component, kind)
        return self.program.kinds[component].index(kind)

    def copied(self, step: int) -> "CompiledModel":
        """Return a model that shares only what never changes, with the tape up to `step`."""
        model = copy.copy(self)
        model.memory, model.tapes = copy.copy(self.memory), self.tapes.copied(step)
        model.place_tapes()
        model.parts = dict(self.parts)
        for kind, part in self.parts.items():
            if part.lane_arrays:
                model.parts[kind] = own = copy.copy(part)
                vars(own).update({name: getattr(part, name).copy() for name in part.lane_arrays})
        return model

    def adopt(self, lane: int, other: "CompiledModel", source: int) -> None:
        """Put a lane at the start of a run that a model of the same structure holds ready."""
        self.memory.adopt(lane, other.memory, source)
        for kind, part in self.parts.items():
            for name in part.lane_arrays:
                getattr(part, name)[lane] = getattr(other.parts[kind], name)[source]
        if self.tapes.lengthen_leads(other.tapes):
            self.reserve(self.tapes.last_step)

    def make_ready(self) -> None:
        """Run the start kernels, which work on whole blocks only, but sample nothing."""
        self.reserve(0)
        self.memory.fill({SolverState.due: 1})
        self.stand_still()
        self.memory.fill({SolverState.due: -1})

    def stand_still(self) -> None:
        """Let the kernel do all that is due now, and no step."""
        memory = self.memory
        self.time_loop(
            memory.data, self.tapes.array, np.zeros(memory.blocks, int), 0, memory.blocks
        )

    def reserve(self, last_step: int, kept_from_step: int = 0) -> None:
        self.tapes.reserve(last_step, kept_from_step)
        self.place_tapes()

    def place_tapes(self) -> None:
        self.memory.fill({SensorState.first_row: self.tapes.first_rows})

    def _assumptions(self, network: Network) -> list[str]:
        notes = []
        for assumption, elements in self.circuit.assumptions.items():
            unique = list(dict.fromkeys(elements))
            for kind in dict.fromkeys(element.kind for element in unique):
                own = [element for element in unique if element.kind == kind]
                whom = f"{len(own)} {kind}s"
                if len(own) <= _NAMED_IN_A_NOTE:
                    whom = f"{kind} {', '.join(map(network.short_name, own))}"
                notes.append(f"Assumed {assumption} for {whom}.")
        return notes


@contextmanager
def _without_collecting() -> Iterator[None]:
    """A circuit's many objects would set off passes over all of the process's, which free none."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_without_collecting()
def settled_model(instances: Sequence[ScenarioInstance], width: int) -> CompiledModel:
    """Build a model until its start stands still, as a controller, DC side or boundary moves it."""
    offsets: Offsets | None = {}
    kept: dict[str, Any] = {}
    for _ in range(_MOST_ROUNDS):
        model = CompiledModel()
        offsets = _corrected(model, model.build(instances, width, offsets or {}, kept))
        if offsets is None:
            for part in model.parts.values():
                part.refuse_start()
            return model
    cause = (
        "finds no steady state to start from; its inverters may be too small for its load or target"
    )
    raise ScenarioError(("controller" if instances[0].scenario.controller else "inverters",), cause)


def _corrected(model: CompiledModel, build: Build) -> Offsets | None:
    """Look at t = 0 in a copy, and correct each lane that is not at rest, if there is one."""
    if not (moving := [part for part in model.parts.values() if part.moves_start]):
        return None
    probe = model.copied(0)
    probe.stand_still()
    new = [part.correction(build, probe) for part in moving]
    old = [build.offsets(part, x.shape[1]) for part, x in zip(moving, new, strict=True)]
    moves = np.abs(np.hstack(new) - np.hstack(old)).max(axis=1, keepdims=True) > _SETTLED_PU
    if not moves.any():
        return None
    return {
        type(part): np.where(moves, *both) for part, *both in zip(moving, new, old, strict=True)
    }
