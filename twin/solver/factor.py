"""The nodal matrix and its block LDL' factors, on a pattern that `ordering` has fixed."""

from ..simd.rows import lane, lane_count
from ..simd.values import any_lane, parts, rare_kernel, zero_like
from .blocks import add, diagonal, inverse_factors, load, product, store, transposed
from .contacts import stamp_contacts
from .network import across, end_turns
from .state import NONE, BranchState, MatrixBlock, SolverState


@rare_kernel
def adopt_conductances(state: SolverState) -> None:
    """Give each branch its wanted conductance without changing its current."""
    for branch in state.branches:
        branch.h += (branch.g - branch.g_wanted) * across(state, branch)
        branch.g = branch.g_wanted


@rare_kernel
def _stamp(state: SolverState, branch: BranchState) -> None:
    blocks = state.blocks
    at_start = mutual = at_end = diagonal(branch.g)
    if branch.turns != NONE:
        turns = load(state.turns[branch.turns])
        mutual = product(at_end, turns)
        at_start = product(transposed(turns), mutual)
    if end_turns(state, branch) != NONE:
        turns = load(state.turns[end_turns(state, branch)])
        mutual = product(transposed(turns), mutual)
        at_end = product(transposed(turns), product(at_end, turns))
    if branch.start < state.unknowns:
        add(blocks[branch.start], 1.0, at_start)
    if branch.end != NONE:
        add(blocks[branch.end], 1.0, at_end)
    if branch.edge != NONE:
        if branch.start <= branch.end:
            add(blocks[branch.edge], -1.0, mutual)
        if branch.start >= branch.end:
            add(blocks[branch.edge], -1.0, transposed(mutual))


@rare_kernel
def _eliminate(state: SolverState, k: int) -> None:
    """Leave the inverse in node k's pivot, and the negated multiplier in each of its edges."""
    blocks, node, following = state.blocks, state.nodes[k], state.nodes[k + 1]
    unit, scale = inverse_factors(load(blocks[k]))
    for e in range(node.first_edge, following.first_edge):
        store(blocks[e], product(load(blocks[e]), transposed(unit)))
    for u in range(node.first_update, following.first_update):
        update = state.updates[u]
        left = product(load(blocks[update.left]), scale)
        add(blocks[update.target], -1.0, product(left, transposed(load(blocks[update.right]))))
    scaled = product(scale, unit)
    for e in range(node.first_edge, following.first_edge):
        main, above, below = product(load(blocks[e]), scaled)
        store(blocks[e], (-main, -above, -below))
    store(blocks[k], product(transposed(unit), scaled))


@rare_kernel
def _is_plain(block: MatrixBlock) -> bool:
    alpha, beta, _ = parts(block.main)
    return not (block.is_coupled or any_lane((alpha - beta) * (alpha - beta) > 0.0))


@rare_kernel
def _note_factors(state: SolverState) -> None:
    blocks, nodes, feeding = state.blocks, state.nodes, zero_like(state.step)
    for k in range(state.unknowns):
        visit, first = state.visits[k], nodes[k].first_edge
        visit.is_plain = False
        if nodes[k + 1].first_edge == first + 1:
            visit.pivot, visit.multiplier = blocks[k].main, blocks[first].main
            visit.is_plain = _is_plain(blocks[k]) and _is_plain(blocks[first])
    for block in blocks:
        if block.is_coupled:
            (_, a, b), (c, _, d) = parts(block.above), parts(block.below)
            feeding += a * a + b * b + c * c + d * d
    state.feeds_zero_mode = any_lane(feeding > 0.0)


@rare_kernel
def factorise(state: SolverState) -> None:
    nothing = diagonal(zero_like(state.nodes[0].leak))
    for k in range(len(state.blocks)):
        store(state.blocks[k], diagonal(state.nodes[k].leak) if k < state.unknowns else nothing)
    for branch in state.branches:
        _stamp(state, branch)
    for w in range(lane_count(state)):
        one = lane(state, w)
        stamp_contacts(one, one.breakers)
        stamp_contacts(one, one.faults)
    for k in range(state.unknowns):
        _eliminate(state, k)
    _note_factors(state)
