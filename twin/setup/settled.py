"""A circuit in its periodic steady state, and its place in the solver's memory."""

import math
from collections.abc import Mapping

import numpy as np

from ..core.arrays import Array
from ..network.circuit import EARTH, Circuit
from ..network.flow import solve_flow
from ..network.phasors import BranchArrays, detuned, stretch_at
from ..simd.memory import ROOT, Memory
from ..solver.modes import SEQUENCES
from ..solver.ordering import plan_elimination
from ..solver.state import NONE, State
from .companion import companion


class SteadyState:
    """Devices complete `v` and `y` for their own nodes and branches; `load` then writes it all."""

    def __init__(self, circuit: Circuit, terms: Array, step_s: float) -> None:
        self.circuit, self.step_s = circuit, step_s
        self.step_angle = math.tau * circuit.f_hz * step_s
        self.flow = solve_flow(circuit, terms, self.step_angle)
        self.v = self.flow.v
        self.net = BranchArrays(circuit, circuit.branches)
        y, y_zero = (
            circuit.stacked([getattr(b, f) for b in circuit.branches]) for f in ("y", "y_zero")
        )
        self.y = np.stack([y, y, y_zero], axis=-1)  # (lane, branch, mode), at the nominal frequency

        unknown = [k for k, node in enumerate(circuit.nodes) if not node.is_driven]
        links = [
            (b.start, b.end)
            for b in circuit.branches + circuit.breakers
            if b.end != EARTH and not circuit.nodes[b.start].is_driven
        ]
        self.pattern = plan_elimination(unknown, links)
        self.order = self.pattern.order + [k for k, n in enumerate(circuit.nodes) if n.is_driven]
        self.node_rows = np.full(len(circuit.nodes) + 1, NONE)
        self.node_rows[self.order] = np.arange(len(self.order))
        driven = [k for k, b in enumerate(circuit.branches) if circuit.nodes[b.start].is_driven]
        self.drive_rows = {branch: row for row, branch in enumerate(driven)}
        self.turned = [
            k
            for k, b in enumerate(circuit.branches)
            if b.wiring is not None
            or type(b.ratio) is not float
            or (b.ratio, b.zero_ratio) != (1, 1)
        ]
        self.turns = self._turn_matrices()

    def _turn_matrices(self) -> Array:
        ratio = self.net.ratio[:, self.turned]
        turns = np.zeros((*ratio.shape, 3, 3))
        turns[..., 0, 0] = turns[..., 1, 1] = ratio.real
        turns[..., 1, 0], turns[..., 0, 1] = ratio.imag, -ratio.imag
        turns[..., 2, 2] = self.net.zero_ratio[:, self.turned].real
        for row, k in enumerate(self.turned):
            if (wiring := self.circuit.branches[k].wiring) is not None:
                turns[:, row] = wiring
        return turns

    def stretch(self, nodes: Array | list[int]) -> Array:
        return stretch_at(self.flow.speed[:, nodes], self.step_angle)

    def mode_voltages(self) -> Array:
        return np.asarray(self.v @ SEQUENCES.T)

    def currents(self) -> tuple[Array, Array]:
        """Return each branch's current, and what it draws from its start, as mode phasors."""
        v, net, turned = self.mode_voltages(), self.net, self.turned
        u = v[:, net.start]
        u[:, turned] = (self.turns @ u[:, turned, :, None])[..., 0]
        y = self.y
        if self.flow.is_floating.any():
            y = detuned(y, self.stretch(net.start)[..., None], net.is_inductive[:, None])
        through = y * (u - v[:, net.end])
        drawn = through.copy()
        drawn[:, turned] = (self.turns.mT @ through[:, turned, :, None])[..., 0]
        return through, drawn

    def allocate(self, width: int, counts: Mapping[str, int]) -> Memory:
        circuit = self.circuit
        own = {
            "nodes": len(self.order),
            "blocks": len(self.pattern.blocks),
            "updates": len(self.pattern.updates),
            "branches": len(circuit.branches),
            "turns": len(self.turned),
            "drives": len(self.drive_rows),
            "breakers": len(circuit.breakers),
        }
        return Memory(State, width, circuit.lanes // width, own | dict(counts))

    def load(self, memory: Memory, through: Array) -> None:
        """Write the network and its state at t = 0. The kernel factorises it on its first step."""
        circuit, angle, v = self.circuit, self.step_angle, self.mode_voltages().real
        memory.fill(ROOT, step_s=self.step_s, f_hz=circuit.f_hz, step_angle=angle, is_stale=1)
        memory.fill(ROOT, turn_cos=math.cos(angle), turn_sin=math.sin(angle))
        memory.fill(ROOT, unknowns=len(self.pattern.order))
        memory.fill("nodes", v=v[:, self.order], leak=circuit.leaks()[:, self.order])
        memory.fill("nodes", nominal_v=circuit.nominal_v()[0, self.order])
        self._load_pattern(memory)

        start, end = self.node_rows[self.net.start], self.node_rows[self.net.end]
        turns = np.full(len(start), NONE)
        turns[self.turned] = np.arange(len(self.turned))
        memory.fill("branches", start=start, end=end, turns=turns, edge=self._edges(start, end))
        # With g still zero, h is the current; taking on g_wanted keeps it.
        memory.fill(
            "branches", h=through.real, **companion(self.y, angle, self.net.is_inductive[:, None])
        )
        rows = np.arange(3)
        main, above, below = (self.turns[..., rows, (rows + k) % 3] for k in range(3))
        is_coupled = (above != 0).any(axis=(0, 2)) | (below != 0).any(axis=(0, 2))
        memory.fill("turns", main=main, above=above, below=below, is_coupled=is_coupled)
        driven = list(self.drive_rows)
        memory.fill("drives", branch=driven, emf=v[:, self.net.start[driven]])
        if circuit.breakers:
            self._load_breakers(memory)

    def _load_pattern(self, memory: Memory) -> None:
        pattern = self.pattern
        firsts = slice(len(pattern.first_edge))
        memory.fill(
            "nodes", firsts, first_edge=pattern.first_edge, first_update=pattern.first_update
        )
        rows, columns = np.array(list(pattern.blocks)).T
        memory.fill("blocks", row=rows, column=columns)
        target, left, right = np.array(pattern.updates, int).reshape(-1, 3).T
        memory.fill("updates", target=target, left=left, right=right)

    def _load_breakers(self, memory: Memory) -> None:
        breakers = self.circuit.breakers
        start, end = self.node_rows[np.array([(b.start, b.end) for b in breakers]).T]
        closed = [[b.y != 0] for b in breakers]
        g = [self.circuit.closed_conductance(b.start) for b in breakers]
        edge = np.where(start == end, NONE, self._edges(start, end))
        memory.fill("breakers", start=start, end=end, edge=edge, g=g, closed=closed, wanted=closed)

    def _edges(self, start: Array, end: Array) -> list[int]:
        pairs = zip(np.maximum(start, end).tolist(), np.minimum(start, end).tolist(), strict=True)
        return [self.pattern.blocks.get(pair, NONE) for pair in pairs]
