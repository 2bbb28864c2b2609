"""The order in which nodes are eliminated, and the sparse pattern that follows from it."""

import heapq
from typing import NamedTuple

import numpy as np

from ..core.arrays import Integers
from ..simd.jit import compiled

_BITS = 21  # for each of a node's degree, height and number in one integer


class Pattern(NamedTuple):
    """Nodes are numbered by their turn. Blocks are the pivots, then the edges by column and row."""

    order: Integers
    rows: Integers  # of each block; none is less than its column
    columns: Integers
    updates: Integers  # over (update, 3): the target, left and right block
    first_edge: Integers  # for each node, and one past the last
    first_update: Integers

    def blocks_at(self, a: Integers, b: Integers) -> Integers:
        """Return the block between each two nodes, or -1 if there is none."""
        count, high, low = len(self.order), np.maximum(a, b), np.minimum(a, b)
        keys, wanted = np.append(self.columns * count + self.rows, -1)[count:], low * count + high
        edge = np.searchsorted(keys[:-1], wanted)
        found = np.where(a == b, a, np.where(keys[edge] == wanted, count + edge, -1))
        return np.where((low >= 0) & (high < count), found, -1)


def plan_elimination(is_unknown: Integers, starts: Integers, ends: Integers) -> Pattern:
    """Order by minimum degree, so that a radial network has no fill-in.

    Ties go to the node that waits on the shortest chain, so neighbours in the order are
    independent and the processor overlaps them.
    """
    order, first_edge, later = _by_minimum_degree(is_unknown, starts, ends)
    count, turn = len(order), np.empty(len(is_unknown), int)
    turn[order] = pivots = np.arange(count)
    columns = np.repeat(pivots, first_edge[1:] - first_edge[:-1])
    rows = np.sort(columns * count + turn[later]) - columns * count
    rows, columns = np.concatenate([pivots, rows]), np.concatenate([pivots, columns])
    updates, first_update = _updates(rows, first_edge + count)
    return Pattern(order, rows, columns, updates, first_edge + count, first_update)


@compiled
def _by_minimum_degree(
    is_unknown: Integers, starts: Integers, ends: Integers
) -> tuple[Integers, Integers, Integers]:
    """Return the order, and the neighbours that each node has left at its turn."""
    count = len(is_unknown)
    # Each node's neighbours are a linked list, from which those that are gone are not removed.
    head, neighbour, following = np.empty(count, np.int64), [0], [0]
    degree, height, seen_by = head.copy(), head.copy(), head.copy()
    is_left = is_unknown.copy()
    for node in range(count):
        head[node], degree[node], height[node], seen_by[node] = 0, 0, 0, -1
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
def _updates(rows: Integers, first_edge: Integers) -> tuple[Integers, Integers]:
    first_update = first_edge.copy()
    first_update[0] = 0
    for k in range(len(first_edge) - 1):
        edges = first_edge[k + 1] - first_edge[k]
        first_update[k + 1] = first_update[k] + edges * (edges + 1) // 2
    updates, at = np.empty((first_update[-1], 3), np.int64), 0
    for k in range(len(first_edge) - 1):
        for right in range(first_edge[k], first_edge[k + 1]):
            target = rows[right]
            for left in range(right, first_edge[k + 1]):
                if left == right + 1:
                    target = first_edge[rows[right]]
                while rows[target] != rows[left]:
                    target += 1
                updates[at, 0], updates[at, 1], updates[at, 2] = target, left, right
                at += 1
    return updates, first_update
