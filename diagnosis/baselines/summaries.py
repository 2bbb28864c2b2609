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


def summary_of(x: Floats32, spec: Spec) -> Floats32:
    parts = range(0, max(len(x), 1), _ROWS_AT_ONCE)
    return np.concatenate([statistics(x[k : k + _ROWS_AT_ONCE], spec, np) for k in parts])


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
    constants = _stretches(spec.window, spec.samples_per_cycle)
    samples, basis, turns, orders = (xp.asarray(part, device=x.device) for part in constants)
    stretches, along = x[..., samples], {"axis": -1, "keepdims": True}
    mean = stretches.mean(**along)
    ripple = stretches - mean
    waves = ripple @ basis
    real, imaginary = waves[..., : len(_ORDERS)], waves[..., len(_ORDERS) :]  # as ONNX needs them
    sizes = xp.sqrt(real * real + imaginary * imaginary + 1e-20)
    has_sine = np.ones(real.shape[1:], np.float32)
    if not spec.align:
        first = xp.arctan2(imaginary[:, :1, :1, :1], real[:, :1, :1, :1] + 1e-12) + turns[:1, :1]
        turns = turns - orders * first
        has_sine[0, 0, 0] = 0  # the reference's own is rounding error, which scaling would blow up
    cos, sin = xp.cos(turns), xp.sin(turns)
    cosines = real * cos - imaginary * sin
    sines = (real * sin + imaginary * cos) * xp.asarray(has_sine, device=x.device)
    std = xp.sqrt((ripple * ripple).mean(**along) + 1e-20)  # which keeps its slope finite
    extremes = xp.amin(ripple, **along), xp.amax(ripple, **along)
    found = xp.concatenate([mean, std, *extremes, sizes, cosines, sines], axis=3)
    found = xp.concatenate([found, found[:, :, 1:] - found[:, :, :1]], axis=2)
    return found.reshape(x.shape[0], math.prod(found.shape[1:]))


@lru_cache(maxsize=8)
def _stretches(window: int, cycle: float) -> tuple[NDArray[Any], ...]:
    """Return the stretches' samples, whole cycles each, and the constants of their harmonics."""
    length = min(max(round(math.ceil(window / cycle / _STRETCHES - 0.01) * cycle), 2), window)
    count = min(math.ceil(window / length - 0.1), _STRETCHES)
    starts = np.linspace(window - length, 0, count)[::-1, None].round().astype(int)
    orders = np.array(_ORDERS, np.float32)
    turn = -1j * math.tau / cycle * orders
    basis = np.exp(np.arange(length)[:, None] * turn) * 2 / length
    real_basis = np.hstack([basis.real, basis.imag]).astype(np.float32)
    turns = np.angle(np.exp(starts * turn)).astype(np.float32)
    return starts + np.arange(length), real_basis, turns, orders
