"""A window as one row of numbers, for classifiers that know nothing of time."""

import math
from functools import lru_cache
from itertools import product
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.spec import Floats32, Spec

_STRETCHES = 5
_ORDERS = (1, 2, 3)
_STATISTICS = (
    *("mean", "std", "min", "max"),
    *(f"h{order}{part}" for part in ("", "cos", "sin") for order in _ORDERS),
)
_ROWS_AT_ONCE = 256


def summary_of(x: Floats32, spec: Spec, precision: Any = np.float32) -> Floats32:
    parts = range(0, max(len(x), 1), _ROWS_AT_ONCE)
    rows = (x[k : k + _ROWS_AT_ONCE].astype(precision, copy=False) for k in parts)
    return np.concatenate([statistics(part, spec, np) for part in rows], dtype=np.float32)


def summary_names(spec: Spec) -> tuple[str, ...]:
    """Return names such as `mean2.ia_a`, and `mean2-1.ia_a` for its change since stretch 1."""
    numbers = [str(k + 1) for k in range(len(_stretches(spec.window, spec.samples_per_cycle)[0]))]
    stretches = numbers + [f"{k}-1" for k in numbers[1:]]
    return tuple(f"{s}{k}.{c}" for c, k, s in product(spec.channels, stretches, _STATISTICS))


def statistics(x: Any, spec: Spec, xp: ModuleType) -> Any:
    """Return statistics of each channel over a few stretches, and their change since the first.

    `xp` is numpy, or torch where gradients are wanted. The harmonics' phases count from `align`,
    or else from the first channel's fundamental.
    """
    samples, *constants = _stretches(spec.window, spec.samples_per_cycle, bool(spec.align))
    basis, cos, sin = (xp.asarray(part, dtype=x.dtype, device=x.device) for part in constants)
    samples = xp.asarray(samples, device=x.device)
    stretches, along = x[..., samples], {"axis": -1, "keepdims": True}
    mean = stretches.mean(**along)
    ripple = stretches - mean
    waves = ripple @ basis
    real, imaginary = waves[..., : len(_ORDERS)], waves[..., len(_ORDERS) :]  # as ONNX needs them
    sizes = xp.sqrt(real * real + imaginary * imaginary + 1e-20)
    has_sine = np.ones([int(size) for size in real.shape[1:]], np.float32)
    if not spec.align:
        c, s = _turned_back(real[:, :1, :1, :1] + 1e-9, imaginary[:, :1, :1, :1], xp)
        cos, sin = cos * c - sin * s, cos * s + sin * c
        has_sine[0, 0, 0] = 0  # the reference's own is rounding error, which scaling would blow up
    cosines = real * cos - imaginary * sin
    sines = (real * sin + imaginary * cos) * xp.asarray(has_sine, dtype=x.dtype, device=x.device)
    std = xp.sqrt((ripple * ripple).mean(**along) + 1e-20)  # which keeps its slope finite
    extremes = xp.amin(ripple, **along), xp.amax(ripple, **along)
    found = xp.concatenate([mean, std, *extremes, sizes, cosines, sines], axis=3)
    found = xp.concatenate([found, found[:, :, 1:] - found[:, :, :1]], axis=2)
    return found.reshape(x.shape[0], math.prod(map(int, found.shape[1:])))


def _turned_back(real: Any, imaginary: Any, xp: ModuleType) -> tuple[Any, Any]:
    """Return the cosine and sine of minus each order times a phasor's angle."""
    size = xp.sqrt(real * real + imaginary * imaginary + 1e-24)
    cos, sin = [real / size], [-imaginary / size]
    for _ in _ORDERS[1:]:
        cos, sin = (
            [*cos, cos[-1] * cos[0] - sin[-1] * sin[0]],
            [*sin, cos[-1] * sin[0] + sin[-1] * cos[0]],
        )
    return xp.concatenate(cos, axis=3), xp.concatenate(sin, axis=3)


@lru_cache(maxsize=8)
def _stretches(window: int, cycle: float, is_aligned: bool = True) -> tuple[NDArray[Any], ...]:
    """Return the stretches' samples, whole cycles each, and the constants of their harmonics."""
    length = min(max(round(math.ceil(window / cycle / _STRETCHES - 0.01) * cycle), 2), window)
    count = min(math.ceil(window / length - 0.1), _STRETCHES)
    starts = np.linspace(window - length, 0, count)[::-1, None].round().astype(int)
    orders = np.array(_ORDERS)
    turn = -1j * math.tau / cycle * orders
    basis = np.exp(np.arange(length)[:, None] * turn) * 2 / length
    turns = np.exp((starts - (0 if is_aligned else starts[0])) * turn)
    return starts + np.arange(length), np.hstack([basis.real, basis.imag]), turns.real, turns.imag
