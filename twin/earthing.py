"""Noticing that unbalanced wye loads are fed with no earth to hold their star point."""

import numpy as np

from .lane import RunState
from .network.circuit import EARTH, Branch, Circuit, is_nonzero
from .network.islands import links_of, reach
from .setup.rig import CompiledModel

_NAMED_IN_A_NOTE = 3


def note_lost_earth(rig: CompiledModel, lane: RunState, step: int) -> None:
    """Add a note to a run, once for each set of loads, as the breakers are told to stand."""
    circuit, k = rig.circuit, lane.effects.lane
    if circuit.is_balanced:
        return
    wanted = rig.memory.get(k, "breakers", slice(None), "wanted")
    if (key := ("unearthed", wanted.tobytes())) not in rig.memo:
        closed = [b for b, poles in zip(circuit.breakers, wanted, strict=True) if poles.any()]
        rig.memo[key] = _unearthed(circuit, closed)
    power = rig.consumers.power[k]
    loads = [
        circuit.consumers[row].label
        for row in rig.memo[key]
        if not np.allclose(power[row], power[row, 0])
    ]
    if not loads:
        return
    more = len(loads) - _NAMED_IN_A_NOTE
    whom = ", ".join(loads[:_NAMED_IN_A_NOTE]) + f" and {more} more" * (more > 0)
    subject = f"The island of {whom} has lost its earth"
    if not any(note.startswith(subject) for note in lane.notes):
        lane.notes.append(
            f"{subject} at {step * rig.step_s:g} s, so unbalanced wye loads shift its phase "
            "voltages, which v_v does not show. An inverter's transformer would earth it."
        )


def _unearthed(circuit: Circuit, closed: list[Branch]) -> list[int]:
    """Return the wye consumers that a source feeds, but no zero-sequence path joins to earth."""
    sources = [hold.node for hold in circuit.holds]
    sources += [unit.node for unit in circuit.injections if unit.is_forming]
    conducting = [branch for branch in circuit.branches if is_nonzero(branch.y)]
    fed = dict(reach(links_of(circuit, conducting + closed), sources))
    paths = [branch for branch in circuit.branches if is_nonzero(branch.y_zero)]
    earths = [b.end for b in paths if circuit.nodes[b.start].is_driven]
    # A line's capacitance is too small to carry a load's neutral current.
    earths += [
        b.start for b in paths if b.end == EARTH and not (b.owner and b.owner.kind == "line")
    ]
    earthed = dict(reach(links_of(circuit, paths + closed), earths))
    return [
        row
        for row, consumer in enumerate(circuit.consumers)
        if not consumer.is_delta and consumer.node in fed and consumer.node not in earthed
    ]
