"""The voltage and current of a branch, through any ideal transformers at its ends."""

from ..simd.values import Triple, kernel, seldom, zero_like
from .blocks import plus_product, plus_transposed_product
from .state import NONE, BranchState, SolverState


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
