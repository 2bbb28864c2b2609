"""What an observer does differently for a hardened model, which has a guard of its own."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...twin.core.arrays import Floats, Integers
from ...twin.simd.jit import compiled
from .debounce import SURE

# A mark outlasts the replay that it found, so this is more than the share that may be forged.
_MOST_STALE = 0.6
_STILL_HEALTHY = 0.6


def are_doubtful(say: Floats, findings: Integers, proba: Floats) -> NDArray[np.bool_]:
    """Say which looks may show a fault or a forgery, and so cannot vouch for health any longer."""
    return (say > 0) & (say < 1) & (findings != SURE) & (proba[:, 0] < _STILL_HEALTHY)


@compiled
def hold_flags(
    raised: Floats, lanes: Integers, times: Floats, found: Floats, hold_s: float, log_odds: Floats
) -> None:
    """Raise the looks' `log_odds` of an attack for `hold_s` after the guard `found` odds over 1.

    `raised` keeps each lane's last such log-odds, and the time at which they lapse.
    """
    for n in range(len(lanes)):
        own = raised[lanes[n]]
        if found[n] > 1:
            own[0], own[1] = np.log(found[n]), times[n] + hold_s
        if times[n] < own[1]:
            log_odds[n] = max(log_odds[n], own[0])


@compiled
def note_mostly_stale(
    marks: Any, lanes: Integers, ends: Integers, span: int, columns: int, found: NDArray[np.bool_]
) -> None:
    """Mark the looks in whose last `span` samples too few are fresh to vouch for the plant."""
    for n in range(len(lanes)):
        stale = 0
        for age in range(min(span, ends[n] + 1)):
            stale += marks[lanes[n], (ends[n] - age) % marks.shape[1]] & columns != 0
        found[n] |= stale > _MOST_STALE * span
