"""The last two cycles of three currents, whatever their frequency, amplitude and sample rate."""

from typing import Any, NamedTuple

import numpy as np

from ...twin.core.arrays import Array
from ...twin.core.phases import AXES
from ..data.integral import Integral
from ..data.spec import Floats32

CYCLES, POINTS = 2, 64
SHORTEST_PERIOD = 6  # samples

_PERIODS_AN_OCTAVE = 6
_SEARCH_POINTS = 20
_LEAST_KNOWN = 0.6  # of a window, so that a short record gets a verdict
_LEAST_FUNDAMENTAL = 0.25  # of the alternating power; a ramp or a step has less
_MOST_RESIDUAL = 0.6  # of a phase's current; three wires sum to zero, so a sensor is wrong
_ROUNDING = 1e-9  # of a constant current's power, so that it shows no period
_BINS = np.exp(2j * np.pi * np.outer(np.arange(_SEARCH_POINTS) / _SEARCH_POINTS, [CYCLES, -CYCLES]))


class Cycles(NamedTuple):
    """Each is over (signal, look) first, and NaN where no fundamental is found."""

    windows: Floats32  # then over (phase, point), with an RMS value of one
    period: Array  # in samples
    rms: Array  # of the alternating part


def newest_cycles(currents: Array, ends: Array, history: int) -> Cycles:
    """Look back from the samples `ends`, over (signal, look), in (signal, phase, sample).

    A look uses at most `history` samples, and none before a NaN.
    """
    is_missing: Any = ~np.isfinite(currents).all(axis=1)
    known = np.minimum(ends, history - 1)
    if is_missing.any():
        currents = np.where(is_missing[:, None], 0, currents)
        starts = np.maximum.accumulate(is_missing * np.arange(1, is_missing.shape[1] + 1), axis=1)
        known = np.minimum(known, ends - np.take_along_axis(starts, ends, axis=1)).clip(min=0)
    a, b, c = currents.astype(float).transpose(1, 0, 2)
    vector = Integral((2 * a - b - c) / 3 + 1j / np.sqrt(3) * (b - c))
    period = _period(vector, ends, known, history)
    spans = CYCLES * np.nan_to_num(period, nan=1)
    points = vector.means(ends, known, spans, POINTS)
    residual = Integral(a + b + c).means(ends, known, spans, _SEARCH_POINTS).std(axis=-1)
    phases, rms = (points[..., None, :] / AXES[:, None]).real, points.std(axis=-1) / np.sqrt(2)
    is_found = np.isfinite(period) & (residual < _MOST_RESIDUAL * rms)
    size = np.where(is_found, np.sqrt(np.square(phases).mean(axis=(-2, -1))), np.nan)
    windows = (phases / size[..., None, None]).astype(np.float32)
    return Cycles(windows, np.where(is_found, period, np.nan), np.where(is_found, rms, np.nan))


def turned(currents: Array, angle: float) -> Array:
    """Turn the space vector of (..., phase, sample), as a star-delta transformer does."""
    turn = 2 / 3 * np.outer(AXES.conj() * np.exp(1j * angle), AXES).real
    return np.asarray((turn + 1 / 3) @ currents)


def _period(vector: Integral, ends: Array, known: Array, history: int) -> Array:
    """Try each period on its own last two cycles, and keep the strongest, purest fundamental.

    Both sequences count, since an open leg leaves a current that pulsates and does not turn.
    """
    octaves = np.log2(max(history / _LEAST_KNOWN / CYCLES / SHORTEST_PERIOD, 2))
    steps = np.arange(-1, octaves * _PERIODS_AN_OCTAVE + 1)
    spans = CYCLES * SHORTEST_PERIOD * 2 ** (steps / _PERIODS_AN_OCTAVE)
    points = vector.means(ends[..., None], known[..., None], spans, _SEARCH_POINTS)
    fundamental = np.square(np.abs(points @ _BINS)).sum(axis=-1) / _SEARCH_POINTS**2
    purity = fundamental / (
        points.var(axis=-1) + _ROUNDING * np.square(np.abs(points[..., -1])) + 1e-200
    )
    scores = np.where(_LEAST_KNOWN * spans <= known[..., None], np.sqrt(fundamental * purity), -1)
    best = scores.argmax(axis=-1)[..., None]
    around = np.take_along_axis(scores, (best + np.arange(-1, 2)).clip(0, len(steps) - 1), -1)
    below, peak, above = np.moveaxis(around, -1, 0)
    is_pure = np.take_along_axis(purity, best, -1)[..., 0] > _LEAST_FUNDAMENTAL
    is_peak = is_pure & (below < peak) & (above < peak) & (above >= 0)
    shift = 0.5 * (above - below) / np.where(is_peak, 2 * peak - below - above, np.nan)
    return np.asarray(spans[best[..., 0]] / CYCLES * 2 ** (shift / _PERIODS_AN_OCTAVE))
