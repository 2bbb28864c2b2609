"""Deciding what a fault is before where it is, and naming every place that it may be."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.classes import GROUP_MARK, parse_class

MISS_RATE = 0.003  # of windows, whose true place a set may leave out
_ALWAYS_NAMED = 0.05  # of the kind's probability, however well the model did in validation
_WITHOUT_EVIDENCE = 0.01


def kinds_of(classes: Sequence[str]) -> NDArray[np.int64]:
    """Number the classes, so that those which differ only in their place are equal."""
    keys = [(bool(x.place), x._replace(place="")) for x in map(parse_class, classes)]
    first = {key: k for k, key in reversed(list(enumerate(keys)))}
    return np.array([first[key] if key[0] else k for k, key in enumerate(keys)], np.int64)


def by_kind(proba: Any, kinds: NDArray[np.int64]) -> Any:
    """Return the probability of each class's kind, over (row, class)."""
    return proba @ kinship(kinds)


def kinship(kinds: NDArray[np.int64]) -> Any:
    """Return 1 for each two classes of one kind, and otherwise 0."""
    return (kinds[:, None] == kinds).astype(float)


def least_share(classes: Sequence[str], proba: Any, y: Any) -> float:
    """Return the share of its kind's probability from which a place has to be named.

    This is split conformal prediction: the sets miss at most MISS_RATE of windows that are like
    these, among those whose kind is named rightly.
    """
    kinds, rows = kinds_of(classes), np.arange(len(y))
    totals = by_kind(proba, kinds)[rows, y]
    is_judged = (totals > 0.5) & (np.bincount(kinds)[kinds[y]] > 1)
    shares = np.sort(proba[rows, y][is_judged] / totals[is_judged])
    if rank := math.floor(MISS_RATE * (len(shares) + 1)):
        return min(float(shares[rank - 1]), _ALWAYS_NAMED)
    return float(shares.min(initial=_WITHOUT_EVIDENCE))  # too few for any promise


def name_of_set(names: Sequence[str]) -> str:
    """Join classes of one kind, as `inv1 a+` and `inv3 a+` into `inv1|inv3 a+`."""
    faults = [parse_class(name) for name in names]
    return GROUP_MARK.join(x.place for x in faults) + names[0].removeprefix(faults[0].place)
