"""One solution of the circuit: advance the branches' histories, and solve for the voltages.

The time goes into moving memory, not into arithmetic. So one pass over the nodes advances most
branches and eliminates too, and while no lane has a zero mode, that mode's memory is left alone.
"""

from ..simd.rows import lane_count
from ..simd.values import (
    Real,
    Triple,
    any_lane,
    kernel,
    larger,
    parts,
    rare_kernel,
    seldom,
    triple,
    where,
    zero_like,
)
from .blocks import plus_product, plus_transposed_product
from .network import across, plus_delivered, plus_drawn
from .state import NONE, BranchState, SolverState, Turns, Visit

# Keeps a dead network's decaying values clear of subnormal numbers, which are slow.
_TRICKLE_A = 1e-100
_NOTHING_SQUARED = 1e-120  # far above what the trickle causes


@kernel
def _zero_mode_squared(x: Triple) -> Real:
    return parts(x)[2] * parts(x)[2]


@kernel
def _note_zero_mode(state: SolverState, i: Triple) -> None:
    if lane_count(state) > 1 and not state.has_zero_mode:
        state.has_zero_mode = any_lane(_zero_mode_squared(i) > _NOTHING_SQUARED)


@rare_kernel
def look_for_zero_mode(state: SolverState) -> None:
    """Find out whether any lane has a zero mode, or a matrix that would give it one."""
    state.has_zero_mode = True
    if lane_count(state) == 1 or state.feeds_zero_mode:  # one lane's modes share a register
        return
    size = zero_like(state.step)
    for k in range(state.unknowns):
        size += _zero_mode_squared(state.nodes[k].v) + _zero_mode_squared(state.nodes[k].injected)
        if any_lane(size > _NOTHING_SQUARED):
            return
    for branch in state.branches:
        size += _zero_mode_squared(branch.h)
    state.has_zero_mode = any_lane(size > _NOTHING_SQUARED)


@kernel
def _alike(factor: Triple, is_planar: bool) -> Triple:
    """Read a factor that is the same for alpha and beta."""
    alpha = parts(factor)[0]
    return triple(alpha, alpha, 0.0) if is_planar else factor


@kernel
def _replacing(old: Triple, new: Triple, is_planar: bool) -> Triple:
    """Keep the old zero mode, which the compiler then neither reads, computes nor writes."""
    return triple(parts(new)[0], parts(new)[1], parts(old)[2]) if is_planar else new


@kernel
def _part_way(old: Triple, new: Triple, share: Real) -> Triple:
    return where(share < 1.0, old + share * (new - old), new)


@kernel
def _next_history(branch: BranchState, u: Triple, is_planar: bool) -> Triple:
    return _alike(branch.h_from_u, is_planar) * u + _alike(branch.h_from_h, is_planar) * branch.h


@kernel
def _inject(state: SolverState, branch: BranchState, i: Triple) -> None:
    start = state.nodes[branch.start]
    start.injected = plus_drawn(state, start.injected, branch, -i)
    _note_zero_mode(state, start.injected)
    if branch.end != NONE:
        end = state.nodes[branch.end]
        end.injected = plus_delivered(state, end.injected, branch, i)
        _note_zero_mode(state, end.injected)


@kernel
def _advance_coupled(state: SolverState, branch: BranchState, turns: Turns) -> None:
    """Advance a shunt, or a line with the same turns at both ends: most of a per-phase feeder."""
    start = state.nodes[branch.start]
    v, nothing = start.v, zero_like(start.v)
    if branch.end != NONE:
        v = v - state.nodes[branch.end].v
    branch.h = h = _next_history(branch, plus_product(nothing, turns, v), False)
    i = plus_transposed_product(nothing, turns, h)
    start.injected -= i
    _note_zero_mode(state, i)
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
def _advance_loose(state: SolverState, is_partial: bool, share: Real) -> None:
    for loose in state.loose:
        branch = state.branches[loose.branch]
        if branch.turns != NONE:
            turns = state.turns[branch.turns]
            if turns.is_idle:
                continue
            if not is_partial and (branch.end == NONE or turns.at_end == branch.turns):
                _advance_coupled(state, branch, turns)
                continue
        h = _next_history(branch, across(state, branch), False)
        if seldom(is_partial):
            h = _part_way(branch.h, h, share)
        branch.h = h
        _inject(state, branch, h)


@kernel
def _drive_sources(
    state: SolverState, is_partial: bool, history_share: Real, emf_share: Real
) -> None:
    for source in state.sources:
        branch = state.branches[source.branch]
        inner = state.nodes[source.inner]
        end = state.nodes[source.end]
        emf, h = source.emf, zero_like(source.emf)
        if source.has_history:
            h = _next_history(branch, inner.v - end.v, False)
            if seldom(is_partial):
                h = _part_way(branch.h, h, history_share)
            branch.h = h
        if seldom(is_partial):
            emf = _part_way(inner.v, emf, emf_share)
        inner.v = emf
        end.injected = i = plus_delivered(state, end.injected, branch, branch.g * emf + h)
        _note_zero_mode(state, i)


@kernel
def _advanced(
    branch: BranchState, u: Triple, is_planar: bool, is_partial: bool, share: Real
) -> Triple:
    h = _next_history(branch, u, is_planar)
    if seldom(is_partial):
        h = _part_way(branch.h, h, share)
    branch.h = _replacing(branch.h, h, is_planar)
    return h


@kernel
def _pass_on(state: SolverState, k: int, i: Triple) -> None:
    """Eliminate any node, whose current `i` is complete."""
    nodes, blocks = state.nodes, state.blocks
    for e in range(nodes[k].first_edge, nodes[k + 1].first_edge):
        later = nodes[blocks[e].row]
        later.injected = plus_product(later.injected, blocks[e], i)
    nodes[k].v = plus_product(zero_like(i), blocks[k], i)
    nodes[k].injected = zero_like(i) + _TRICKLE_A


@kernel
def _take_back(state: SolverState, k: int) -> None:
    nodes, blocks = state.nodes, state.blocks
    v = nodes[k].v
    for e in range(nodes[k].first_edge, nodes[k + 1].first_edge):
        v = plus_transposed_product(v, blocks[e], nodes[blocks[e].row].v)
    nodes[k].v = v


@kernel
def _visit(
    state: SolverState, k: int, own: Visit, is_planar: bool, is_partial: bool, share: Real
) -> None:
    """Later nodes still hold the last step's voltages, and earlier ones need this one's no more."""
    node, branches = state.nodes[k], state.branches
    v = node.v
    drawn = passed = zero_like(v)
    if own.series != NONE:
        u = (v - state.nodes[own.parent].v) * own.sign
        drawn = passed = _advanced(branches[own.series], u, is_planar, is_partial, share) * own.sign
    if own.shunt != NONE:
        drawn = drawn + _advanced(branches[own.shunt], v, is_planar, is_partial, share)
        if own.second_shunt != NONE:
            drawn = drawn + _advanced(branches[own.second_shunt], v, is_planar, is_partial, share)
    i = node.injected - drawn
    if seldom(not own.is_plain):
        if own.series != NONE:
            parent = state.nodes[own.parent]
            parent.injected = _replacing(parent.injected, parent.injected + passed, is_planar)
        _pass_on(state, k, _replacing(zero_like(i), i, is_planar))
        return
    parent = state.nodes[own.parent]
    at_parent = (parent.injected + passed) + _alike(own.multiplier, is_planar) * i
    parent.injected = _replacing(parent.injected, at_parent, is_planar)
    node.v = _replacing(node.v, _alike(own.pivot, is_planar) * i, is_planar)
    node.injected = _replacing(node.injected, zero_like(i) + _TRICKLE_A, is_planar)


@kernel
def _sweep(state: SolverState, is_planar: bool, is_partial: bool, share: Real) -> None:
    nodes, visits = state.nodes, state.visits
    for k in range(len(visits)):
        _visit(state, k, visits[k], is_planar, is_partial, share)
    for k in range(len(visits) - 1, -1, -1):
        own, node = visits[k], nodes[k]
        if seldom(not own.is_plain):
            _take_back(state, k)
        else:
            v = node.v + _alike(own.multiplier, is_planar) * nodes[own.parent].v
            node.v = _replacing(node.v, v, is_planar)


@kernel
def solve(state: SolverState, is_partial: bool, history_share: Real, emf_share: Real) -> None:
    """Advance by one trapezoidal step or, if `is_partial`, each lane by its share of one.

    The history of a backward-Euler half step lies halfway between two trapezoidal ones, and its
    matrix is the same. A share of zero repeats the last solution.
    """
    _advance_loose(state, is_partial, history_share)
    _drive_sources(state, is_partial, history_share, emf_share)
    if lane_count(state) > 1 and not (state.has_zero_mode or is_partial):
        _sweep(state, True, False, history_share)
    else:
        _sweep(state, False, is_partial, history_share)


@rare_kernel
def substitute(state: SolverState) -> None:
    """Turn the nodes' injected currents into their voltages, and advance no branch."""
    for k in range(state.unknowns):
        _pass_on(state, k, state.nodes[k].injected)
    for k in range(state.unknowns - 1, -1, -1):
        _take_back(state, k)
