"""Adding harmonics to a model's state at t = 0."""

from ...simd.memory import Memory
from ...solver.ripple import Ripple
from ...solver.state import BranchState, NodeState, VoltageSource
from ..base.assembly import Build
from ..saturation.component import Cores
from ..sensor.component import Sensors

STARTED_BEFORE = (Sensors, Cores)  # what a caller `needs`


def start_with(build: Build, memory: Memory, ripple: Ripple) -> None:
    steady, v = build.steady, ripple.v.real.sum(axis=1)
    memory.add(NodeState.v, v[:, steady.order])
    memory.add(VoltageSource.emf, v[:, steady.net.start[list(steady.source_rows)]])
    memory.add(BranchState.h, ripple.through.real.sum(axis=1))
    build.model.part(Sensors).start_with(build, memory, ripple)
    build.model.part(Cores).start_with(memory, ripple)
