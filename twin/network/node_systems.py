"""Sparse linear systems with two real unknowns at each node, one system for each lane.

The two unknowns are the parts of a complex number, and so are the node's two equations. A term is
a 2x2 block, given as the two complex numbers that it makes of 1 and of j. As in the time loop,
nodes are eliminated in a fixed order, so a lane's rounding does not depend on the others.
"""

from collections.abc import Sequence

import numpy as np

from ..core.arrays import Array, Integers
from ..simd.jit import compiled, inlined
from .ordering import plan_elimination


class NodeSystems:
    """The terms lie at `rows` and `columns`. Nodes that are not `is_unknown` stay at zero."""

    def __init__(
        self,
        rows: Integers,
        columns: Integers,
        is_unknown: Array,
        lanes: int,
        last: Sequence[int] = (),
    ) -> None:
        self._rows, self._columns = rows, columns
        self._pattern = pattern = plan_elimination(is_unknown, rows, columns, last)
        self._blocks = pattern.blocks_at(pattern.turn[rows], pattern.turn[columns])
        # Over (lane, below or above the diagonal, block, 2).
        self._factors = np.empty((lanes, 2, len(pattern.rows), 2), complex)

    def factorise(self, terms: Array, is_free: Array, is_wanted: Array) -> None:
        """Factorise the wanted lanes, from terms over (lane, term, 2).

        An unknown stays at zero, and its equation is dropped, unless it `is_free`, which is over
        (lane, node, 2).
        """
        self._is_free, places = is_free, (self._rows, self._columns, self._blocks)
        _factorise(tuple(self._pattern), *places, terms, is_free, is_wanted, self._factors)

    def solve(self, right: Array) -> Array:
        """Return the unknowns over (lane, node). Those of a singular system are NaN."""
        return _solve(tuple(self._pattern), self._factors, self._is_free, right)


@inlined
def _times(blocks: Array, k: int, x: complex) -> complex:
    product: complex = blocks[k, 0] * x.real + blocks[k, 1] * x.imag
    return product


@inlined
def _kept(x: complex, is_free: Array, node: int) -> complex:
    return complex(x.real if is_free[node, 0] else 0.0, x.imag if is_free[node, 1] else 0.0)


@compiled
def _factorise(
    pattern: tuple[Integers, ...],
    rows: Integers,
    columns: Integers,
    blocks: Integers,
    terms: Array,
    is_free: Array,
    is_wanted: Array,
    factors: Array,
) -> None:
    """Leave each pivot's inverse, the lower blocks, and the upper ones times that inverse."""
    order, turn, _, _, updates, first_edge, first_update = pattern
    for lane in range(len(factors)):
        if not is_wanted[lane]:
            continue
        both, free, lower, upper = factors[lane], is_free[lane], factors[lane, 0], factors[lane, 1]
        both.fill(0)
        for k in range(len(blocks)):
            side = int(turn[rows[k]] < turn[columns[k]])
            for part in range(2):
                if blocks[k] >= 0 and free[columns[k], part]:
                    both[side, blocks[k], part] += _kept(terms[lane, k, part], free, rows[k])
        for k in range(len(order)):
            a = lower[k, 0] if free[order[k], 0] else 1 + 0j
            b = lower[k, 1] if free[order[k], 1] else 1j
            scale = 1 / ((a.real * b.imag - b.real * a.imag) or np.nan)
            lower[k, 0] = complex(scale * b.imag, -scale * a.imag)
            lower[k, 1] = complex(-scale * b.real, scale * a.real)
            for part in range(2):
                for edge in range(first_edge[k], first_edge[k + 1]):
                    upper[edge, part] = _times(lower, k, upper[edge, part])
                for u in range(first_update[k], first_update[k + 1]):
                    target, left, right = updates[u, 0], updates[u, 1], updates[u, 2]
                    lower[target, part] -= _times(lower, left, upper[right, part])
                    if left != right:
                        upper[target, part] -= _times(lower, right, upper[left, part])


@compiled
def _solve(pattern: tuple[Integers, ...], factors: Array, is_free: Array, right: Array) -> Array:
    order, _, rows, _, _, first_edge, _ = pattern
    solution = right.copy()
    solution.fill(0)
    for lane in range(len(factors)):
        x, lower, upper = solution[lane], factors[lane, 0], factors[lane, 1]
        for k in range(len(order)):
            node = order[k]
            x[node] = _times(lower, k, x[node] + _kept(right[lane, node], is_free[lane], node))
            for edge in range(first_edge[k], first_edge[k + 1]):
                x[order[rows[edge]]] -= _times(lower, edge, x[node])
        for k in range(len(order) - 1, -1, -1):
            for edge in range(first_edge[k], first_edge[k + 1]):
                x[order[k]] -= _times(upper, edge, x[order[rows[edge]]])
    return solution
