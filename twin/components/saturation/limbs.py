"""A core's three limbs, each of which switches in an inductance while its flux is past the knee.

The inductance is part of the nodal matrix, so any source is stable, however weak. A flux is given
as the voltage that it induces at the nominal frequency.
"""

from ...simd.layout import Struct, Table
from ...simd.values import (
    Real,
    Triple,
    any_lane,
    kernel,
    larger,
    parts,
    rare_kernel,
    seldom,
    total,
    triple,
    where,
    zero_like,
)
from ...solver.blocks import plus_product
from ...solver.state import AFTER_CUT, SolverState

# The flux is the history of a branch, which integrates just as the solver does, half steps
# included. At this scale that branch's current is far below any rounding error.
AMPERES_PER_FLUX = 1e-40
BUSY = 2.0
# A limb switches in only this far past the knee, or an inrush would end in endless tiny pulses.
_ONSET = 1.008


class CoreState(Struct):
    """One transformer's core."""

    integrator: int  # the branch whose history is the flux, by mode
    residual: Triple  # adds to that history
    weights: Triple  # on its squares; while their sum is below 1, no limb is near the knee
    busy: Real  # BUSY at first, and while a limb is saturated or switching; otherwise 0
    branch: int  # the limbs' inductances
    warp: Real  # flux for each volt over half a step
    knee: Real
    saturated_s: Real
    side: Triple  # by limb: 1 or -1 while it is saturated, and otherwise 0
    damped_steps: Real  # that the last switching calls for


class CoreTables(SolverState):
    """The solver's state, with the transformers' cores."""

    cores: Table[CoreState]


@kernel
def _side(flux: Real, side: Real, knee: Real) -> Real:
    onset = _ONSET * knee
    entered = where(flux > onset, 1.0, 0.0) - where(flux < -onset, 1.0, 0.0)
    return where(side * flux > knee, side, entered)


@rare_kernel
def _switch_limbs(state: SolverState, own: CoreState, nearness: Real) -> None:
    """Give each limb the current that its flux calls for, and choose the next step's sides."""
    branch = state.branches[own.branch]
    turns = state.turns[branch.turns]
    nothing, history = zero_like(own.side), state.branches[own.integrator].h + own.residual
    u = plus_product(nothing, turns, state.nodes[branch.start].v)
    flux = plus_product(u * own.warp, turns, history * (1 / AMPERES_PER_FLUX))
    i = (flux - own.side * own.knee) * (own.side * own.side * own.saturated_s)
    branch.h, branch.h_from_u, branch.h_from_h = i - branch.g * u, branch.g * 2.0, nothing + 1.0
    state.damped_steps = larger(state.damped_steps, own.damped_steps)

    a, b, c = parts(flux + u * (3.0 * own.warp))  # in the middle of the next step
    was, knee = parts(own.side), own.knee
    side = triple(_side(a, was[0], knee), _side(b, was[1], knee), _side(c, was[2], knee))
    side = where(nearness > 1.0, side, nothing)
    changes = total((side - own.side) * (side - own.side))
    own.side, branch.g_wanted = side, side * side * (own.warp * own.saturated_s)
    own.damped_steps = where(changes > 0.0, AFTER_CUT, 0.0)
    state.is_stale = where(changes > 0.0, 1.0, 0.0) + state.is_stale
    own.busy = where(changes + total(side * side) > 0.0, BUSY, 0.0)
    turns.is_idle = not any_lane(own.busy > 0.0)


@kernel
def watch_cores(state: CoreTables) -> None:
    for own in state.cores:
        history = state.branches[own.integrator].h + own.residual
        nearness = total(history * history * own.weights) + own.busy
        if seldom(any_lane(nearness > 1.0)):
            _switch_limbs(state, own, nearness)
