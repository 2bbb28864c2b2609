"""A wave to align windows on, which an attacker who holds under half its samples cannot turn."""

import math
from functools import cache
from typing import Any

import numpy as np

from ...twin.simd.jit import compiled
from ..data.spec import Floats32, Spec

_CYCLES = 5  # that are compared; over more, a grid that is off its frequency drifts away
_NEAR_PU = 0.15
_LEAST_FIT = 0.35  # below it this is no nominal sine at all, as in a sag


def trusted_wave(reference: Floats32, spec: Spec) -> Floats32:
    """Return rows of the `align` channel as the nominal sine that most of their samples fit.

    Rows whose first cycle is such a sine, and those that fit none, stay as they are.
    """
    wave = np.array(reference)
    if peak := spec.full_scale.get(spec.align or ""):
        samples = min(round(_CYCLES * spec.samples_per_cycle), wave.shape[1])
        _mend(wave, _sines(samples, spec.samples_per_cycle, peak), np.float32(_NEAR_PU * peak))
    return wave


@cache
def _sines(samples: int, cycle: float, peak: float) -> Floats32:
    """Return, over (sample, start), a sine for each sample of a cycle at which it can start."""
    since = np.arange(samples)[:, None] - np.arange(math.ceil(cycle))
    return (peak * np.sin(math.tau * since / cycle)).astype(np.float32)


@compiled
def _mend(waves: Any, sines: Any, near: Any) -> None:
    samples, cycle = sines.shape
    fits = np.empty(cycle, np.float32)
    for wave in waves:
        fits[:] = 0
        for k in range(samples):
            for start in range(cycle):
                fits[start] += max(near - abs(wave[k] - sines[k, start]), np.float32(0))
        best, is_changed = fits.argmax(), False
        for k in range(min(cycle, samples)):
            is_changed |= abs(wave[k] - sines[k, best]) > near
        for k in range(samples if is_changed and fits[best] > _LEAST_FIT * near * samples else 0):
            wave[k] = sines[k, best]
