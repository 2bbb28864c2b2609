"""Breakers and faults, in one lane: they close at once, and open at each phase's current zero."""

from ..network.modes import to_modes, to_phases
from ..simd.layout import Table
from ..simd.values import Triple, kernel, parts, rare_kernel, total, triple
from .blocks import Matrix, add, diagonal, symmetric
from .state import AFTER_CUT, AFTER_JUMP, NONE, Contact, SolverState

# A current below this share of g times the voltage is too near rounding noise to time a zero by.
_DEAD_SHARE = 1e-10
# While only some poles are open, a phase can float. The inverse of its usual leak would swamp the
# other phases with rounding error, so for those milliseconds it leaks this share of g.
_PARTING_LEAK = 3e-10
_LASTING_LEAK = 1e-12  # while a pole stays open, and its phase's own voltage matters


@rare_kernel
def _phase_currents(contact: Contact, u: Triple) -> Triple:
    phases, closed = to_phases(u), contact.closed
    if contact.is_floating > 0 and total(closed) > 0:
        phases = phases - total(closed * phases) / total(closed)
    return contact.g * closed * phases


@rare_kernel
def contact_currents(lane: SolverState, contact: Contact) -> Triple:
    """Return the current of each phase, from start to end."""
    u = lane.nodes[int(contact.start)].v
    if contact.end != NONE:
        u = u - lane.nodes[int(contact.end)].v
    return _phase_currents(contact, u)


@kernel
def _leak(contact: Contact) -> float:
    if total(contact.closed) + contact.absent_poles == 3:
        return 0.0
    return _PARTING_LEAK if total(contact.closed) > total(contact.wanted) else _LASTING_LEAK


@kernel
def _conductances(contact: Contact) -> Matrix:
    if total(contact.closed) == 3:  # exactly, since rounding would couple the modes for good
        return diagonal(triple(1.0, 1.0, 1.0 - contact.is_floating) * contact.g)
    return symmetric(
        to_modes(_phase_currents(contact, triple(1.0, 0.0, 0.0))),
        to_modes(_phase_currents(contact, triple(0.0, 1.0, 0.0))),
        to_modes(_phase_currents(contact, triple(0.0, 0.0, 1.0))),
    )


@rare_kernel
def stamp_contacts(lane: SolverState, contacts: Table[Contact]) -> None:
    for contact in contacts:
        if total(contact.closed) > 0:
            matrix = _conductances(contact)
            if contact.start != contact.end:
                add(lane.blocks[int(contact.start)], 1.0, matrix)
            if contact.edge != NONE:
                add(lane.blocks[int(contact.end)], 1.0, matrix)
                add(lane.blocks[contact.edge], -1.0, matrix)
                for node in (contact.start, contact.end):
                    lane.blocks[int(node)].main += _leak(contact) * contact.g


@kernel
def _pole(wanted: float, closed: float, now: float, before: float, dead: float) -> float:
    can_open = now * before < 0 or abs(now) + abs(before) < dead
    return wanted if wanted > 0 or can_open else closed


@rare_kernel
def operate_contacts(lane: SolverState, contacts: Table[Contact]) -> None:
    """Move each pole that can move now, and note whether any still waits."""
    for contact in contacts:
        gap = contact.wanted - contact.closed
        if total(gap * gap) == 0:
            continue
        currents = contact_currents(lane, contact)
        wanted, was = parts(contact.wanted), parts(contact.closed)
        now, before = parts(currents), parts(contact.last_current)
        dead = _DEAD_SHARE * contact.g * lane.nodes[int(contact.start)].nominal_v
        closed = triple(
            _pole(wanted[0], was[0], now[0], before[0], dead),
            _pole(wanted[1], was[1], now[1], before[1], dead),
            _pole(wanted[2], was[2], now[2], before[2], dead),
        )
        if total(contact.wanted * gap) > 0:
            lane.is_stale, lane.damped_steps = 1.0, max(lane.damped_steps, AFTER_JUMP)
        if total(closed * contact.closed) < total(contact.closed):
            lane.is_stale, lane.damped_steps = 1.0, AFTER_CUT
        contact.closed, contact.last_current = closed, currents
        if total(closed) > total(contact.wanted):
            lane.is_switching = 1.0
