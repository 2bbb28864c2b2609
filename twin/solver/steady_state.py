"""A circuit in its periodic steady state, and its place in the solver's memory."""

import math
from functools import cached_property

import numpy as np

from ..core.arrays import Array
from ..network.circuit import EARTH, Circuit
from ..network.flow import solve_flow
from ..network.modes import SEQUENCES
from ..network.phasors import BranchArrays, detuned, stretch_at
from ..simd.layout import Struct
from ..simd.memory import Memory
from .companion import companion
from .ordering import plan_elimination
from .state import (
    NONE,
    BranchState,
    BreakerState,
    Elimination,
    MatrixBlock,
    NodeState,
    SolverState,
    Turns,
    VoltageSource,
)


class SteadyState:
    """Components complete `v` and `y` for their own nodes and branches, and `load` writes them."""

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
        self.source_rows = {branch: row for row, branch in enumerate(driven)}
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

    @cached_property
    def mode_voltages(self) -> Array:
        """Each node's phasors by mode. Like `currents`, it is known once all have settled."""
        return np.asarray(self.v @ SEQUENCES.T)

    @cached_property
    def currents(self) -> tuple[Array, Array]:
        """Each branch's current, and what it draws from its start, as mode phasors."""
        v, net, turned = self.mode_voltages, self.net, self.turned
        u = v[:, net.start]
        u[:, turned] = (self.turns @ u[:, turned, :, None])[..., 0]
        y = self.y
        if self.flow.is_floating.any():
            y = detuned(y, self.stretch(net.start)[..., None], net.is_inductive[:, None])
        through = y * (u - v[:, net.end])
        drawn = through.copy()
        drawn[:, turned] = (self.turns.mT @ through[:, turned, :, None])[..., 0]
        return through, drawn

    def rows(self) -> dict[type[Struct], int]:
        return {
            NodeState: len(self.order),
            MatrixBlock: len(self.pattern.blocks),
            Elimination: len(self.pattern.updates),
            BranchState: len(self.circuit.branches),
            Turns: len(self.turned),
            VoltageSource: len(self.source_rows),
            BreakerState: len(self.circuit.breakers),
        }

    def load(self, memory: Memory) -> None:
        """Write the network and its state at t = 0. The kernel factorises it on its first step."""
        circuit, angle = self.circuit, self.step_angle
        v, state = self.mode_voltages.real, SolverState
        memory.fill({state.step_s: self.step_s, state.f_hz: circuit.f_hz, state.step_angle: angle})
        memory.fill({state.turn_cos: math.cos(angle), state.turn_sin: math.sin(angle)})
        memory.fill({state.unknowns: len(self.pattern.order), state.is_stale: 1})
        memory.fill({NodeState.v: v[:, self.order], NodeState.leak: circuit.leaks()[:, self.order]})
        memory.fill({NodeState.nominal_v: circuit.nominal_v()[0, self.order]})
        self._load_pattern(memory)

        start, end = self.node_rows[self.net.start], self.node_rows[self.net.end]
        turns = np.full(len(start), NONE)
        turns[self.turned] = np.arange(len(self.turned))
        memory.fill({BranchState.start: start, BranchState.end: end, BranchState.turns: turns})
        # With g still zero, h is the current; taking on g_wanted keeps it.
        memory.fill(
            {BranchState.edge: self._edges(start, end), BranchState.h: self.currents[0].real}
        )
        memory.fill(companion(self.y, angle, self.net.is_inductive[:, None]))
        if self.turned:
            rows = np.arange(3)
            main, above, below = (self.turns[..., rows, (rows + k) % 3] for k in range(3))
            memory.fill({Turns.main: main, Turns.above: above, Turns.below: below})
            memory.fill({Turns.is_coupled: ((above != 0) | (below != 0)).any(axis=(0, 2))})
        driven = list(self.source_rows)
        memory.fill({VoltageSource.branch: driven, VoltageSource.emf: v[:, self.net.start[driven]]})
        if circuit.breakers:
            self._load_breakers(memory)

    def _load_pattern(self, memory: Memory) -> None:
        pattern = self.pattern
        firsts = {
            NodeState.first_edge: pattern.first_edge,
            NodeState.first_update: pattern.first_update,
        }
        memory.fill(firsts, slice(len(pattern.first_edge)))
        rows, columns = np.array(list(pattern.blocks)).T
        memory.fill({MatrixBlock.row: rows, MatrixBlock.column: columns})
        target, left, right = np.array(pattern.updates, int).reshape(-1, 3).T
        memory.fill({Elimination.target: target, Elimination.left: left, Elimination.right: right})

    def _load_breakers(self, memory: Memory) -> None:
        breakers = self.circuit.breakers
        start, end = self.node_rows[np.array([(b.start, b.end) for b in breakers]).T]
        closed = [[b.y != 0] for b in breakers]
        memory.fill(
            {
                BreakerState.start: start,
                BreakerState.end: end,
                BreakerState.edge: np.where(start == end, NONE, self._edges(start, end)),
                BreakerState.g: [self.circuit.closed_conductance(b.start) for b in breakers],
                BreakerState.closed: closed,
                BreakerState.wanted: closed,
            }
        )

    def _edges(self, start: Array, end: Array) -> list[int]:
        pairs = zip(np.maximum(start, end).tolist(), np.minimum(start, end).tolist(), strict=True)
        return [self.pattern.blocks.get(pair, NONE) for pair in pairs]
