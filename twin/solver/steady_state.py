"""A circuit in its periodic steady state, and its place in the solver's memory."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from ..core.arrays import Array
from ..network.circuit import Circuit
from ..network.flow import solve_flow
from ..network.modes import SEQUENCES, applied
from ..network.ordering import plan_elimination
from ..network.phasors import detuned, stretch_at
from ..simd.layout import Struct
from ..simd.memory import Memory
from .companion import companion
from .state import (
    NONE,
    BranchState,
    BreakerState,
    Elimination,
    LooseBranch,
    MatrixBlock,
    NodeState,
    SolverState,
    Turns,
    Visit,
    VoltageSource,
)
from .visits import share_out


def turn_fields(matrices: Array, kind: type[MatrixBlock] = Turns) -> dict[Any, Array]:
    """Return the fields of a table of blocks that hold these 3x3 matrices."""
    rows, fields = np.arange(3), (kind.main, kind.above, kind.below)
    return {field: matrices[..., rows, (rows + k) % 3] for k, field in enumerate(fields)}


class SteadyState:
    """Components complete `v` and `y` for their own nodes and branches, and `load` writes them."""

    def __init__(self, circuit: Circuit, terms: Array, step_s: float) -> None:
        self.circuit, self.step_s = circuit, step_s
        self.step_angle = math.tau * circuit.f_hz * step_s
        self.flow = solve_flow(circuit, terms, self.step_angle)
        self.v = self.flow.v
        every, self.nominal_v = self.flow.net, self.flow.nominal_v
        self.net = every.first(len(circuit.branches))
        self.y = self.net.admittances()  # at the nominal frequency

        is_unknown = np.array([not node.is_driven for node in circuit.nodes] + [False])
        self.pattern = plan_elimination(is_unknown, every.start, every.end)
        self.order = np.concatenate([self.pattern.order, np.flatnonzero(~is_unknown[:-1])])
        self.node_rows = np.full(every.count, NONE)
        self.node_rows[self.order] = np.arange(len(self.order))
        is_free = is_unknown[self.net.start]
        self.source_rows = {k: row for row, k in enumerate(np.flatnonzero(~is_free).tolist())}
        self.turned = self.net.turned
        self.turns = circuit.turns([circuit.branches[k] for k in self.turned])
        self._wound = [k for k in self.turned if circuit.branches[k].end_wiring is not None]
        is_free[self.turned] = False
        start, end = self.node_rows[self.net.start], self.node_rows[self.net.end]
        self._visits = share_out(self.pattern, start, end, is_free)
        is_free[self.turned] = True
        self._loose = np.flatnonzero(is_free)
        self._end_turns = np.reshape(
            [circuit.branches[k].end_wiring for k in self._wound], (-1, 3, 3)
        )

    def stretch(self, nodes: Array | list[int]) -> Array:
        return stretch_at(self.flow.speed[:, nodes], self.step_angle)

    @cached_property
    def mode_voltages(self) -> Array:
        """Each node's phasors by mode. Like `currents`, it is known once all have settled."""
        return np.asarray(self.v @ SEQUENCES.T)

    @cached_property
    def currents(self) -> tuple[Array, Array]:
        """Each branch's current, and what it draws from its start, as mode phasors."""
        y, net = self.y, self.net
        if self.flow.is_floating.any():
            y = detuned(y, self.stretch(net.start)[..., None], net.is_inductive[:, None])
        through = y * self.across(self.mode_voltages)
        return through, self.drawn(through)

    def across(self, v: Array) -> Array:
        """Return each branch's voltage, from the nodes' modes over (lane, ..., node, mode)."""
        start, end = v[..., self.net.start, :], v[..., self.net.end, :]
        if self.turned:
            start[..., self.turned, :] = applied(self._turns_like(v), start[..., self.turned, :])
        if self._wound:
            end[..., self._wound, :] = applied(self._end_turns, end[..., self._wound, :])
        return np.asarray(start - end)

    def drawn(self, through: Array) -> Array:
        """Return what the branches draw from their starts while they carry these currents."""
        i = through.copy()
        if self.turned:
            i[..., self.turned, :] = applied(self._turns_like(i).mT, i[..., self.turned, :])
        return i

    def delivered(self, through: Array) -> Array:
        """Return what they deliver to their ends."""
        if not self._wound:
            return through
        i = through.copy()
        i[..., self._wound, :] = applied(self._end_turns.mT, i[..., self._wound, :])
        return i

    def _turns_like(self, values: Array) -> Array:
        return np.expand_dims(self.turns, tuple(range(1, values.ndim - 2)))

    @cached_property
    def _unlike_ends(self) -> list[int]:
        """Where in `_wound` the branches are whose ends need turns of their own."""
        branches = (self.circuit.branches[k] for k in self._wound)
        return [row for row, b in enumerate(branches) if b.end_wiring is not b.wiring]

    def rows(self) -> dict[type[Struct], int]:
        return {
            NodeState: len(self.order),
            MatrixBlock: len(self.pattern.rows),
            Visit: len(self.pattern.order),
            LooseBranch: len(self._loose),
            Elimination: len(self.pattern.updates),
            BranchState: len(self.circuit.branches),
            Turns: len(self.turned) + len(self._unlike_ends),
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
        memory.fill({NodeState.v: v[:, self.order], NodeState.leak: self.flow.leak[:, self.order]})
        memory.fill({NodeState.nominal_v: self.nominal_v[0, self.order]})
        self._load_pattern(memory)

        start, end = self.node_rows[self.net.start], self.node_rows[self.net.end]
        turns = np.full(len(start), NONE)
        turns[self.turned] = np.arange(len(self.turned))
        memory.fill({BranchState.start: start, BranchState.end: end, BranchState.turns: turns})
        # With g still zero, h is the current; taking on g_wanted keeps it.
        memory.fill(
            {
                BranchState.edge: self.pattern.blocks_at(start, end),
                BranchState.h: self.currents[0].real,
            }
        )
        memory.fill(companion(self.y, angle, self.net.is_inductive[:, None]))
        if self.turned:
            self._load_turns(memory, turns)
        driven = list(self.source_rows)
        memory.fill({VoltageSource.branch: driven, VoltageSource.emf: v[:, self.net.start[driven]]})
        memory.fill(
            {
                VoltageSource.inner: start[driven],
                VoltageSource.end: end[driven],
                VoltageSource.has_history: turns[driven] == NONE,
            }
        )
        parent, series, shunt, second_shunt = self._visits
        memory.fill(
            {
                Visit.parent: parent,
                Visit.series: series,
                Visit.shunt: shunt,
                Visit.second_shunt: second_shunt,
                Visit.sign: np.where(end[series] == parent, 1.0, -1.0),
                LooseBranch.branch: self._loose,
            }
        )
        if circuit.breakers:
            self._load_breakers(memory)

    def _load_turns(self, memory: Memory, rows: Array) -> None:
        """The branches' starts come first, and then the ends that differ from their start."""
        turns, at_end = self.turns, np.full(memory.counts[Turns], NONE)
        starts = rows[self._wound]
        at_end[starts] = starts
        if unlike := self._unlike_ends:
            at_end[starts[unlike]] = len(self.turned) + np.arange(len(unlike))
            ends = np.broadcast_to(self._end_turns[unlike], (len(turns), len(unlike), 3, 3))
            turns = np.concatenate([turns, ends], axis=1)
        fields = turn_fields(turns)
        is_coupled = ((fields[Turns.above] != 0) | (fields[Turns.below] != 0)).any(axis=(0, 2))
        memory.fill({**fields, Turns.at_end: at_end, Turns.is_coupled: is_coupled})

    def _load_pattern(self, memory: Memory) -> None:
        pattern = self.pattern
        firsts = {
            NodeState.first_edge: pattern.first_edge,
            NodeState.first_update: pattern.first_update,
        }
        memory.fill(firsts, slice(len(pattern.first_edge)))
        memory.fill({MatrixBlock.row: pattern.rows, MatrixBlock.column: pattern.columns})
        target, left, right = pattern.updates.T
        memory.fill({Elimination.target: target, Elimination.left: left, Elimination.right: right})

    def _load_breakers(self, memory: Memory) -> None:
        breakers = self.circuit.breakers
        start, end = self.node_rows[np.array([(b.start, b.end) for b in breakers]).T.copy()]
        poles = np.array([b.poles for b in breakers])
        closed = poles * [[b.y != 0] for b in breakers]
        memory.fill(
            {
                BreakerState.start: start,
                BreakerState.end: end,
                BreakerState.edge: np.where(start == end, NONE, self.pattern.blocks_at(start, end)),
                BreakerState.g: [self.circuit.closed_conductance(b.start) for b in breakers],
                BreakerState.absent_poles: 3 - poles.sum(axis=1),
                BreakerState.closed: closed,
                BreakerState.wanted: closed,
            }
        )
