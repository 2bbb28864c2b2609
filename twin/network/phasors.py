"""A circuit's branches as arrays, for phasor arithmetic in all lanes at once."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csc_array, eye_array
from scipy.sparse.linalg import SuperLU, splu

from ..core.arrays import Array
from .circuit import Branch, Circuit, summed

_ORDERED_ABOVE = 64  # unknowns; with fewer, fill-in costs less than finding an order


class BranchArrays:
    """Earth is one more node after the last, so that EARTH indexes it."""

    def __init__(self, circuit: Circuit, branches: Sequence[Branch]) -> None:
        self.count = len(circuit.nodes) + 1
        self.start = np.array([branch.start for branch in branches])
        self.end = np.array([branch.end for branch in branches]) % self.count
        self.ratio = circuit.stacked([branch.ratio for branch in branches])
        self.zero_ratio = circuit.stacked([branch.zero_ratio for branch in branches])
        self.is_inductive = np.array([branch.is_inductive for branch in branches])
        self.rows = np.concatenate([self.start, self.start, self.end, self.end])
        self.columns = np.concatenate([self.start, self.end, self.start, self.end])

    def drawn(self, y: Array, ratio: Array, v: Array) -> Array:
        """Return the current that the branches draw from each node.

        Summing branch currents keeps the rounding error of a closed breaker local to it.
        """
        i = y * (ratio * v[:, self.start] - v[:, self.end])
        return summed(ratio.conj() * i, self.start, self.count) - summed(i, self.end, self.count)

    def entries(self, y: Array, ratio: Array) -> Array:
        """Return the admittance matrix's terms at `rows` and `columns`."""
        return np.concatenate([y * np.abs(ratio) ** 2, -y * ratio.conj(), -y * ratio, y], axis=1)


def reactive_parts(y: Array, is_inductive: Array | bool) -> tuple[Array, Array, Array]:
    """Return series resistance and reactance, and where it is an inductor. An open is 1 ohm."""
    z = 1 / np.where(y == 0, 1, y)
    return z.real, z.imag, (z.imag >= 0) | is_inductive


def detuned(y: Array, stretch: Array, is_inductive: Array | bool = False) -> Array:
    """Return admittances at a frequency where inductors' reactance is `stretch` times more."""
    r, x, is_inductor = reactive_parts(y, is_inductive)
    return np.asarray((y != 0) / (r + 1j * np.where(is_inductor, x * stretch, x / stretch)))


def stretch_at(speed: Array, step_angle: float) -> Array:
    """Return how the trapezoid's inductors change at `speed` pu above the nominal frequency."""
    return np.asarray(np.tan(0.5 * step_angle * (1 + speed)) / np.tan(0.5 * step_angle))


class LaneSystems:
    """One sparse linear system a lane, all with the same pattern, factorised together."""

    def __init__(self, rows: Array, columns: Array, is_known: Array, lanes: int) -> None:
        """Equations marked `is_known` become "this unknown is zero"."""
        self._is_free, size = ~is_known, len(is_known)
        self._kept = np.flatnonzero(self._is_free[rows] & self._is_free[columns])
        known = np.flatnonzero(is_known)
        rows, columns = (np.append(x[self._kept], known) for x in (rows, columns))
        self._order = _column_order(rows, columns, size)
        places, slots = np.unique(self._order[columns] * size + rows, return_inverse=True)
        self._slots, self._known_slots = slots[: len(self._kept)], slots[len(self._kept) :]
        offsets = np.arange(lanes)[:, None]
        starts = np.searchsorted(places, np.arange(size) * size) + offsets * len(places)
        self._matrix = csc_array(
            (
                np.empty(lanes * len(places)),
                (places % size + offsets * size).ravel().astype(np.intc),
                np.append(starts, lanes * len(places)).astype(np.intc),
            ),
            shape=(lanes * size, lanes * size),
        )
        self._count = len(places)
        self._factors: SuperLU

    def factorise(self, values: Array) -> None:
        data = summed(values[:, self._kept], self._slots, self._count)
        data[:, self._known_slots] = 1
        self._matrix.data = data.ravel()
        self._factors = splu(self._matrix, permc_spec="NATURAL", relax=1, panel_size=1)

    def solve(self, right: Array) -> Array:
        solution = self._factors.solve((right * self._is_free).ravel()).reshape(right.shape)
        return np.asarray(solution.take(self._order, axis=1))


def _column_order(rows: Array, columns: Array, size: int) -> Array:
    """Return each column's place for little fill-in.

    It is found for one lane, so that a lane's rounding does not depend on how many there are.
    """
    if size <= _ORDERED_ABOVE:
        return np.arange(size)
    pattern = csc_array((np.ones(len(rows)), (rows, columns)), (size, size))
    regular = pattern + 2.0 * len(rows) * eye_array(size, format="csc")
    return np.asarray(splu(regular, permc_spec="COLAMD", relax=1, panel_size=1).perm_c, int)
