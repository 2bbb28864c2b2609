"""A row for `short_circuits`: one cycle from before any fault, then the newest cycle and a half."""

import numpy as np

from ...twin.core.arrays import Array
from ..data.classes import HEALTHY
from ..data.integral import Integral
from ..data.spec import Floats32

SAG = "grid_sag"
CLASSES = (HEALTHY, "ag", "bg", "cg", "bc", "ca", "ab", "bcg", "cag", "abg", "abc", SAG)
POINTS = 16  # in a cycle
NEWEST_CYCLES, HISTORY_CYCLES = 1.5, 3.5
ROW_POINTS = round((1 + NEWEST_CYCLES) * POINTS)

_LEAST_PURITY = 0.6  # the share of three waves' power that is in their fundamental
_TURN = np.exp(-2j * np.pi * np.arange(POINTS) / POINTS)
_PERIODS_TO_AVERAGE = 2


def stretches(waves: Array, ends: Array, period: float, cycles: float) -> Floats32:
    """Return the cycles before each of `ends`, over (row, look), in (row, channel, sample).

    They come over (row, look, channel, point). `period` counts samples.
    """
    rows, channels, samples = waves.shape
    ends = np.repeat(ends, channels, axis=0)
    integral = Integral(waves.reshape(-1, samples).astype(float))
    spans = np.full(ends.shape, cycles * period)
    points = integral.means(ends, ends, spans, round(cycles * POINTS))
    return points.reshape(rows, channels, *points.shape[1:]).swapaxes(1, 2).astype(np.float32)


def newest_rows(history: Array, period: float) -> Floats32:
    """Return a row for each of (row, channel, sample), or NaN if that holds no alternating wave."""
    samples, is_known = history.shape[2], np.asarray(np.isfinite(history).all(axis=1))
    first = (~is_known * np.arange(1, samples + 1)).max(axis=1, keepdims=True)
    waves, last = np.where(is_known[:, None], history, 0), np.full(first.shape, samples - 1)
    past = stretches(waves, np.minimum(first + period, last), period, 1)[:, 0]
    x = np.concatenate([past, stretches(waves, last, period, NEWEST_CYCLES)[:, 0]], axis=2)
    is_enough = (last - first)[:, 0] >= NEWEST_CYCLES * period
    now = x[:, :, -POINTS:]  # a bolted fault leaves no voltage, but its current flows
    is_live = _is_wave(x[:, :3, :POINTS]) | _is_wave(now[:, :3]) | _is_wave(now[:, 3:])
    return np.where((is_enough & is_live)[:, None, None], x, np.float32(np.nan))


def _is_wave(cycle: Array) -> Array:
    fundamental = 2 * np.square(np.abs(cycle @ _TURN) / POINTS).sum(axis=1)
    return np.asarray(fundamental > _LEAST_PURITY * np.square(cycle, dtype=float).mean(2).sum(1))


def period_of(voltages: Array) -> float | None:
    """Return the fundamental's period in samples, from three voltages over (phase, sample)."""
    a, b, c = np.nan_to_num(voltages.astype(float))
    vector = 2 * a - b - c + 1j * np.sqrt(3) * (b - c)
    vector -= vector.mean()
    count, spectrum = len(vector), np.abs(np.fft.fft(vector, 4 * len(vector)))
    if not (turns := np.fft.fftfreq(4 * count)[spectrum.argmax()]):  # in a sample
        return None
    # Faults and swings blur the spectrum's peak, but not the usual turn from cycle to cycle.
    length = round(_PERIODS_TO_AVERAGE / abs(turns))
    if count >= length + (lag := max(length // 2, 1)) + 1:
        sums = np.cumsum(vector * np.exp(-2j * np.pi * turns * np.arange(count)))
        phasors = sums[length:] - sums[:-length]
        turns += np.median(np.angle(phasors[lag:] * phasors[:-lag].conj())) / (2 * np.pi * lag)
    return float(1 / abs(turns))
