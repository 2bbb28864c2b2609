"""Per-phase lines and transformers as couplings between their buses' ports."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array
from .conductors import SeriesData, TransformerData
from .couplings import Coupling, Port, Term, coupled, port_of

End = tuple[Hashable, Sequence[int]]  # a place, and its node for each conductor


class Parts(NamedTuple):
    """An element's branches, and the susceptances to earth that its ports' nodes can share."""

    couplings: list[Coupling]
    susceptances: dict[Port, Array]  # by phase
    is_mended: bool = False  # its capacitance matrix was not that of a passive line


def _no_susceptance() -> Array:
    return np.zeros((3, 3))


def line_parts(data: SeriesData, start: End, end: End, f_hz: float) -> Parts:
    """Return a pi-section of a line's whole length."""
    z = np.array(data.r_matrix_ohm) + 1j * np.array(data.x_matrix_ohm)
    limbs = [[(start[0], a, 1.0), (end[0], b, -1.0)] for a, b in zip(start[1], end[1], strict=True)]
    couplings = [  # the solver is quicker where both ends have the very same turns
        x._replace(end_wiring=x.wiring) if np.array_equal(x.wiring, x.end_wiring) else x  # type: ignore[arg-type]
        for x in coupled(limbs, z)
    ]
    parts = Parts(couplings, defaultdict(_no_susceptance))
    if not np.any(data.c_matrix_nf):
        return parts
    half = 1e-9 * math.pi * f_hz * np.array(data.c_matrix_nf)
    values, vectors = np.linalg.eigh(0.5 * (half + half.T))
    half = vectors * values.clip(0) @ vectors.T
    for place, nodes in (start, end):
        _add_susceptances(parts, place, nodes, half)
    return parts._replace(is_mended=bool(values[0] < -1e-9 * values[-1]))


def _add_susceptances(parts: Parts, place: Hashable, nodes: Sequence[int], b: Array) -> None:
    live = [(k, *port_of(place, node)) for k, node in enumerate(nodes) if node]
    for i, port, position in live:
        for j, other, column in live:
            # Between two ports it is a capacitor of its own, which also stamps the diagonal.
            parts.susceptances[port][position, column if other == port else position] += b[i, j]
            if other != port and i < j and b[i, j]:
                limb = [(place, nodes[i], 1.0), (place, nodes[j], -1.0)]
                parts.couplings.extend(coupled([limb], np.array([[1j / b[i, j]]])))


def transformer_parts(data: TransformerData) -> Parts:
    """Return the leakage between the windings, the core at the second, and their earthing."""
    windings, count = data.windings, len(data.windings[0].coils)
    base_v = min(winding.coil_v for winding in windings)
    base_ohm = count * base_v**2 / (1e6 * data.sn_mva)

    def coil(winding: int, limb: int, sign: float = 1.0) -> list[Term]:
        bus, (start, end) = windings[winding].bus, windings[winding].coils[limb]
        weight = sign * base_v / data.turns_v(winding)
        return [(bus, start, weight), (bus, end, -weight)]

    between = np.zeros((len(windings),) * 2, complex)
    for (i, j), x_pu in zip(combinations(range(len(windings)), 2), data.x_pu, strict=True):
        between[i, j] = between[j, i] = complex(windings[i].r_pu + windings[j].r_pu, x_pu)
    leakage = 0.5 * base_ohm * (between[0, 1:, None] + between[0, 1:] - between[1:, 1:])
    limbs = [coil(0, k) + coil(w, k, -1) for w in range(1, len(windings)) for k in range(count)]
    parts = Parts(coupled(limbs, np.kron(leakage, np.eye(count))), defaultdict(_no_susceptance))
    if core := complex(*data.core_pu).conjugate():
        limbs = [coil(1, k) for k in range(count)]
        parts.couplings.extend(coupled(limbs, base_ohm / core * np.eye(count)))
    for winding in windings:
        ends = [node for pair in winding.coils for node in pair]
        _add_susceptances(parts, winding.bus, ends, winding.earth_siemens * np.eye(len(ends)))
        if winding.neutral_ohm and ends[1]:
            z = np.array([[complex(*winding.neutral_ohm)]])
            parts.couplings.extend(coupled([[(winding.bus, ends[1], 1.0)]], z))
    return parts
