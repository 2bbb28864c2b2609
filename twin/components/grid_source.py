"""External grids and extended wards, and their disturbances."""

import cmath
import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Literal

import numpy as np

from ..core.errors import Place, ScenarioError
from ..network.modes import CLARKE
from ..network.network import Network
from ..network.references import named_grid, resolve
from ..network.rows import Element
from ..scenario.fields import (
    NonNegative,
    Number,
    Positive,
    Reference,
    described,
    one_of,
    phase_letters,
)
from ..scenario.schema import BaseScenario
from ..simd.compiling import Kernel
from ..simd.layout import Struct, Table
from ..simd.memory import Memory
from ..simd.values import Phasor, Real, Triple, kernel
from ..solver.network import current
from ..solver.rotation import turned, waveform
from ..solver.state import BranchState, SolverState
from ..solver.step import Stage
from .base.actions import Event
from .base.assembly import Assembly, Build, Wants
from .base.component import matched_rows, register_component
from .base.run import Change
from .supplies import Supplies, metered


class GridState(Struct):
    """A grid, or the Thevenin source at a boundary."""

    source: int
    is_boundary: int
    rotor: Phasor
    speed: Real  # pu above nominal
    ramp: Real  # pu/s
    gain: Phasor  # on the EMF at the start
    cosine: Triple  # the EMF is cosine * Re(rotor) + sine * Im(rotor)
    sine: Triple
    gain_slope: Phasor  # of a boundary
    power: Phasor  # of a boundary, filtered, in VA


class GridTables(SolverState):
    """The solver's state, with the grids."""

    grids: Table[GridState]


@kernel
def _drive(state: GridTables) -> None:
    for grid in state.grids:
        source = state.sources[grid.source]
        if grid.is_boundary:
            branch = state.branches[source.branch]
            grid.power = metered(
                state, grid.power, state.nodes[branch.end].v, current(state, branch)
            )
            grid.gain += state.step_s * grid.gain_slope
        change = state.step_s * grid.ramp
        grid.rotor = rotor = turned(state, grid.rotor, grid.speed + 0.5 * change)
        grid.speed += change
        source.emf = waveform(grid.cosine, grid.sine, rotor * grid.gain)


class GridEvent(Event):
    """An event that acts on an external grid."""

    ext_grid: Reference | None = described("The external grid; by default, every one.", None)

    def element_in(self, network: Network, place: Place = ()) -> Element | None:
        element = named_grid(network, self.ext_grid, place)
        for row in [network[element]] if element else network.rows("ext_grid"):
            if row.get("is_played"):
                raise ScenarioError(place, f"{row} follows a recording, so no event can change it")
        return element

    def apply(self, change: Change) -> None:
        named = self.element_in(change.run.instance.network)
        for row, element in enumerate(change.run.model.part(GridSources).elements):
            if named in (None, element):
                self.disturb(change, row, element)

    def disturb(self, change: Change, row: int, element: Element) -> None:
        raise NotImplementedError


class GridSag(GridEvent):
    """Scales the voltage behind the grid's impedance."""

    type: Literal["grid_sag"]
    v_pu: NonNegative = described("The share that remains; above 1 is a swell.", le=2)
    phases: Annotated[str, phase_letters("abc")] = described("The phases that sag.", "abc")

    def disturb(self, change: Change, row: int, element: Element) -> None:
        run = change.run
        whole = CLARKE.T @ run.model.part(GridSources).emf[run.lane, row]
        phases = CLARKE.T @ (run.get(GridState.cosine, row) - 1j * run.get(GridState.sine, row))
        for k in map("abc".index, self.phases):
            phases[k] = change.layered((element, "sag", k), phases[k], whole[k] * self.v_pu)
        run.put(
            {GridState.cosine: CLARKE @ phases.real, GridState.sine: -CLARKE @ phases.imag}, row
        )
        run.damp()


class PhaseJump(GridEvent):
    """Turns the voltage behind the grid's impedance."""

    type: Literal["phase_jump"]
    angle_deg: Number = described("The jump; positive leads.")

    def disturb(self, change: Change, row: int, element: Element) -> None:
        turn = cmath.rect(1, math.radians(self.angle_deg if change.starts else -self.angle_deg))
        change.run.put({GridState.rotor: change.run.get(GridState.rotor, row) * turn}, row)
        change.run.damp()


class FrequencyRamp(GridEvent):
    """Ramps the grid's frequency at a fixed rate of change (RoCoF), and leaves it there."""

    type: Literal["frequency_ramp"]
    rate_hz_per_s: Number = described("The slope.", ge=-1000, le=1000)

    def disturb(self, change: Change, row: int, element: Element) -> None:
        run, slope = change.run, self.rate_hz_per_s / change.run.model.circuit.f_hz
        ramp = change.layered((element, "ramp"), run.get(GridState.ramp, row), slope)
        run.put({GridState.ramp: ramp}, row)


class GridStrength(GridEvent):
    """Steps the grid's impedance, at the same R/X, and leaves the voltage behind it as it is."""

    type: Literal["grid_strength"]
    s_sc_va: Positive | None = described("The new short-circuit power.", None)
    impedance_scale: Positive | None = described(
        "Instead, a factor on the impedance at the start.", None, ge=1e-6, le=1e6
    )

    _check_strength = one_of("s_sc_va", "impedance_scale")

    def check(self, scenario: BaseScenario) -> None:
        if scenario.boundary:
            raise ScenarioError((), "cannot step a grid's strength in a scenario with a boundary")

    def disturb(self, change: Change, row: int, element: Element) -> None:
        if element.kind != "ext_grid":
            return
        run, grids = change.run, change.run.model.part(GridSources)
        volts = run.model.circuit.nodes[grids.nodes[row]].nominal_v
        start_va = volts**2 * abs(grids.y[run.lane, row])
        wanted = start_va / self.s_sc_va if self.s_sc_va else self.impedance_scale
        scale = change.layered((element, "strength"), grids.impedance_scale[run.lane, row], wanted)
        grids.scale_impedance(run.model.memory, run.lane, row, scale)
        run.damp()


@register_component
class GridSources(Supplies):
    """Ideal three-phase EMFs behind their short-circuit impedances.

    Each turns at the nominal frequency, until an event ramps it, and is sized so that its bus
    starts at the power flow's voltage.
    """

    name, State = "grid_sources", GridState
    structs = (GridTables,)
    events = (GridSag, PhaseJump, FrequencyRamp, GridStrength)
    lane_arrays = ("emf", "y", "impedance_scale")

    @classmethod
    def kernels(cls, kinds: Sequence[type]) -> Mapping[Stage, Kernel]:
        return {Stage.DRIVE: _drive}

    @classmethod
    def want(cls, scenario: BaseScenario, network: Network, wants: Wants) -> None:
        for k, grid in enumerate(scenario.grids):
            resolve(network, grid, ("grids", k))

    def __init__(self, build: Build) -> None:
        circuit = build.circuit
        super().__init__(build, [x for x in circuit.supplies if x.element.kind != "gen"])
        self.y = circuit.stacked([circuit.branches[branch].y for branch in self.branches])
        self.impedance_scale = np.ones(self.y.shape)  # on 1 / y

    def load(self, build: Build, memory: Memory) -> None:
        self.emf, _, self.start_va = self.start_phasors(build.steady)
        boundary = build.first.outside and build.first.outside.source
        memory.fill(
            {
                GridState.source: [build.steady.source_rows[branch] for branch in self.branches],
                GridState.is_boundary: [element == boundary for element in self.elements],
                GridState.rotor: 1,
                GridState.gain: 1,
                GridState.power: self.start_va,
                GridState.cosine: self.emf.real,
                GridState.sine: -self.emf.imag,
            }
        )

    def scale_impedance(self, memory: Memory, lane: int, row: int, scale: float) -> None:
        """Give one lane's grid a multiple of its starting impedance. Its current goes on."""
        branch, ratio = self.branches[row], self.impedance_scale[lane, row] / scale
        for field in (BranchState.g_wanted, BranchState.h_from_u):
            memory.put(lane, {field: memory.get(lane, field, branch) * ratio}, branch)
        memory.put(lane, {SolverState.is_stale: 1})
        self.impedance_scale[lane, row] = scale

    def carry_over(self, old: Assembly, new: Assembly, structs: Sequence[type[Struct]]) -> None:
        super().carry_over(old, new, structs)
        before = old.part(GridSources)
        for a, b in matched_rows(before.elements, self.elements):
            self.scale_impedance(new.memory, 0, b, before.impedance_scale[0, a])
