"""Noticing that unbalanced wye loads are fed with no earth to hold their star point."""

from itertools import compress

import numpy as np

from ...core.arrays import Array
from ...core.errors import listed
from ...network.circuit import Branch, Circuit, is_nonzero
from ...network.reach import Links, links_of
from ..base.run import Run


def note_lost_earth(run: Run, power: Array) -> None:
    """Add a note to a run, once for each set of loads, as the breakers are told to stand."""
    model, circuit = run.model, run.model.circuit
    if circuit.is_balanced:
        return
    closed = model.closed_breakers(run.lane)
    if (key := ("unearthed", closed)) not in model.memo:
        model.memo[key] = _unearthed(circuit, list(compress(circuit.breakers, closed)))
    uneven = (row for row in model.memo[key] if not np.allclose(power[row], power[row, 0]))
    if loads := [circuit.consumers[row].label for row in uneven]:
        subject = f"The island of {listed(loads)} has lost its earth"
        run.note(
            f"{subject} at {run.time_s:g} s, so unbalanced wye loads shift its phase "
            "voltages, which v_v does not show. An inverter's transformer would earth it.",
            once=subject,
        )


def _zero_sequence_ends(branch: Branch) -> list[int]:
    """Return the ends at which a branch carries zero-sequence current."""
    if branch.y_second is None:
        return [branch.start, branch.end] if is_nonzero(branch.y_zero) else []
    ends = (branch.start, branch.wiring), (branch.end, branch.end_wiring)
    return [node for node, m in ends if m is not None and np.abs(m[:, 2]).max() > 1e-9]


def _unearthed(circuit: Circuit, closed: list[Branch]) -> list[int]:
    """Return the wye consumers that a source feeds, but no zero-sequence path joins to earth."""
    sources = [hold.node for hold in circuit.holds]
    sources += [unit.node for unit in circuit.injections if unit.is_forming]
    conducting = [branch for branch in circuit.branches if is_nonzero(branch.y)]
    fed = links_of(circuit, conducting + closed).reached(sources)
    paths, earths = [(b.start, b.end) for b in closed], []
    is_live = [*(not node.is_driven for node in circuit.nodes), False]  # the last is earth
    for b in circuit.branches:
        live = [node for node in _zero_sequence_ends(b) if is_live[node]]
        if len(live) == 2:  # also an inverter's grid-side inductor
            paths.append((b.start, b.end))
        # A line's capacitance is too small to carry a load's neutral current.
        elif not (b.owner.kind == "line" if b.owner else circuit.is_per_phase):
            earths += live
    start, end = np.array(paths, int).reshape(-1, 2).T.copy()
    earthed = Links(len(is_live), start, end, np.ones(len(paths), complex)).reached(earths)
    return [
        row
        for row, consumer in enumerate(circuit.consumers)
        if not consumer.is_delta and consumer.node in fed and consumer.node not in earthed
    ]
