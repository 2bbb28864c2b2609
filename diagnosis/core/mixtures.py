"""Fitting a Gaussian mixture to one class, for a detector or for a generator."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.mixture import GaussianMixture


def fit_mixture(
    rows: NDArray[np.float64], components: int, seed: int, least_variance: float = 1e-6
) -> Any:
    """Return scikit-learn's fitted mixture. It takes no fewer than two rows, so one is repeated."""
    mixture = GaussianMixture(
        components, reg_covar=least_variance, tol=1e-2, random_state=seed % 2**32
    )
    return mixture.fit(rows if len(rows) > 1 else rows.repeat(2, axis=0))
