"""Which nodes are joined to which."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array, Integers
from ..simd.jit import compiled
from .circuit import EARTH, Branch, Circuit
from .phasors import BranchArrays


class Links(NamedTuple):
    """Branches between two nodes, with the turn of a transformer's shift."""

    nodes: int
    start: Integers
    end: Integers
    turn: Array

    def reach(self, roots: Sequence[int]) -> tuple[Integers, Array]:
        """Return the nodes that the roots reach, with the turn on the shortest way to each."""
        return _reach(*self, np.array(roots, int))

    def reached(self, roots: Sequence[int]) -> set[int]:
        return set(self.reach(roots)[0].tolist())


def links_among(net: BranchArrays, is_joining: Array) -> Links:
    rows = np.flatnonzero(is_joining & (net.end < net.count - 1))
    return Links(net.count, net.start[rows], net.end[rows], np.sign(net.ratio[0, rows]))


def links_of(circuit: Circuit, branches: Sequence[Branch]) -> Links:
    """Return the links of those branches that are in the power flow."""
    series = [b for b in branches if b.end != EARTH and b.in_flow]
    start, end = np.array([b.start for b in series], int), np.array([b.end for b in series], int)
    ratio = circuit.stacked([b.ratio for b in series])[0]
    return Links(len(circuit.nodes), start, end, np.sign(ratio))


@compiled
def _reach(
    nodes: int, start: Integers, end: Integers, turn: Array, roots: Integers
) -> tuple[Integers, Array]:
    # Link k leaves its start as way 2k and its end as 2k + 1. Each node's ways are a linked list.
    first, following = np.empty(nodes, np.int64), np.empty(2 * len(start), np.int64)
    found, turns, is_seen = first.copy(), np.empty(nodes, np.complex128), first.copy()
    first.fill(-1)
    is_seen.fill(0)
    for way in range(2 * len(start) - 1, -1, -1):
        node = (end if way % 2 else start)[way // 2]
        following[way], first[node] = first[node], way
    count = done = 0
    for root in roots:
        if not is_seen[root]:
            found[count], turns[count], is_seen[root], count = root, 1, 1, count + 1
    while done < count:
        way = first[found[done]]
        while way >= 0:
            other = (start if way % 2 else end)[way // 2]
            if not is_seen[other]:
                step = turn[way // 2].conjugate() if way % 2 else turn[way // 2]
                found[count], turns[count], is_seen[other] = other, turns[done] * step, 1
                count += 1
            way = following[way]
        done += 1
    return found[:count], turns[:count]
