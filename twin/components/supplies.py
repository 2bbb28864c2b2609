"""What grids and generators share: an EMF behind an impedance, which the power flow fixes."""

from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar

import numpy as np

from ..core.arrays import Array
from ..network.circuit import Supply
from ..network.modes import space_vector
from ..simd.layout import Struct
from ..simd.memory import ALL
from ..simd.values import Phasor, Triple, conjugate, kernel
from ..solver.state import SolverState
from ..solver.steady_state import SteadyState
from .base.assembly import Assembly, Build
from .base.component import Component, matched_rows, nominal_rotor
from .base.run import Run

METER_TIME_S = 0.02


@kernel
def metered(state: SolverState, power: Phasor, v: Triple, i: Triple) -> Phasor:
    """Return a filtered power, in VA, one step later."""
    return power + state.step_s / METER_TIME_S * (
        space_vector(v) * conjugate(space_vector(i)) - power
    )


class Supplies(Component):
    """Some of the circuit's supplies, with a row for each."""

    State: ClassVar[type[Struct]]
    turning: ClassVar[tuple[str, ...]] = ("rotor",)  # its phasors that turn with the network

    def __init__(self, build: Build, supplies: list[Supply]) -> None:
        self.supplies, self.branches = supplies, [supply.branch for supply in supplies]
        self.elements = [supply.element for supply in supplies]
        self.nodes = [build.circuit.branches[branch].end for branch in self.branches]

    def settle(self, build: Build) -> None:
        """Find the EMF behind each impedance that the power flow has left out."""
        steady, net, v = build.steady, build.steady.net, build.steady.v[..., 0]
        behind = [x for x in self.supplies if not build.circuit.branches[x.branch].in_flow]
        rows = [supply.branch for supply in behind]
        bus_v, power = v[:, net.end[rows]], steady.flow.held_power[:, [x.hold for x in behind]]
        i = np.conj(power / np.where(bus_v == 0, np.inf, bus_v))
        v[:, net.start[rows]] = bus_v + i / steady.y[:, rows, 0]

    def start_phasors(self, steady: SteadyState) -> tuple[Array, Array, Array]:
        """Return each EMF and current by mode, and the power at each terminal."""
        v, i = steady.mode_voltages, steady.currents[0][:, self.branches]
        power = 0.5 * (v[:, self.nodes] * i.conj()).sum(axis=-1)
        return v[:, steady.net.start[self.branches]], i, power

    def rows(self) -> Mapping[type[Struct], int]:
        return {self.State: len(self.supplies)}

    def forming_nodes(self, run: Run) -> Iterable[int]:
        return self.nodes

    def carry_over(self, old: Assembly, new: Assembly, structs: Sequence[type[Struct]]) -> None:
        for field in map(self.State.field, self.turning):
            new.memory.fill({field: new.memory.get(0, field, ALL) * nominal_rotor(old)})
        rows = matched_rows(old.part(type(self)).elements, self.elements)
        new.memory.copy_rows(old.memory, old.memory.lane_fields(self.State), rows)
