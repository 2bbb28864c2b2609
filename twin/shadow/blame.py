"""The smallest lie that explains what the signals and the physics disagree on."""

import numpy as np

from ..core.arrays import Array
from .equations import Equations

_ROUNDS = 20
_LIKE_A_SIGNAL_PU, _LIKE_A_LAW_PU = 1e-3, 3e-3
_LOOSE = 1e-2  # of the usual hold on the state, so that a load step is no reason to blame anyone


def least_lie(
    equations: Equations, slopes: Array, errors: Array, sigma: Array, costs: Array
) -> Array:
    """Return the signals' residuals whose sum, in shares of full scale times `costs`, is least.

    The first rows are the signals. The others are physics, which no number of them outvotes.
    """
    weights, count = 1 / (sigma * np.minimum(sigma, _LIKE_A_LAW_PU)), len(costs)
    residuals, costs = errors[:count], costs / _LIKE_A_SIGNAL_PU
    inertia = _LOOSE * equations.inertia
    for _ in range(_ROUNDS):
        weights[:count] = costs / np.maximum(np.abs(residuals), sigma[:count])
        residuals = (errors - equations.rows.fit(slopes, errors, weights, inertia)[1])[:count]
    return residuals
