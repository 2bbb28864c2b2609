"""Least squares on the trusted rows, and the choice of rows not to trust."""

import numpy as np
from scipy.linalg import lapack

from ..core.arrays import Array

_ROUNDS = 20
_LIKE_A_SIGNAL_PU, _LIKE_A_LAW_PU = 1e-3, 3e-3
_LOOSE = 1e-2  # of the usual hold on the state, so that a load step is no reason to blame anyone


def best_step(jacobian: Array, errors: Array, weights: Array, inertia: Array) -> Array:
    """Return the change of state that best explains the errors."""
    weighted = jacobian.T * weights
    return np.asarray(lapack.dposv(_gain(weighted, jacobian, inertia), weighted @ errors)[1])


def _gain(weighted: Array, jacobian: Array, inertia: Array) -> Array:
    gain = weighted @ jacobian
    gain.flat[:: len(gain) + 1] += inertia
    return np.asarray(gain)


def least_lie(jacobian: Array, errors: Array, sigma: Array, costs: Array, inertia: Array) -> Array:
    """Return the signals' residuals whose sum, in shares of full scale times `costs`, is least.

    The first rows are the signals. The others are physics, which no number of them outvotes.
    """
    weights, count = 1 / (sigma * np.minimum(sigma, _LIKE_A_LAW_PU)), len(costs)
    residuals, inertia, costs = errors[:count], _LOOSE * inertia, costs / _LIKE_A_SIGNAL_PU
    for _ in range(_ROUNDS):
        weights[:count] = costs / np.maximum(np.abs(residuals), sigma[:count])
        step = best_step(jacobian, errors, weights, inertia)
        residuals = errors[:count] - jacobian[:count] @ step
    return np.asarray(residuals)


def without(jacobian: Array, errors: Array, weights: Array, inertia: Array) -> tuple[Array, Array]:
    """Return the residuals under these weights, and the variance of what each row should read."""
    weighted = jacobian.T * weights
    solved = lapack.dposv(_gain(weighted, jacobian, inertia), jacobian.T)[1]
    return errors - solved.T @ (weighted @ errors), np.einsum("ij,ji->i", jacobian, solved)
