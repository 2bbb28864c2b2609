"""Windows of whole cycles, on a grid that is off its nominal frequency."""

import math
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

_LEAST_CYCLES = 4  # for a median, and for the drift to matter
_MOST_DEVIATION = 0.04


@cache
def _fits(samples: int, cycle: float) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return what gives each cycle's phasor, over (sample, cycle), and the cycles' middles."""
    length = math.floor(cycle)
    firsts = np.rint(np.arange((samples - 1) // cycle) * cycle).astype(int)
    fits = np.zeros((samples, len(firsts)), np.complex64)
    for k, first in enumerate(firsts):
        angle = math.tau / cycle * np.arange(first, first + length)
        parts = np.linalg.pinv(np.column_stack([np.cos(angle), np.sin(angle), 1 + 0 * angle]))
        fits[first : first + length, k] = parts[0] - 1j * parts[1]
    return fits, firsts + (length - 1) / 2


def drifting_windows(
    reference: NDArray[Any], window: int, cycle: float
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the rows that drift by over a sample in a window, and their windows' samples.

    Each such window starts at a rising zero crossing, and skips or repeats a few samples so that
    it stays in phase. Medians over the cycles keep a forged or disturbed few from turning it.
    """
    samples = reference.shape[1]
    if window < _LEAST_CYCLES * cycle or cycle < 3:
        return np.zeros(0, np.intp), np.zeros((0, window), np.intp)
    fits, middles = _fits(samples, cycle)
    phasors = (np.nan_to_num(reference).astype(np.float32) @ fits.view(np.float32)).view(fits.dtype)
    turns = np.sort(np.angle(phasors[:, 1:] * phasors[:, :-1].conj()), axis=1)
    deviation = turns[:, turns.shape[1] // 2] / math.tau
    rows = np.flatnonzero((np.abs(deviation) * window > 1) & (np.abs(deviation) < _MOST_DEVIATION))
    if not len(rows):
        return rows, np.zeros((0, window), np.intp)
    deviation = deviation[rows, None]
    steady = phasors[rows] * np.exp(-1j * math.tau / cycle * deviation * middles)
    usual = steady.mean(axis=1, keepdims=True)
    phase = np.angle(usual) + np.median(np.angle(steady * usual.conj()), axis=1, keepdims=True)
    stride = 1 / (1 + deviation)
    period, latest = cycle * stride, samples - 1 - (window - 1) * stride
    start = latest - (latest + (phase / math.tau + 0.25) * period) % period
    at = start + stride * np.arange(window)
    return rows, np.rint(np.where(at < 0, at % period, at)).astype(np.intp)
