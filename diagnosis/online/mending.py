"""Mending a window whose samples the checks show to be forged, before a model sees it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...twin.simd.jit import compiled, inlined
from ..data.spec import Floats32, Spec

# In units of misfit, which is about 2 for an honest sample.
_NEUTRAL_MISFIT, _MOST_A_SAMPLE, _COST_OF_AN_EDGE = 6.0, 24.0, 8.0
_CYCLES, _MOST_FORGED = 5, 0.6  # with more of any so many cycles, too little is left to bridge from
_LONGEST_CYCLES = 2.1  # of one stretch
_WHITE = 1.5  # white noise's steps have twice its power, and a slow signal's far less


def can_mend(spec: Spec) -> bool:
    """Whether a model's windows hold enough cycles to fill one from another."""
    return spec.window >= _CYCLES * spec.samples_per_cycle >= _CYCLES


@inlined
def _find_forged(misfit: Any, leads: Any, is_forged: Any) -> bool:
    """Viterbi's path through two states. A lead is that of "forged" over "honest".

    Return whether anything is forged; if not, `is_forged` is left as it was.
    """
    lead, is_any = -_COST_OF_AN_EDGE, False
    for k in range(len(misfit)):
        lead = min(max(lead, -_COST_OF_AN_EDGE), _COST_OF_AN_EDGE)
        lead += min(misfit[k] - _NEUTRAL_MISFIT, _MOST_A_SAMPLE)
        leads[k], is_any = lead, is_any or lead > _COST_OF_AN_EDGE
    state = lead > 0
    if not (is_any or state):
        return False
    for k in range(len(misfit) - 1, -1, -1):
        if abs(leads[k]) > _COST_OF_AN_EDGE:
            state = leads[k] > 0
        is_forged[k] = state
    return True


@inlined
def _is_lasting(is_forged: Any, misfit: Any, cycle: float) -> bool:
    """Whether bridging would hide what the plant does for longer than it helps."""
    span, count, in_a_row = round(_CYCLES * cycle), 0, 0
    for k in range(len(is_forged)):
        count += int(is_forged[k]) - int(k >= span and is_forged[k - span])
        in_a_row = in_a_row + int(misfit[k] > _NEUTRAL_MISFIT) if is_forged[k] else 0
        if count > _MOST_FORGED * span or in_a_row > _LONGEST_CYCLES * cycle:
            return True
    return False


@inlined
def _bridge(x: Any, first: int, end: int, cycle: int) -> None:
    """Repeat the cycle before, if there is one, tilted so that it joins both neighbours."""
    has_past = first > cycle
    shift = x[first - 1] - has_past * x[first - 1 - cycle] if first else x[end]
    for k in range(first, end):
        x[k] = has_past * x[k - cycle] + shift
    if end < len(x):
        miss = x[end] - has_past * x[end - cycle] - shift
        for k in range(first, end):
            x[k] += miss * (k - first + 1) / (end - first + 1)


@compiled
def bridge_forged(
    x: Floats32, channels: NDArray[np.int64], misfit: Floats32, cycle: float
) -> NDArray[np.int64]:
    """Replace forged stretches in these channels of x; return the rows past mending.

    `misfit` is over (row, sample), and `cycle` counts samples.
    """
    samples, is_past_mending = x.shape[2], np.zeros(len(x), np.bool_)
    leads, is_forged = np.empty(samples), np.zeros(samples + 2, np.bool_)
    for n in range(len(x)):
        if not _find_forged(misfit[n], leads, is_forged[1:-1]):
            continue
        if _is_lasting(is_forged[1:-1], misfit[n], cycle):
            is_past_mending[n] = True
            continue
        stretches = np.flatnonzero(is_forged[1:] != is_forged[:-1]).reshape(-1, 2)
        for channel in channels:
            signal = x[n, channel]
            for first, end in stretches:
                _bridge(signal, first, end, round(cycle))
            for first, end in stretches[::-1]:
                if first <= round(cycle):  # it has no cycle before it, so take the one after
                    _bridge(signal[::-1], samples - end, samples - first, round(cycle))
    return np.flatnonzero(is_past_mending)


def without_added_noise(reported: Floats32, derived: Floats32) -> Floats32:
    """Return the rows as reported, or as derived from the waves where they are that plus noise."""
    error = reported - derived
    error_steps, own_steps, wave_steps = (np.diff(x).var(1) for x in (error, reported, derived))
    is_noise = (error_steps > _WHITE * np.square(error).mean(axis=1)) & (own_steps > wave_steps)
    return np.where(is_noise[:, None], derived, reported)
