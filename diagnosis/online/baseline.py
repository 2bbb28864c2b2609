"""Judging looks against how the plant ran before, for as long as a fault lasts."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.diagnoser import Scores

_CALM = 0.8  # the probability of health below which the past is kept


def against_baseline(
    judge: Callable[[Any, Any], Scores],
    x: Any,
    pasts: Any,
    lanes: NDArray[np.int64],
    kept: tuple[Any, NDArray[np.int64]],
    patience: int,
) -> Scores:
    """Return the probabilities of looks that are in order, where class 0 is healthy.

    Each look brings its own past, which a lasting fault would soon fill. So the past of the first
    look that is not healthy is `kept`, with the number of healthy looks that will let it go. A
    look whose past is NaN takes the last that was known.
    """
    (held, left), at = kept, np.arange(len(lanes))
    known = np.maximum.accumulate(np.where(np.isfinite(pasts).all(axis=1), at, -1))
    pasts = np.where(((known >= 0) & (lanes[known] == lanes))[:, None], pasts[known], held[lanes])
    proba = judge(x, np.where(left[lanes, None] > 0, held[lanes], pasts))
    for lane in np.unique(lanes[(proba[:, 0] < _CALM) | (left[lanes] > 0)]):
        looks = np.flatnonzero(lanes == lane)
        for done, n in enumerate(looks, 1):
            was_held = left[lane] > 0
            left[lane] = patience if proba[n, 0] < _CALM else max(left[lane] - 1, 0)
            if not was_held:
                held[lane] = pasts[n]
            if (left[lane] > 0) != was_held and len(rest := looks[done:]):
                proba[rest] = judge(x[rest], pasts[rest] if was_held else held[lanes[rest]])
    is_last = np.append(lanes[1:] != lanes[:-1], True) & (left[lanes] == 0)
    held[lanes[is_last]] = pasts[is_last]
    return proba
