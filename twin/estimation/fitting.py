"""Compiled: what the meters read in a state, and the Gauss-Newton fit of a state to them.

The state is each node's angle, then each node's voltage in pu. Measurements are the sensors'
voltages, then each meter's P, then each meter's Q. A meter sees only a node and its neighbours, so
the work grows as the network does. The gain matrix is stored square, which needs no table of
places, but only the entries of its sparse factor are touched.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array, csr_array, diags_array
from scipy.sparse.linalg import splu

from ..core.arrays import Array
from ..simd.jit import compiled, inlined

_MOST_ITERATIONS = 30
_SETTLED = 1e-5  # Newton's next step would be a few per cent of this
_DIVERGED = 10.0
CRITICAL_BELOW = 1e-6  # a measurement with no redundancy has no residual to judge


class JacobianLayout(NamedTuple):
    """Measurement k depends on the states `columns[starts[k] : starts[k + 1]]`, in order."""

    nominal_v: Array
    sensor_nodes: Array
    meter_nodes: Array
    starts: Array
    columns: Array


class SparseRows(NamedTuple):
    """The same pattern, of any other Jacobian."""

    starts: Array
    columns: Array


class EliminationPlan(NamedTuple):
    """An order of the states that keeps the gain matrix's factor sparse."""

    turns: Array  # of each state
    starts: Array  # of each turn's entries in `later`
    later: Array  # the later turns that it is coupled to, rising


def elimination_for(layout: JacobianLayout | SparseRows, states: int) -> EliminationPlan:
    """Let SuperLU order and factor a matrix of the gain's pattern, in which nothing can cancel."""
    shape = len(layout.starts) - 1, states
    rows = csr_array((np.ones(len(layout.columns)), layout.columns, layout.starts), shape)
    coupled = rows.T @ rows
    alike = csc_array(diags_array(coupled.sum(axis=0) + 1.0) - coupled)
    factors = splu(alike, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    lower = factors.L.sorted_indices()
    later = np.delete(lower.indices, lower.indptr[:-1])  # all but the diagonal
    starts = lower.indptr - np.arange(len(lower.indptr))
    return EliminationPlan(factors.perm_c.astype(int), starts.astype(int), later.astype(int))


@compiled
def linearise(
    layout: JacobianLayout, admittances: Array, x: Array, h: Array, slopes: Array
) -> None:
    """Write h(x), and the Jacobian's entries in the order of `layout.columns`."""
    nominal_v, sensor_nodes, meter_nodes, starts, columns = layout
    n, heading = len(nominal_v), np.empty(len(nominal_v), np.complex128)
    for node in range(n):
        heading[node] = complex(np.cos(x[node]), np.sin(x[node]))
    for k in range(len(sensor_nodes)):
        slopes[k] = nominal_v[sensor_nodes[k]]
        h[k] = slopes[k] * x[n + sensor_nodes[k]]
    for meter in range(len(meter_nodes)):
        at, p_row = meter_nodes[meter], len(sensor_nodes) + meter
        q_row = p_row + len(meter_nodes)
        p, q, count = starts[p_row], starts[q_row], (starts[p_row + 1] - starts[p_row]) // 2
        per_pu, own = 0j, 0  # the power, over the size of the meter's own voltage
        for k in range(count):
            node = columns[p + k]
            term = (
                nominal_v[at] * heading[at] * (admittances[meter, node] * heading[node]).conjugate()
            )
            by_size = term * x[n + at]
            per_pu, own = per_pu + term * x[n + node], k if node == at else own
            slopes[p + k], slopes[p + count + k] = by_size.imag * x[n + node], by_size.real
            slopes[q + k], slopes[q + count + k] = -by_size.real * x[n + node], by_size.imag
        h[p_row], h[q_row] = per_pu.real * x[n + at], per_pu.imag * x[n + at]
        slopes[p + own] -= h[q_row]
        slopes[q + own] += h[p_row]
        slopes[p + count + own] += per_pu.real
        slopes[q + count + own] += per_pu.imag


@inlined
def _normal_equations(
    layout: JacobianLayout | SparseRows,
    order: EliminationPlan,
    anchors: Array,
    slopes: Array,
    misses: Array,
    gain: Array,
    pull: Array,
) -> None:
    starts, columns, turns = layout.starts, layout.columns, order.turns
    for state, k in enumerate(turns):
        gain[k, k], pull[k] = anchors[state], 0.0
        for a in range(order.starts[k], order.starts[k + 1]):
            gain[k, order.later[a]] = 0.0
    for row in range(len(misses)):
        for a in range(starts[row], starts[row + 1]):
            i = turns[columns[a]]
            pull[i] += slopes[a] * misses[row]
            for b in range(a, starts[row + 1]):
                j = turns[columns[b]]
                gain[min(i, j), max(i, j)] += slopes[a] * slopes[b]


@inlined
def _solve(order: EliminationPlan, gain: Array, step: Array) -> bool:
    """Factor the gain's upper half and turn the right side into the step, both in place."""
    _, starts, later = order
    for k in range(len(step)):
        if not gain[k, k] > 0:
            return False
        for a in range(starts[k], starts[k + 1]):
            share = gain[k, later[a]] / gain[k, k]
            step[later[a]] -= share * step[k]
            for b in range(a, starts[k + 1]):
                gain[later[a], later[b]] -= share * gain[k, later[b]]
            gain[k, later[a]] = share
    for k in range(len(step) - 1, -1, -1):
        step[k] /= gain[k, k]
        for a in range(starts[k], starts[k + 1]):
            step[k] -= gain[k, later[a]] * step[later[a]]
    return True


@inlined
def _invert(order: EliminationPlan, gain: Array, shares: Array) -> None:
    """Turn the factor into the inverse's entries at the same places, by Takahashi's recurrence."""
    _, starts, later = order
    for k in range(len(shares) - 1, -1, -1):
        gain[k, k] = 1 / gain[k, k]
        for a in range(starts[k], starts[k + 1]):
            shares[later[a]] = gain[k, later[a]]
        for a in range(starts[k], starts[k + 1]):
            i, total = later[a], 0.0
            for b in range(starts[k], starts[k + 1]):
                total += shares[later[b]] * gain[min(i, later[b]), max(i, later[b])]
            gain[k, i] = -total
            gain[k, k] += shares[i] * total


@inlined
def _variance(
    layout: JacobianLayout | SparseRows, turns: Array, slopes: Array, inverse: Array, row: int
) -> float:
    """Return the variance of what a row reads in the fitted state."""
    starts, columns, variance = layout.starts, layout.columns, 0.0
    for a in range(starts[row], starts[row + 1]):
        i, total = turns[columns[a]], 0.0
        for b in range(starts[row], starts[row + 1]):
            j = turns[columns[b]]
            total += slopes[b] * inverse[min(i, j), max(i, j)]
        variance += slopes[a] * total
    return variance


@inlined
def _normalise(
    layout: JacobianLayout,
    turns: Array,
    slopes: Array,
    inverse: Array,
    step: Array,
    residuals: Array,
    normalised: Array,
) -> None:
    """Take the last step off the residuals, and divide them by their own deviations."""
    starts, columns = layout.starts, layout.columns
    for row in range(len(residuals)):
        for a in range(starts[row], starts[row + 1]):
            residuals[row] -= slopes[a] * step[turns[columns[a]]]
        variance = 1.0 - _variance(layout, turns, slopes, inverse, row)
        normalised[row] = abs(residuals[row]) / variance**0.5 if variance > CRITICAL_BELOW else 0.0


@compiled
def fit_rows(
    layout: JacobianLayout,
    order: EliminationPlan,
    admittances: Array,
    weights: Array,
    anchors: Array,
    z: Array,
    x: Array,
) -> tuple[Array, Array, Array]:
    """Move each row of `x` to fit that of `z`. `anchors` is added to the gain's diagonal.

    Return whether each converged, and the residuals: weighted, and normalised.
    """
    size, converged = x.shape[1], np.zeros(len(z), np.bool_)
    residuals, normalised = np.zeros(z.shape), np.zeros(z.shape)
    h, slopes = np.empty(len(weights)), np.empty(len(layout.columns))
    gain, step, spare = np.empty((size, size)), np.empty(size), np.empty(size)
    for look in range(len(z)):
        misses = residuals[look]
        for _ in range(_MOST_ITERATIONS):
            linearise(layout, admittances, x[look], h, slopes)
            for row, weight in enumerate(weights):
                misses[row] = (z[look, row] - h[row]) * weight if weight > 0 else 0.0
                normalised[look, row] = abs(misses[row])
                for a in range(layout.starts[row], layout.starts[row + 1]):
                    slopes[a] *= weight
            _normal_equations(layout, order, anchors, slopes, misses, gain, step)
            length = 0.0 if _solve(order, gain, step) else np.inf
            for change in step:
                length = max(length, abs(change)) if abs(change) < _DIVERGED else np.inf
            if length == np.inf:
                break
            for state, k in enumerate(order.turns):
                x[look, state] += step[k]
            if length < _SETTLED:
                converged[look] = True
                _invert(order, gain, spare)
                _normalise(layout, order.turns, slopes, gain, step, misses, normalised[look])
                break
    return converged, residuals, normalised


@compiled
def fit_linear(
    layout: SparseRows,
    order: EliminationPlan,
    slopes: Array,
    errors: Array,
    weights: Array,
    anchors: Array,
    variances: Array,
) -> tuple[Array, Array]:
    """Return the step that makes the weighted squared errors least, and what it adds to each row.

    `variances` gets that of each row's fitted reading, unless it is empty. The step is zero where
    rounding has left the gain singular.
    """
    starts, columns, size = layout.starts, layout.columns, len(anchors)
    scaled, misses = np.empty(len(slopes)), np.empty(len(errors))
    for row in range(len(errors)):
        root = weights[row] ** 0.5
        misses[row] = root * errors[row]
        for a in range(starts[row], starts[row + 1]):
            scaled[a] = root * slopes[a]
    gain, pull = np.empty((size, size)), np.empty(size)
    step, changes = np.zeros(size), np.zeros(len(errors))
    _normal_equations(layout, order, anchors, scaled, misses, gain, pull)
    if not _solve(order, gain, pull):
        variances.fill(np.inf)
        return step, changes
    for state, k in enumerate(order.turns):
        step[state] = pull[k]
    for row in range(len(errors)):
        for a in range(starts[row], starts[row + 1]):
            changes[row] += slopes[a] * step[columns[a]]
    if len(variances):
        _invert(order, gain, pull)
        for row in range(len(variances)):
            variances[row] = _variance(layout, order.turns, slopes, gain, row)
    return step, changes
