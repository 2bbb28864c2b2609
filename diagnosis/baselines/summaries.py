"""A window as one row of numbers, for classifiers that know nothing of time."""

import math

import numpy as np

from ..spec import Floats, Spec

_STRETCHES = 5
_HARMONICS = 3
_ROWS_AT_ONCE = 512


def summarise(x: Floats, spec: Spec) -> Floats:
    """Return a table as it is, and for windows, statistics of each channel over a few stretches.

    They are the mean, spread, extremes and first harmonics, and each one's change since the first
    stretch. The harmonics' phases count from `align`, or else from the first channel's fundamental.
    """
    if spec.features:
        return x
    parts = np.array_split(x, max(math.ceil(len(x) / _ROWS_AT_ONCE), 1))
    return np.concatenate([_statistics(part, spec) for part in parts])


def _statistics(x: Floats, spec: Spec) -> Floats:
    cycle = spec.samples_per_cycle
    cycles = max(spec.window // _STRETCHES // cycle, 1)
    length = min(max(round(cycles * cycle), 1), spec.window)
    count = min(math.ceil(spec.window / length), _STRETCHES)
    starts = np.linspace(0, spec.window - length, count).round().astype(int)
    stretches = np.stack([x[..., start : start + length] for start in starts], axis=2)
    mean = stretches.mean(axis=-1, keepdims=True)
    ripple, orders = stretches - mean, np.arange(1, _HARMONICS + 1)
    turn = -1j * math.tau / cycle * orders
    basis = (np.exp(np.arange(length)[:, None] * turn) * 2 / length).astype(np.complex64)
    phasors = (ripple @ basis.view(np.float32)).view(np.complex64) * np.exp(starts[:, None] * turn)
    if not spec.align:
        phasors *= np.exp(-1j * orders * np.angle(phasors[:, :1, :1, :1]))
    spread = [f(ripple, axis=-1, keepdims=True) for f in (np.std, np.min, np.max)]
    found = np.concatenate([mean, *spread, np.abs(phasors), phasors.real, phasors.imag], axis=-1)
    found = np.concatenate([found, found[:, :, 1:] - found[:, :, :1]], axis=2)
    return found.reshape(len(x), -1).astype(np.float32)
