"""Carrying a run over to a rebuilt circuit, when an event strikes where none was foreseen."""

import numpy as np

from ..components.base.component import matched_rows, nominal_rotor
from ..solver.state import AFTER_JUMP, BranchState, NodeState, SolverState, VoltageSource
from .binding import ScenarioInstance
from .model import CompiledModel


def rewired(old: CompiledModel, instance: ScenarioInstance) -> CompiledModel:
    """Return a model of one lane whose circuit refines another's, in that one's present state."""
    new = CompiledModel()
    new.build([instance], 1, old.offsets, {})
    new.tapes, new.program = old.tapes, old.program
    new.memory = new.memory.resized({x: n for x, n in old.memory.counts.items() if x.grows})
    new.place_tapes()
    new.memory.copy_rows(old.memory, old.memory.lane_fields(old.memory.root))
    _carry_voltages(old, new)
    for kind, part in new.parts.items():
        part.carry_over(old, new, new.program.structs_of[kind])
    _carry_currents(old, new)
    damped_steps = max(old.memory.get(0, SolverState.damped_steps), AFTER_JUMP)
    new.memory.fill({SolverState.is_stale: 1, SolverState.damped_steps: damped_steps})
    return new


def _carry_voltages(old: CompiledModel, new: CompiledModel) -> None:
    known = {node.key: k for k, node in enumerate(old.circuit.nodes)}
    source = {new.circuit.bus_nodes[bus]: node for bus, node in old.circuit.bus_nodes.items()}
    before, v = old.memory.view(NodeState.v)[0, 0], new.memory.view(NodeState.v)[0, 0]
    for k, node in enumerate(new.circuit.nodes):
        if (same := known.get(node.key, source.get(k))) is not None:
            v[new.node_rows[k]] = before[old.node_rows[same]]
        elif node.between:
            v[new.node_rows[k]] = sum(share * v[new.node_rows[n]] for n, share in node.between)
        else:
            v[new.node_rows[k]] = (new.start_v[0, k] * nominal_rotor(old)).real
    branches = new.memory.view(VoltageSource.branch)[0]
    new.memory.fill({VoltageSource.emf: v[new.memory.view(BranchState.start)[0, branches]]})


def _carry_currents(old: CompiledModel, new: CompiledModel) -> None:
    # Taking away each branch's conductance leaves its whole current in h.
    old.memory.fill({BranchState.g_wanted: np.zeros(3), SolverState.is_stale: 1})
    old.stand_still()
    rows = matched_rows(
        (b.key for b in old.circuit.branches), (b.key for b in new.circuit.branches)
    )
    currents = new.memory.view(BranchState.h)[0, 0]
    currents[:] = 0
    new.memory.copy_rows(old.memory, [BranchState.h, BranchState.tail], rows)
    carried = {row for _, row in rows}
    for row, branch in enumerate(new.circuit.branches):
        if row not in carried and branch.continues is not None:
            currents[row] = currents[branch.continues]
