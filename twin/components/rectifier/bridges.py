"""Rectifiers in the time loop: each is an EMF behind its line reactor.

The matrix never changes when a diode does. After each solution, a bridge finds the EMF that its
diodes allow, and adds the network's response to that change to every node.
"""

from ...network.modes import to_modes, to_phases
from ...simd.layout import Struct, Table
from ...simd.values import (
    Real,
    Triple,
    any_lane,
    kernel,
    larger,
    parts,
    rare_kernel,
    sqrt,
    triple,
    where,
)
from ...solver.state import SolverState
from ...solver.sweep import substitute
from .diodes import conduct, link_equivalent

# One sweep is exact for a lone rectifier on a symmetric network. The next step mends what is left.
_MOST_SWEEPS = 24
_LEAST_SHARE = 1e-12


class RectifierState(Struct):
    """One bridge and its DC link. See `diodes` for when each value holds."""

    source: int
    first_response: int
    tolerance: float  # on the square of a change of its EMF
    last_emf: Triple
    amperes_per_history: Real
    ohm: Real  # of the reactor and the network together, in their stiffest direction
    choke_ohm: Real
    capacitor_s: Real
    load_s: Real
    load_w: Real  # if the load holds its power, which it does above `least_v`
    least_v: Real
    i: Real  # in the choke
    ahead_v: Real
    unfed_v: Real  # with the next two, from `link_equivalent`
    per_ampere: Real
    link_v: Real
    conductance: Real
    vdc_v: Real
    p_w: Real


class Response(Struct):
    """What one node's voltage gains from a volt in each mode of one bridge's EMF."""

    to_alpha: Triple
    to_beta: Triple


class RectifierTables(SolverState):
    """The solver's state, with the rectifiers."""

    rectifiers: Table[RectifierState]
    responses: Table[Response]


@rare_kernel
def _find_response(state: RectifierTables, own: RectifierState) -> None:
    branch = state.branches[state.sources[own.source].branch]
    terminal, (g, _, _) = state.nodes[branch.end], parts(branch.g)
    for mode in range(2):
        for k in range(state.unknowns):
            response = state.responses[own.first_response + k]
            response.to_alpha, response.to_beta = response.to_beta, state.nodes[k].v
        terminal.injected += triple(g * (1 - mode), g * mode, 0.0)
        substitute(state)
        for k in range(state.unknowns):
            response, node = state.responses[own.first_response + k], state.nodes[k]
            response.to_beta, node.v = node.v, response.to_beta
    at_terminal = state.responses[own.first_response + branch.end]
    (alpha, mutual, _), beta = parts(at_terminal.to_alpha), parts(at_terminal.to_beta)[1]
    least = 0.5 * (alpha + beta) - sqrt(0.25 * (alpha - beta) * (alpha - beta) + mutual * mutual)
    reactor_s = parts(branch.h_from_u)[0] * own.amperes_per_history
    own.ohm = 1.0 / (reactor_s * larger(1.0 - least, _LEAST_SHARE))


@kernel
def find_responses(state: RectifierTables) -> None:
    for own in state.rectifiers:
        _find_response(state, own)


@kernel
def prepare_links(state: RectifierTables) -> None:
    for own in state.rectifiers:
        own.ahead_v = larger(2.0 * own.vdc_v - own.ahead_v, 0.0)
        source, held_v = state.sources[own.source], larger(own.ahead_v, own.least_v)
        emf = state.nodes[state.branches[source.branch].start].v
        source.emf, own.last_emf = emf + (emf - own.last_emf), emf
        own.conductance = own.load_s + own.load_w / (held_v * held_v)
        own.unfed_v, own.per_ampere, own.link_v = link_equivalent(
            own.i, own.ahead_v, own.choke_ohm, own.capacitor_s, own.conductance
        )


@kernel
def _commutate(state: RectifierTables, own: RectifierState, share: Real, is_first: bool) -> bool:
    """Give one bridge the EMF that its diodes allow, and say whether that changed anything."""
    branch = state.branches[state.sources[own.source].branch]
    inner = state.nodes[branch.start]
    history = branch.h_from_u * (inner.v - state.nodes[branch.end].v) + branch.h_from_h * branch.h
    open_v = to_phases(inner.v - history * (own.amperes_per_history * own.ohm))
    legs, own.i = conduct(open_v, own.ohm, own.link_v, own.choke_ohm + own.per_ampere)
    alpha, beta, _ = parts(to_modes(legs) - inner.v)
    size = share * (alpha * alpha + beta * beta)
    moves = size > (0.0 if is_first else own.tolerance)
    if not any_lane(moves):
        return False
    alpha, beta = where(moves, alpha, 0.0), where(moves, beta, 0.0)
    inner.v += triple(alpha, beta, 0.0)
    for k in range(state.unknowns):
        response = state.responses[own.first_response + k]
        state.nodes[k].v += response.to_alpha * alpha + response.to_beta * beta
    return True


@kernel
def commutate(state: RectifierTables, share: Real) -> None:
    for sweep in range(_MOST_SWEEPS):
        has_moved = False
        for own in state.rectifiers:
            has_moved |= _commutate(state, own, share, sweep == 0)
        if not has_moved:
            break
    for own in state.rectifiers:
        own.vdc_v = v = own.unfed_v + own.per_ampere * own.i
        own.p_w = own.conductance * v * v
