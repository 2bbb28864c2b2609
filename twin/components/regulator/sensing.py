"""A regulator's relay: the RMS voltage behind its line-drop compensator, and its timer."""

from ...simd.layout import Struct, Table
from ...simd.values import Real, Triple, kernel, larger, parts, where, zero_like
from ...solver.blocks import plus_product
from ...solver.network import current, plus_delivered, plus_drawn
from ...solver.state import NONE, MatrixBlock, SolverState

FILTER_S = 0.05  # twice over, which leaves a ripple of 0.04% in the voltage


class CoilPicker(MatrixBlock):
    """From a node's modes to the three coils. A regulator has a row for each of its inputs."""


class RegulatorFeed(Struct):
    """A branch that carries some of the regulated winding's current."""

    branch: int
    is_at_start: bool


class RegulatorState(Struct):
    """One regulator. Its voltages are squares, in the volts of its instrument transformer."""

    node: int
    neutral: int
    pickers: int  # the first of three: for the node, the neutral and the current
    first_feed: int
    end_feed: int
    ohm_now: float  # the compensator's drop for this step's current, and for the last one's
    ohm_before: float
    past: Triple  # the last step's share of the compensated voltage
    rough: Triple
    smooth: Triple
    sign: float  # it watches the highest of sign * smooth + ignoring
    ignoring: Triple
    live_above: float
    raise_below: Real
    lower_above: Real
    delay_s: float
    tap_delay_s: float
    waited_s: Real
    is_stepping: Real  # it has moved since the voltage left its band
    call: Real  # the step that it asks for
    position: Real


class RegulatorTables(SolverState):
    """The solver's state, with the regulators."""

    regulators: Table[RegulatorState]
    regulator_feeds: Table[RegulatorFeed]
    coil_pickers: Table[CoilPicker]


@kernel
def _compensated(state: RegulatorTables, own: RegulatorState) -> Triple:
    """Return the voltage in the middle of the last step, where the current's slope is known."""
    i = nothing = zero_like(own.past)
    for k in range(own.first_feed, own.end_feed):
        feed = state.regulator_feeds[k]
        branch = state.branches[feed.branch]
        through = current(state, branch)
        if feed.is_at_start:
            i = plus_drawn(state, i, branch, -through)
        else:
            i = plus_delivered(state, i, branch, through)
    i = plus_product(nothing, state.coil_pickers[own.pickers + 2], i)
    v = plus_product(nothing, state.coil_pickers[own.pickers], state.nodes[own.node].v)
    if own.neutral != NONE:
        v = plus_product(v, state.coil_pickers[own.pickers + 1], state.nodes[own.neutral].v)
    u, own.past = v - own.ohm_now * i + own.past, v - own.ohm_before * i
    return u


@kernel
def watch_regulators(state: RegulatorTables) -> None:
    for own in state.regulators:
        u, share = _compensated(state, own), state.step_s * (1 / FILTER_S)
        own.rough += share * (u * u - own.rough)
        own.smooth += share * (own.rough - own.smooth)
        a, b, c = parts(own.sign * own.smooth + own.ignoring)
        level = own.sign * larger(larger(a, b), c)
        is_low = where(level < own.raise_below, where(level > own.live_above, 1.0, 0.0), 0.0)
        step = is_low - where(level > own.lower_above, 1.0, 0.0)
        own.is_stepping *= step * step
        own.waited_s = (own.waited_s + state.step_s) * step * step
        wait_s = own.delay_s + own.is_stepping * (own.tap_delay_s - own.delay_s)
        own.call = where(own.waited_s > wait_s, step, 0.0)
        state.is_alarmed = larger(state.is_alarmed, own.call * own.call)
