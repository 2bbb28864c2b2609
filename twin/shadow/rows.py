"""Equations whose rows are each a few linear terms, and at most one meter of the network."""

from itertools import chain

import numpy as np

from ..core.arrays import Array
from ..estimation.fitting import SparseRows, elimination_for, fit_linear, linearise
from ..estimation.model import MeasurementModel
from ..simd.jit import compiled

_NO_VARIANCES = np.empty(0)


class Rows:
    """h(x) and its sparse Jacobian, whose entries are called slopes.

    Row k is `constant[k]`, plus the slope of each state in `terms[k]` times that state, plus the
    model's reading and the factor that `metered[k]` gives. `linear` holds the terms' slopes.
    """

    def __init__(
        self,
        model: MeasurementModel,
        constant: Array,
        terms: list[dict[int, float]],
        metered: dict[int, tuple[int, float]],
        size: int,
    ) -> None:
        self._model, self._constant, entries = model, constant, list(terms)
        self._meters, self._factors = np.zeros(len(terms), int), np.zeros(len(terms))
        starts, columns = model.layout.starts.tolist(), model.layout.columns.tolist()
        for row, (meter, factor) in metered.items():  # its entries come first in its row
            self._meters[row], self._factors[row] = meter, factor
            entries[row] = dict.fromkeys(columns[starts[meter] : starts[meter + 1]], 0) | terms[row]
        self.starts = np.cumsum([0, *map(len, entries)])
        self._pattern = SparseRows(self.starts, np.fromiter(chain(*entries), int))
        self.linear = np.fromiter(chain(*(row.values() for row in entries)), float)
        self._order = elimination_for(self._pattern, size)

    def predict(self, x: Array, linear: Array) -> tuple[Array, Array]:
        """Return h(x) and its slopes, with these slopes of the linear terms."""
        model, layout = self._model, self._model.layout
        read, by_state = np.empty(model.size), np.empty(len(layout.columns))
        linearise(layout, model.admittances, x, read, by_state)
        meters = self._meters, self._factors, layout.starts, read, by_state
        return _add_up(*self._pattern, self._constant, linear, x, *meters)

    def fit(
        self, slopes: Array, errors: Array, weights: Array, inertia: Array
    ) -> tuple[Array, Array]:
        """Return the change of state that best explains the errors, and each row's change."""
        problem = self._pattern, self._order, slopes, errors, weights, inertia
        return fit_linear(*problem, _NO_VARIANCES)

    def residuals(
        self, slopes: Array, errors: Array, weights: Array, inertia: Array
    ) -> tuple[Array, Array]:
        """Return what `fit` leaves of the errors, and the variance of what each row should read."""
        variances = np.empty(len(errors))
        problem = self._pattern, self._order, slopes, errors, weights, inertia
        return errors - fit_linear(*problem, variances)[1], variances


@compiled
def _add_up(
    starts: Array,
    columns: Array,
    constant: Array,
    linear: Array,
    x: Array,
    meters: Array,
    factors: Array,
    meter_starts: Array,
    read: Array,
    by_state: Array,
) -> tuple[Array, Array]:
    h, slopes = constant.copy(), linear.copy()
    for row in range(len(h)):
        for entry in range(starts[row], starts[row + 1]):
            h[row] += linear[entry] * x[columns[entry]]
        if factors[row]:
            h[row] += factors[row] * read[meters[row]]
            first = meter_starts[meters[row]]
            for k in range(meter_starts[meters[row] + 1] - first):
                slopes[starts[row] + k] += factors[row] * by_state[first + k]
    return h, slopes
