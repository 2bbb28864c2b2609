"""A record's signals on an even time axis."""

import math

import numpy as np

from ...twin.core.arrays import Floats
from ...twin.core.errors import InputError
from ...twin.io.record import Record

_MOST_SAMPLES = 20_000_000
_MOST_FILLED_IN = 50  # samples of an even grid for each one in the file
_FASTEST_HZ = 1e8


def even_times(record: Record) -> tuple[Floats, float]:
    t_s, count = record.t_s, len(record.t_s)
    rate_hz = (count - 1) / record.duration_s
    if np.abs(t_s * rate_hz - np.arange(count)).max() > 0.3:  # more than the rounding of times
        rate_hz = record.rate_hz
        count = math.floor(record.duration_s * rate_hz + 1e-6) + 1
    if rate_hz > _FASTEST_HZ:
        raise InputError(
            f"{record.path}: has {rate_hz:.3g} samples a second, but the limit is "
            f"{_FASTEST_HZ:.0e}; check the unit of its times"
        )
    if count > max(min(_MOST_SAMPLES, _MOST_FILLED_IN * len(t_s)), len(t_s), 1_000_000):
        pause = np.diff(t_s).argmax()
        raise InputError(
            f"{record.path}: pauses for {t_s[pause + 1] - t_s[pause]:g} s at {t_s[pause]:g} s, "
            "which is too long to bridge; split the file there"
        )
    return np.arange(count) / rate_hz, rate_hz


def resampled(t_s: Floats, values: Floats, even_s: Floats) -> Floats:
    """Interpolate, but not across a step that is much longer than those around it."""
    if len(t_s) == len(even_s) and np.abs(t_s - even_s).max() <= 0.3 * even_s[1]:
        return values
    steps = np.diff(t_s)
    around = np.maximum(np.append(steps[1:], 0), np.append(0, steps[:-1]))
    is_gap = (steps > 1.9 * np.maximum(around, even_s[1])) | (steps > 20 * even_s[1])
    even: Floats = np.interp(even_s, t_s, values)
    even[is_gap[(np.searchsorted(t_s, even_s) - 1).clip(0, len(steps) - 1)]] = np.nan
    return even
