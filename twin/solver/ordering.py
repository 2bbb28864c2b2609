"""The order in which nodes are eliminated, and the sparse pattern that follows from it."""

import heapq
from collections.abc import Iterable
from typing import NamedTuple


class Pattern(NamedTuple):
    """Nodes are numbered by their turn. Blocks are the pivots, then the edges."""

    order: list[int]
    blocks: dict[tuple[int, int], int]  # by (row, column), with row >= column
    updates: list[tuple[int, int, int]]  # target, left and right block
    first_edge: list[int]  # for each node, and one past the last
    first_update: list[int]


def plan_elimination(nodes: Iterable[int], links: Iterable[tuple[int, int]]) -> Pattern:
    """Order by minimum degree, so that a radial network has no fill-in.

    Ties go to the node that waits on the shortest chain, so neighbours in the order are
    independent and the processor overlaps them.
    """
    neighbours: dict[int, set[int]] = {node: set() for node in nodes}
    for a, b in links:
        if a != b:
            neighbours[a].add(b)
            neighbours[b].add(a)
    height = dict.fromkeys(neighbours, 0)
    queue = [(len(around), 0, node) for node, around in neighbours.items()]
    heapq.heapify(queue)
    turn: dict[int, int] = {}
    while queue:
        degree, waited, node = heapq.heappop(queue)
        if node in turn or (degree, waited) != (len(neighbours[node]), height[node]):
            continue
        turn[node] = len(turn)
        for other in neighbours[node]:
            neighbours[other] |= neighbours[node]
            neighbours[other] -= {node, other}
            height[other] = max(height[other], waited + 1)
            heapq.heappush(queue, (len(neighbours[other]), height[other], other))
    return _pattern(list(turn), [sorted(turn[n] for n in neighbours[node]) for node in turn])


def _pattern(order: list[int], later: list[list[int]]) -> Pattern:
    blocks = {(k, k): k for k in range(len(order))}
    first_edge = [len(blocks)]
    for column, rows in enumerate(later):
        for row in rows:
            blocks[row, column] = len(blocks)
        first_edge.append(len(blocks))
    updates: list[tuple[int, int, int]] = []
    first_update = [0]
    for k, rows in enumerate(later):
        updates += [
            (blocks[i, j], blocks[i, k], blocks[j, k]) for i in rows for j in rows if j <= i
        ]
        first_update.append(len(updates))
    return Pattern(order, blocks, updates, first_edge, first_update)
