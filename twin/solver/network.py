"""One solution of the circuit: advance the branches' histories, then solve for the voltages."""

from ..simd.values import Real, Triple, kernel, larger, rare_kernel, seldom, where, zero_like
from .blocks import plus_product, plus_transposed_product
from .state import NONE, BranchState, SolverState, Turns

# Keeps a dead network's decaying values clear of subnormal numbers, which are slow.
_TRICKLE_A = 1e-100


@kernel
def end_turns(state: SolverState, branch: BranchState) -> int:
    return state.turns[branch.turns].at_end if seldom(branch.turns != NONE) else NONE


@kernel
def end_voltage(state: SolverState, branch: BranchState) -> Triple:
    """Return the voltage at a branch's end, on the branch's side of any turns."""
    v, turns = state.nodes[branch.end].v, end_turns(state, branch)
    return v if turns == NONE else plus_product(zero_like(v), state.turns[turns], v)


@kernel
def across(state: SolverState, branch: BranchState) -> Triple:
    u = state.nodes[branch.start].v
    if seldom(branch.turns != NONE):
        u = plus_product(zero_like(u), state.turns[branch.turns], u)
    if branch.end != NONE:
        u = u - end_voltage(state, branch)
    return u


@kernel
def current(state: SolverState, branch: BranchState) -> Triple:
    return branch.g * across(state, branch) + branch.h + branch.tail


@kernel
def plus_drawn(state: SolverState, base: Triple, branch: BranchState, i: Triple) -> Triple:
    """Add what the branch draws from its start while it carries `i`."""
    if seldom(branch.turns != NONE):
        return plus_transposed_product(base, state.turns[branch.turns], i)
    return base + i


@kernel
def plus_delivered(state: SolverState, base: Triple, branch: BranchState, i: Triple) -> Triple:
    """Add what the branch delivers to its end while it carries `i`."""
    turns = end_turns(state, branch)
    return base + i if turns == NONE else plus_transposed_product(base, state.turns[turns], i)


@kernel
def _part_way(old: Triple, new: Triple, share: Real) -> Triple:
    return where(share < 1.0, old + share * (new - old), new)


@kernel
def _next_history(branch: BranchState, u: Triple) -> Triple:
    return branch.h_from_u * u + branch.h_from_h * branch.h


@kernel
def _inject(state: SolverState, branch: BranchState, i: Triple) -> None:
    start = state.nodes[branch.start]
    start.injected = plus_drawn(state, start.injected, branch, -i)
    if branch.end != NONE:
        end = state.nodes[branch.end]
        end.injected = plus_delivered(state, end.injected, branch, i)


@kernel
def _advance_coupled(state: SolverState, branch: BranchState, turns: Turns) -> None:
    """Advance a shunt, or a line with the same turns at both ends: most of a per-phase feeder."""
    start = state.nodes[branch.start]
    v, nothing = start.v, zero_like(start.v)
    if branch.end != NONE:
        v = v - state.nodes[branch.end].v
    branch.h = h = _next_history(branch, plus_product(nothing, turns, v))
    i = plus_transposed_product(nothing, turns, h)
    start.injected -= i
    if branch.end != NONE:
        state.nodes[branch.end].injected += i


@rare_kernel
def inject_tails(state: SolverState, share: Real) -> None:
    """Fade each lane's tails over its share of a step, and add them to the next solution."""
    state.fading_steps = larger(state.fading_steps - share, 0.0)
    decay = where(state.fading_steps > 0.0, 1.0 - share * (1.0 - state.tail_decay), 0.0)
    for branch in state.branches:
        branch.tail *= decay
        _inject(state, branch, branch.tail)


@kernel
def solve(state: SolverState, is_partial: bool, history_share: Real, emf_share: Real) -> None:
    """Advance by one trapezoidal step or, if `is_partial`, each lane by its share of one.

    The history of a backward-Euler half step lies halfway between two trapezoidal ones, and its
    matrix is the same. A share of zero repeats the last solution.
    """
    nodes = state.nodes
    for branch in state.branches:
        start = nodes[branch.start]
        if seldom(is_partial or branch.turns != NONE):
            if branch.turns != NONE:
                turns = state.turns[branch.turns]
                if turns.is_idle:
                    continue
                if not is_partial and (branch.end == NONE or turns.at_end == branch.turns):
                    _advance_coupled(state, branch, turns)
                    continue
            h = _next_history(branch, across(state, branch))
            branch.h = h = _part_way(branch.h, h, history_share)
            _inject(state, branch, h)
        # Nearly all branches are of the next two kinds, which then need no further test.
        elif branch.end == NONE:
            branch.h = h = _next_history(branch, start.v)
            start.injected -= h
        else:
            end = nodes[branch.end]
            branch.h = h = _next_history(branch, start.v - end.v)
            start.injected -= h
            end.injected += h
    for source in state.sources:
        branch = state.branches[source.branch]
        inner, emf = nodes[branch.start], source.emf
        if seldom(is_partial):
            emf = _part_way(inner.v, emf, emf_share)
        inner.v = emf
        end = nodes[branch.end]
        end.injected = plus_delivered(state, end.injected, branch, branch.g * emf)
    substitute(state)


@kernel
def substitute(state: SolverState) -> None:
    """Turn the nodes' injected currents into their voltages."""
    nodes, blocks, unknowns = state.nodes, state.blocks, state.unknowns
    for k in range(unknowns, len(blocks)):
        edge = blocks[k]
        later = nodes[edge.row]
        later.injected = plus_product(later.injected, edge, nodes[edge.column].injected)
    for k in range(unknowns):
        node = nodes[k]
        nothing = zero_like(node.leak)
        node.v = plus_product(nothing, blocks[k], node.injected)
        node.injected = nothing + _TRICKLE_A
    for k in range(len(blocks) - 1, unknowns - 1, -1):
        edge = blocks[k]
        earlier = nodes[edge.column]
        earlier.v = plus_transposed_product(earlier.v, edge, nodes[edge.row].v)
