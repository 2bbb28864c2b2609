"""The circuit's steady response at harmonics.

A machine or an inverter is taken as the R-L impedance that it shows the negative sequence.
An order is negative if its space vector turns backwards. Arrays are over (lane, order) first.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array
from scipy.sparse.linalg import splu

from ..core.arrays import Array
from ..network.modes import SEQUENCES
from ..network.phasors import detuned
from .steady_state import SteadyState

_LEAST_LEAK = 1e-12  # of a node's own admittance, or a closed breaker's dead ends would be singular


class Ripple(NamedTuple):
    """Mode phasors that add to the fundamental, as in `SteadyState`."""

    orders: Array
    stretch: Array  # of an inductor at each node
    v: Array
    through: Array
    drawn: Array


class HarmonicNetwork:
    """The trapezoid's own admittances at some orders, factorised.

    A balanced circuit is solved in one sequence at each order, and any other in all three modes.
    """

    def __init__(
        self,
        steady: SteadyState,
        orders: Array,
        is_zero_sequence: Array | bool = False,
        known: tuple[list[int], Array] | None = None,
    ) -> None:
        """`known` has some three-wire sources' branches, and their true admittance by order."""
        self.steady, self.orders, circuit = steady, orders, steady.circuit
        half = 0.5 * steady.step_angle
        turning = orders[:, None] * (1 + steady.flow.speed[:, None])
        self.stretch = np.tan(half * turning) / np.tan(half)
        seen = steady.y.copy()
        branches = circuit.branches
        self._sources = [k for k in steady.source_rows if branches[k].y_negative is not None]
        negative = circuit.stacked([branches[k].y_negative for k in self._sources])
        seen[:, self._sources, :2] = negative[..., None] * (seen[:, self._sources, :2] != 0)
        self._y = self._at_orders(seen, np.arange(len(branches)))
        if known:
            self._y[:, :, known[0], :2] = known[1][..., None]
        self._unit = SEQUENCES.T[np.where(is_zero_sequence, 2, np.zeros_like(orders))]
        length = np.linalg.norm(self._unit, axis=-1, keepdims=True)
        whole = np.broadcast_to(np.eye(3), (len(orders), 3, 3))
        self._basis = (self._unit / length)[..., None] if circuit.is_balanced else whole
        self._factorise()

    def _at_orders(self, y: Array, rows: Array | list[int]) -> Array:
        net, y = self.steady.net, y[:, None, rows]
        stretch = self.stretch[:, :, net.start[rows], None]
        return detuned(y, stretch, net.is_inductive[rows, None])

    def _factorise(self) -> None:
        steady, circuit, basis = self.steady, self.steady.circuit, self._basis[:, None]
        lanes, orders, _, _ = self._y.shape
        count, size = len(circuit.nodes), basis.shape[-1]
        net = steady.flow.net
        closed = np.array([breaker.y for breaker in circuit.breakers], complex)[:, None]
        y = np.concatenate([self._y, np.broadcast_to(closed, (lanes, orders, len(closed), 3))], 2)
        at_start, at_end = (np.broadcast_to(basis, (*y.shape, size)).astype(complex) for _ in "se")
        every = circuit.branches + circuit.breakers
        turned = net.turned
        at_start[:, :, turned] = _product(circuit.turns([every[k] for k in turned])[:, None], basis)
        if wound := {k: b.end_wiring for k, b in enumerate(every) if b.end_wiring is not None}:
            at_end[:, :, list(wound)] = _product(np.array(list(wound.values())), basis)
        ends = ((at_start, at_start), (at_start, -at_end), (-at_end, at_start), (at_end, at_end))
        blocks = np.concatenate([_product(a.conj().mT, y[..., None] * b) for a, b in ends], axis=2)

        # The nodes of EMFs come last, and their equations only say that they are known.
        start, end = steady.node_rows[net.start], steady.node_rows[net.end]
        rows, columns = np.concatenate([start, start, end, end]), np.tile(np.append(start, end), 2)
        is_kept = (rows >= 0) & (rows < len(steady.pattern.order)) & (columns >= 0)
        own = np.zeros(count + 1)
        for breaker in circuit.breakers:
            own[[breaker.start, breaker.end]] += _LEAST_LEAK * abs(breaker.y)
        leak = steady.flow.leak + own[:-1, None]
        leak[:, [node.is_driven for node in circuit.nodes]] = 1
        leaks = _product(basis.conj().mT, leak[:, None, ..., None] * basis)
        blocks = np.concatenate([blocks[:, :, is_kept], leaks], axis=2)
        rows, columns = (np.append(x[is_kept], steady.node_rows[:-1]) for x in (rows, columns))
        first, within = count * np.arange(lanes * orders).reshape(lanes, orders, 1), np.arange(size)
        rows, columns = (size * (first + x)[..., None, None] for x in (rows, columns))
        places = np.broadcast_arrays(rows + within[:, None], columns + within)
        shape = (lanes * orders * count * size,) * 2
        matrix = csc_array((blocks.ravel(), tuple(x.ravel() for x in places)), shape)
        self._factors = splu(matrix, permc_spec="NATURAL", relax=1, panel_size=1)

    def voltages(self, driving: Array) -> Array:
        """Return each node's modes, given its injection or EMF in each order's sequence."""
        steady = self.steady
        unit = _product(self._basis.conj().mT, self._unit[..., None])[:, None, :, 0]
        right = driving[:, :, steady.order, None] * unit
        solution = self._factors.solve(right.ravel()).reshape(right.shape)
        v = np.zeros((*right.shape[:2], steady.net.count, 3), complex)
        v[:, :, steady.order] = _product(self._basis[:, None], solution[..., None])[..., 0]
        return v

    def per_ampere(self, nodes: Sequence[int]) -> Array:
        """Return `voltages` for an ampere into each of these nodes, along a last axis."""
        each, shape = np.arange(self.steady.net.count), self.stretch.shape
        return np.stack([self.voltages(np.broadcast_to(each == k, shape)) for k in nodes], axis=-1)

    def ripple(self, v: Array, sources: Sequence[int] = (), fed: Array | float = 0) -> Ripple:
        """Complete a solution, in which some sources' branches have `fed` currents of their own."""
        net, through = self.steady.net, self._y * self.steady.across(v)
        through[:, :, list(sources)] += fed
        y, own = self._at_orders(self.steady.y, self._sources), self._sources
        emf = v[:, :, net.end[own]] + through[:, :, own] / np.where(y == 0, 1, y)
        v[:, :, net.start[own]] = emf * (y != 0)
        return Ripple(self.orders, self.stretch, v, through, self.steady.drawn(through))


def _product(a: Array, b: Array) -> Array:
    """Return a @ b for three columns or fewer, which numpy's own product is slow at."""
    return np.asarray(sum(a[..., :, k, None] * b[..., None, k, :] for k in range(a.shape[-1])))
