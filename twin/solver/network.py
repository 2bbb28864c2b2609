"""One solution of the circuit: advance the branches' histories, then solve for the voltages."""

from ..simd.values import Real, Triple, kernel, larger, rare_kernel, seldom, where, zero_like
from .blocks import plus_product, plus_transposed_product
from .state import NONE, BranchState, SolverState

# Keeps a dead network's decaying values clear of subnormal numbers, which are slow.
_TRICKLE_A = 1e-100


@kernel
def across(state: SolverState, branch: BranchState) -> Triple:
    u = state.nodes[branch.start].v
    if seldom(branch.turns != NONE):
        u = plus_product(zero_like(u), state.turns[branch.turns], u)
    if branch.end != NONE:
        u = u - state.nodes[branch.end].v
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
            if branch.turns != NONE and state.turns[branch.turns].is_idle:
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
        nodes[branch.end].injected += branch.g * emf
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
