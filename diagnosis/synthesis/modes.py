"""Splitting each class into modes: groups of like rows, each simple enough to be learnt well."""

import numpy as np
from scipy.stats import rankdata
from sklearn.cluster import KMeans

from ...twin.core.arrays import Floats
from .spaces import Classes

_FEWEST_ROWS = 10
_MOST_MODES = 16


def find_modes(x: Floats, y: Classes, rows_a_mode: int, seed: int) -> Classes:
    """Return each row's mode. They are numbered through, in the order of their classes."""
    modes, first = np.empty_like(y), 0
    for label in range(y.max() + 1):
        own = y == label
        found = _clusters(x[own], rows_a_mode, seed)
        modes[own] = first + found
        first += found.max() + 1
    return modes


def _clusters(x: Floats, rows_a_mode: int, seed: int) -> Classes:
    count = min(len(np.unique(x, axis=0)) // rows_a_mode, _MOST_MODES)
    if count < 2:
        return np.zeros(len(x), np.int64)
    ranks = rankdata(x, axis=0)  # so that neither units nor outliers decide
    distances = KMeans(count, n_init=1, random_state=seed % 2**32).fit_transform(ranks)
    is_large = np.bincount(distances.argmin(axis=1), minlength=count) >= _FEWEST_ROWS
    return np.asarray(distances[:, is_large].argmin(axis=1))
