"""Which branches a step advances at each node, and which are left for a loop of their own."""

import numpy as np

from ..core.arrays import Array, Integers
from ..network.ordering import Pattern
from .state import NONE


def share_out(
    pattern: Pattern, start: Integers, end: Integers, is_free: Array
) -> tuple[Integers, Integers, Integers, Integers]:
    """Return each node's parent, series branch and two shunts, from the branches that `is_free`.

    Those that are given out are then no longer free. `start` and `end` are rows of nodes.
    """
    count, first = len(pattern.order), pattern.first_edge
    parent = np.where(first[1:] > first[:-1], pattern.rows.take(first[:-1], mode="clip"), NONE)
    owner = np.where(end == NONE, start, np.minimum(start, end)) % count
    is_series = (np.maximum(start, end) == parent[owner]) & (end != NONE)
    given = np.full((3, count), NONE)
    for branches, fits in zip(given, (is_series, end == NONE, end == NONE), strict=True):
        rows = np.flatnonzero(fits & is_free)
        branches[owner[rows]] = rows
        is_free[branches[branches != NONE]] = False
    return parent, given[0], given[1], given[2]
