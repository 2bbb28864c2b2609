"""The search for the powers at which the grid codes agree with the voltages that they cause.

On a weak grid the curves' loop gain is far above 1, so repeating the power flow would diverge.
This is Broyden's method, with a bound on the step because the curves have flat ends.
"""

import numpy as np

from ....core.arrays import Array

_SETTLED_PU = 1e-7
_FIRST_STEP_PU = 0.3


def search_size(count: int) -> int:
    """Return how many numbers a lane's search keeps. The guess is first, and all start at zero."""
    return count * (count + 3) + 1


def next_guess(search: Array, error: Array) -> Array:
    """Return the search after one more round, given how far each guess is from what it causes."""
    n, outer = error.shape[1], "li,lj->lij"
    guess, step, last_error, halvings, learned = np.hsplit(search, [n, 2 * n, 3 * n, 3 * n + 1])
    inverse = np.eye(n) + learned.reshape(-1, n, n)
    predicted = np.einsum("lij,lj->li", inverse, last_error - error)
    overlap = _dot(step, predicted)
    weight = np.divide(1, overlap, np.zeros_like(overlap), where=overlap > 0.05 * _dot(step, step))
    inverse += np.einsum(outer, weight * (step - predicted), np.einsum("li,lij->lj", step, inverse))
    is_no_better = _dot(error, error) > 0.25 * _dot(last_error, last_error)
    halvings = halvings + (is_no_better & (_dot(error, last_error) < 0))
    step = np.einsum("lij,lj->li", inverse, error)
    longest = _FIRST_STEP_PU * 0.7**halvings
    # The first error in P is mostly what the DC side cannot give, which no voltage changes.
    is_free = ~search.any(axis=1, keepdims=True) & (np.arange(n) < n // 2)
    size = np.abs(step * ~is_free).max(axis=1, keepdims=True)
    step = np.where(is_free, step, step * longest / np.maximum(size, longest))
    learned = (inverse - np.eye(n)).reshape(len(error), -1)
    moved = np.hstack([guess + step, step, error, halvings, learned])
    return np.where(np.abs(error).max(axis=1, keepdims=True) > _SETTLED_PU, moved, search)


def _dot(left: Array, right: Array) -> Array:
    return np.asarray((left * right).sum(axis=1, keepdims=True))
