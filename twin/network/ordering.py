"""The order in which nodes are eliminated, and the sparse pattern that follows from it."""

import heapq
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array, Integers
from ..simd.jit import compiled

_BITS = 21  # for each of a node's degree, height and number in one integer


class Pattern(NamedTuple):
    """Nodes are numbered by their turn. Blocks are the pivots, then the edges by column and row."""

    order: Integers
    turn: Integers  # of each node, or -1 if it is known
    rows: Integers  # of each block; none is less than its column
    columns: Integers
    updates: Integers  # over (update, 3): the target, left and right block
    first_edge: Integers  # for each node, and one past the last
    first_update: Integers

    def blocks_at(self, a: Integers, b: Integers) -> Integers:
        """Return the block between each two nodes, or -1 if there is none."""
        return _blocks_at(self.rows, self.first_edge, a, b)


def plan_elimination(
    is_unknown: Array, starts: Integers, ends: Integers, last: Sequence[int] = ()
) -> Pattern:
    """Order by minimum degree, so that a radial network has no fill-in.

    Ties go to the node that waits on the shortest chain, so neighbours in the order are
    independent and the processor overlaps them.
    """
    delay = np.zeros(len(is_unknown), int)
    delay[list(last)] = len(delay)
    order, first_edge, later = _by_minimum_degree(is_unknown, starts, ends, delay)
    return Pattern(order, *_pattern(len(is_unknown), order, first_edge, later))


@compiled
def _by_minimum_degree(
    is_unknown: Array, starts: Integers, ends: Integers, degree: Integers
) -> tuple[Integers, Integers, Integers]:
    """Return the order, and the neighbours that each node has left at its turn. `degree` grows."""
    count = len(is_unknown)
    # Each node's neighbours are a linked list, from which those that are gone are not removed.
    head, neighbour, following = np.empty(count, np.int64), [0], [0]
    height, seen_by, is_left = head.copy(), head.copy(), is_unknown.copy()
    for node in range(count):
        head[node], height[node], seen_by[node] = 0, 0, -1
    for k in range(len(starts)):
        for a, b in ((starts[k], ends[k]), (ends[k], starts[k])):
            if a != b and is_left[a] and is_left[b]:
                neighbour.append(b)
                following.append(head[a])
                head[a] = len(neighbour) - 1
    queue = [0][:0]
    for node in range(count):
        link = head[node]
        while link:
            degree[node] += seen_by[neighbour[link]] != node
            seen_by[neighbour[link]], link = node, following[link]
        if is_left[node]:
            heapq.heappush(queue, degree[node] << 2 * _BITS | node)
    order, first_edge, later, stamp = [0][:0], [0], [0][:0], count
    while len(queue):
        key = heapq.heappop(queue)
        node = key & (1 << _BITS) - 1
        if not is_left[node] or key >> _BITS != degree[node] << _BITS | height[node]:
            continue
        is_left[node], link, stamp = False, head[node], stamp + 1
        while link:
            if is_left[neighbour[link]] and seen_by[neighbour[link]] != stamp:
                later.append(neighbour[link])
            seen_by[neighbour[link]], link = stamp, following[link]
        around = range(first_edge[-1], len(later))
        for k in around:
            other, stamp = later[k], stamp + 1
            seen_by[other], link = stamp, head[other] if len(around) > 1 else 0
            while link:
                seen_by[neighbour[link]], link = stamp, following[link]
            for n in around:
                if seen_by[later[n]] != stamp:
                    neighbour.append(later[n])
                    following.append(head[other])
                    head[other], degree[other] = len(neighbour) - 1, degree[other] + 1
            degree[other], height[other] = degree[other] - 1, max(height[other], height[node] + 1)
            heapq.heappush(queue, (degree[other] << _BITS | height[other]) << _BITS | other)
        order.append(node)
        first_edge.append(len(later))
    return np.array(order), np.array(first_edge), np.array(later)


@compiled
def _pattern(
    nodes: int, order: Integers, first_later: Integers, later: Integers
) -> tuple[Integers, Integers, Integers, Integers, Integers, Integers]:
    count, turn = len(order), np.empty(nodes, np.int64)
    rows = np.empty(count + len(later), np.int64)
    columns, first_edge, first_update = rows.copy(), first_later.copy(), first_later.copy()
    for node in range(nodes):
        turn[node] = -1
    for k in range(count):
        turn[order[k]] = rows[k] = columns[k] = k
    first_edge[0] = count
    for k in range(count):
        first_edge[k + 1], edges = count + first_later[k + 1], first_later[k + 1] - first_later[k]
        first_update[k + 1] = first_update[k] + edges * (edges + 1) // 2
        for edge in range(first_edge[k], first_edge[k + 1]):
            row, at, columns[edge] = turn[later[edge - count]], edge, k
            while at > first_edge[k] and rows[at - 1] > row:
                rows[at], at = rows[at - 1], at - 1
            rows[at] = row
    updates, at = np.empty((first_update[-1], 3), np.int64), 0
    for k in range(count):
        for right in range(first_edge[k], first_edge[k + 1]):
            target = rows[right]
            for left in range(right, first_edge[k + 1]):
                if left == right + 1:
                    target = first_edge[rows[right]]
                while rows[target] != rows[left]:
                    target += 1
                updates[at, 0], updates[at, 1], updates[at, 2] = target, left, right
                at += 1
    return turn, rows, columns, updates, first_edge, first_update


@compiled
def _blocks_at(rows: Integers, first_edge: Integers, a: Integers, b: Integers) -> Integers:
    found = np.empty(len(a), np.int64)
    for k in range(len(a)):
        low, high, found[k] = min(a[k], b[k]), max(a[k], b[k]), -1
        if low >= 0 and high < first_edge[0]:
            for edge in range(first_edge[low], first_edge[low + 1]):
                found[k] = edge if rows[edge] == high else found[k]
            found[k] = low if low == high else found[k]
    return found
