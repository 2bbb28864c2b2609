"""Telling a short circuit from an open switch, by how the currents compare with those before.

An open switch takes a half-wave away. A short circuit between two phases can leave the third as
small beside them, but it has taken nothing away: the others have surged.
"""

import numpy as np

from ...twin.core.arrays import Array
from ...twin.core.phases import AXES
from ..data.classes import parse_class
from .classes import CLASSES
from .cycles import CYCLES, POINTS

_CYCLE = POINTS // CYCLES
_OLDEST = 0.28  # of the history, which is about a cycle
_MOST_RIPPLE = 0.35  # noise, or a fault, gives 0.5
_SURGE, _LARGE_SURGE = 1.3, 2.5
_STILL_FLOWS = 0.5  # of the past amplitude, in a half-wave that a probe's offset may lift
_LEG_FLOWS = 0.22  # in both, where an offset does not count
_LEAST_DWELL = 0.25  # of a cycle, for which an open switch holds a surging phase near zero
_UNBALANCED = 0.3
_TURN = np.exp(2j * np.pi * np.outer(np.arange(_CYCLE) / _CYCLE, [-1, 1])) / _CYCLE
_BLAMES = np.array(
    [[leg + side in parse_class(x).switches for x in CLASSES] for side in "+-" for leg in "abc"]
)


def past_amplitude(history: Array) -> Array:
    """Return the amplitude in the oldest part of (row, phase, sample); NaN unless it was balanced.

    Balanced currents are a vector of constant length, so this needs no period.
    """
    samples, is_known = history.shape[2], np.isfinite(history).all(axis=1)
    first = (~is_known * np.arange(1, samples + 1)).max(axis=1, keepdims=True)
    oldest = np.minimum(first + np.arange(max(round(_OLDEST * samples), 2)), samples - 1)
    vector = 2 / 3 * AXES @ np.take_along_axis(history, oldest[:, None], axis=2)
    length = np.abs(vector - vector.mean(axis=1, keepdims=True))
    mean = length.mean(axis=1)
    return np.where(length.std(axis=1) < _MOST_RIPPLE * mean, mean, np.nan)


def ruled_out(currents: Array, amplitude: Array) -> Array:
    """Say which classes, over (row, class), a surge since the past `amplitude` explains away."""
    cycle = currents[:, :, -_CYCLE:] / amplitude[:, None, None]
    growth = np.sqrt(2) * cycle.std(axis=2).max(axis=1, keepdims=True)
    smooth = (cycle + np.roll(cycle, 1, axis=2) + np.roll(cycle, 2, axis=2)) / 3
    flows = np.hstack([smooth.max(axis=2), -smooth.min(axis=2)]) > _STILL_FLOWS
    dwells = np.tile((np.abs(smooth) < _STILL_FLOWS).mean(axis=2) >= _LEAST_DWELL, 2)
    is_sound = ((growth > _SURGE) & flows) | ((growth > _LARGE_SURGE) & ~dwells)
    excluded = is_sound @ _BLAMES
    alternates = np.ptp(smooth, axis=2) / 2 > _LEG_FLOWS
    excluded |= ((growth > _SURGE) & alternates) @ (_BLAMES[:3] & _BLAMES[3:])
    sizes = np.sort(np.abs(2 / 3 * AXES @ cycle @ _TURN), axis=1)  # of the two sequences
    excluded[:, 0] = (growth[:, 0] > _SURGE) & (sizes[:, 0] > _UNBALANCED * sizes[:, 1])
    return np.asarray(excluded)
