"""Harmonics by least squares, which is exact where a cycle is no whole number of samples."""

import math
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...core.arrays import Array, Floats, Integers
from .names import HIGHEST_ORDER

Response = Callable[[Floats], Array]  # a filter's complex gain at each frequency

_NUMBERS_AT_ONCE = 1 << 20
_LONGEST_KEPT = 512


class CycleWindows(NamedTuple):
    """One waveform over each of some windows."""

    phasors: Array  # RMS, of the order asked for, at the window's middle
    middles: Floats  # in samples
    rms: Floats
    distortion: Floats  # the RMS of all fitted orders above the first


def samples_in(per_cycle: float) -> int:
    return math.ceil(per_cycle - 1e-6)


def basis(per_cycle: float, count: int, highest: int = HIGHEST_ORDER) -> tuple[Floats, Floats]:
    """Return waves of unit RMS over (sample, part), and the matrix that fits them to samples."""
    orders = np.arange(1, min(int((per_cycle - 1) / 2 + 1e-6), highest) + 1)
    angles = np.outer(np.arange(count) - (count - 1) / 2, orders * math.tau / per_cycle)
    waves = math.sqrt(2) * np.hstack([np.cos(angles), -np.sin(angles)])
    waves = np.hstack([np.ones((count, 1)), waves])
    return waves, np.linalg.solve(waves.T @ waves, waves.T).T


_short_basis = lru_cache(64)(basis)


def fit(windows: Floats, per_cycle: float, f_hz: float, response: Response) -> tuple[Array, Floats]:
    """Return phasors over (window, order) from before the filter, and the rest's mean square."""
    count = windows.shape[1]
    waves, solver = (_short_basis if count <= _LONGEST_KEPT else basis)(per_cycle, count)
    parts = windows @ solver
    highest = parts.shape[1] // 2
    phasors = parts[:, : highest + 1].astype(complex)
    phasors.imag[:, 1:] = parts[:, highest + 1 :]
    rest = windows - parts @ waves.T
    return phasors / response(f_hz * np.arange(highest + 1.0)), np.mean(rest * rest, axis=1)


def over_cycles(
    wave: Floats, rate_hz: float, ends: Integers, f_hz: Floats, response: Response, order: int
) -> CycleWindows:
    """Fit the cycle up to each end, at that end's frequency. Earlier ends get the first cycle."""
    found = CycleWindows(np.full(len(ends), np.nan, complex), *np.full((3, len(ends)), np.nan))
    for own_hz, rows in _alike(f_hz, rate_hz):
        if (count := samples_in(rate_hz / own_hz)) > len(wave):
            continue
        starts = np.maximum(ends[rows] - count + 1, 0)
        windows = sliding_window_view(wave, count)[starts]
        phasors, rest = fit(windows, rate_hz / own_hz, own_hz, response)
        squares = phasors.real**2 + phasors.imag**2
        found.phasors[rows] = phasors[:, order] if order < phasors.shape[1] else np.nan
        found.middles[rows] = starts + (count - 1) / 2
        found.rms[rows] = np.sqrt(squares.sum(axis=1) + rest)
        found.distortion[rows] = np.sqrt(squares[:, 2:].sum(axis=1))
    return found


def _alike(f_hz: Floats, rate_hz: float) -> Iterator[tuple[float, Integers]]:
    """Yield each frequency with its rows, in pieces whose windows take little memory."""
    by_size = np.argsort(f_hz, kind="stable")
    for rows in np.split(by_size, np.flatnonzero(np.diff(f_hz[by_size])) + 1):
        own_hz = float(f_hz[rows[0]])
        at_once = math.ceil(_NUMBERS_AT_ONCE * own_hz / rate_hz)
        for first in range(0, len(rows), at_once):
            yield own_hz, rows[first : first + at_once]
