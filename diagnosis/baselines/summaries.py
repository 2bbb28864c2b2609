"""A window as one row of numbers, for classifiers that know nothing of time."""

import math
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..spec import Floats, Spec

_STRETCHES = 5
_ORDERS = np.arange(1, 4)
_STATISTICS = (
    *("mean", "std", "min", "max"),
    *(f"h{order}{part}" for part in ("", "cos", "sin") for order in _ORDERS),
)
_ROWS_AT_ONCE = 256


def summarise(x: Floats, spec: Spec) -> Floats:
    """Return a table as it is, and windows as their summaries."""
    return x if spec.features else summary_of(x, spec)


def summary_of(x: Floats, spec: Spec) -> Floats:
    """Return statistics of each channel over a few stretches, and their change since the first.

    The harmonics' phases count from `align`, or else from the first channel's fundamental.
    """
    parts = range(0, max(len(x), 1), _ROWS_AT_ONCE)
    return np.concatenate([_statistics(x[k : k + _ROWS_AT_ONCE], spec) for k in parts])


def summary_names(spec: Spec) -> tuple[str, ...]:
    """Return names such as `mean2.ia_a`, and `mean2-1.ia_a` for its change since stretch 1."""
    numbers = [str(k + 1) for k in range(len(_stretches(spec.window, spec.samples_per_cycle)[0]))]
    stretches = numbers + [f"{k}-1" for k in numbers[1:]]
    return tuple(f"{s}{k}.{c}" for c, k, s in product(spec.channels, stretches, _STATISTICS))


@lru_cache(maxsize=8)
def _stretches(window: int, cycle: float) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """Return the stretches' samples, whole cycles each; their Fourier basis; and each one's phase."""
    length = min(max(round(max(window // _STRETCHES // cycle, 1) * cycle), 1), window)
    count = min(math.ceil(window / length), _STRETCHES)
    starts = np.linspace(0, window - length, count).round().astype(int)[:, None]
    turn = -1j * math.tau / cycle * _ORDERS
    basis = (np.exp(np.arange(length)[:, None] * turn) * 2 / length).astype(np.complex64)
    return starts + np.arange(length), basis.view(np.float32), np.exp(starts * turn)


def _statistics(x: Floats, spec: Spec) -> Floats:
    samples, basis, phases = _stretches(spec.window, spec.samples_per_cycle)
    stretches = x[..., samples]
    mean = stretches.mean(axis=-1, keepdims=True)
    ripple = stretches - mean
    phasors = np.ascontiguousarray(ripple @ basis).view(np.complex64) * phases
    if not spec.align:
        phasors *= np.exp(-1j * _ORDERS * np.angle(phasors[:, :1, :1, :1]))
    spread = [f(ripple, axis=-1, keepdims=True) for f in (np.std, np.min, np.max)]
    parts = [mean, *spread, np.abs(phasors), phasors.real, phasors.imag]
    found = np.concatenate(parts, axis=-1, dtype=np.float32)
    found = np.concatenate([found, found[:, :, 1:] - found[:, :, :1]], axis=2)
    return found.reshape(len(x), math.prod(found.shape[1:]))
