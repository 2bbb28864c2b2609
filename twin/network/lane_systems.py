"""Sparse linear systems that need pivoting, one for each lane."""

import numpy as np
from scipy.sparse import csc_array, eye_array
from scipy.sparse.linalg import SuperLU, splu

from ..core.arrays import Array
from .circuit import summed

_ORDERED_ABOVE = 64  # unknowns; with fewer, fill-in costs less than finding an order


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
