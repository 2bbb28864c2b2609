"""Waves as a bench's probes or a relay would record them."""

import numpy as np

from ...twin.core.arrays import Array
from ..recipe import Rng
from .drives import log_uniform


def distorted(currents: Array, period: float, rng: Rng) -> Array:
    """Add hunting, unbalance or harmonics, as a swing in size and angle that keeps zeros zero."""
    if rng.random() > 0.35:
        return currents
    order, depth = [(rng.uniform(0.1, 0.7), 0.6), (1, 0.15), (2, 0.35), (6, 0.25)][rng.integers(4)]
    given = np.arange(currents.shape[1])
    swing = depth * rng.random() * np.exp(2j * np.pi * (order * given / period + rng.random()))
    lead = swing.imag * rng.uniform(-1, 1) * period / (2 * np.pi) * min(1, 0.9 / (order * depth))
    return np.asarray([np.interp(given + lead, given, x) for x in currents] * (1 + swing.real))


def measured(currents: Array, period: float, size: float, rng: Rng) -> tuple[Array, float]:
    """Return a record of (phase, sample), and the number of given samples to each of its own.

    `period` is the shortest fundamental, in samples. Errors are shares of the amplitude `size`.
    """

    def sometimes(chance: float, low: float, high: float) -> float:
        return log_uniform(rng, low, high) if rng.random() < chance else 0.0

    stride = max(period / log_uniform(rng, 8, 400), 1)
    if stride > 2 and rng.random() < 0.6:  # in step with the carrier, which hides the ripple
        stride = 4 * max(stride // 4, 0.5)
    if lag := period * sometimes(0.3, 0.003, 0.03):
        currents = _smoothed(currents, lag)
    if rng.random() < 0.03:  # current transformers pass no DC
        currents = currents - _smoothed(currents, period * log_uniform(rng, 2, 10))
    given = np.arange(currents.shape[1])
    times = np.arange(0, given[-1], stride)
    skews = min(stride, period / 40) * (rng.random() < 0.15) * rng.random(3)
    x = np.array([np.interp(times + skews[k], given, currents[k]) for k in range(3)])
    x *= 1 + sometimes(0.8, 0.005, 0.1) * rng.uniform(-1, 1, (3, 1))
    x += size * sometimes(0.85, 0.005, 0.2) * rng.uniform(-1, 1, (3, 1))
    x += size * sometimes(0.9, 0.002, 0.1) * rng.standard_normal(x.shape)
    x += size * sometimes(0.2, 0.01, 0.1) * _smoothed(rng.standard_normal(x.shape), 4) * 3
    if chance := sometimes(0.15, 0.001, 0.02):  # spikes from the switching edges
        x += size * 0.4 * rng.standard_normal(x.shape) * (rng.random(x.shape) < chance)
    if rng.random() < 0.05:
        x = x.clip(*np.array([-1, 1]) * np.abs(x).max() * rng.uniform(0.6, 1))
    if quantum := size * sometimes(0.3, 0.005, 0.12):
        x = quantum * np.round(x / quantum)
    if rng.random() < 0.45:
        x[rng.integers(3)] -= x.sum(axis=0)
    return x, stride


def recorded(waves: Array, period: float, rng: Rng) -> tuple[Array, float]:
    """Return voltages and currents as a relay stores them, and the samples to each of its own.

    They gain a machine's third harmonic, and the current transformers may face either way.
    """
    stride = max(period / log_uniform(rng, 8, 80), 1)
    given = np.arange(waves.shape[1])
    times = np.arange(0, given[-1], stride)
    skews = period / 120 * (rng.random() < 0.4) * rng.random(6)
    x = np.array([np.interp(times + skews[k], given, waves[k]) for k in range(6)]).reshape(2, 3, -1)
    size = np.abs(x[..., : round(period / stride)]).max(axis=(1, 2), keepdims=True)

    def share(low: float, high: float) -> Array:
        return np.array([log_uniform(rng, low, high), 2 * log_uniform(rng, low, high)])[
            :, None, None
        ]

    third = np.cos(2 * np.pi * (3 * times / period + rng.random((2, 1, 1))))
    x += size * share(0.002, 0.2) * third
    x *= 1 + share(0.001, 0.025) * rng.uniform(-1, 1, (2, 3, 1))
    x += size * share(0.001, 0.04) * rng.uniform(-1, 1, (2, 3, 1))
    x += size * share(0.001, 0.025) * rng.standard_normal(x.shape)
    x[1] *= rng.choice([-1, 1])
    return x.reshape(6, -1), stride


def _smoothed(x: Array, lag: float) -> Array:
    from scipy.signal import lfilter  # slow to import, and other recipes do without it

    kept = np.exp(-1 / lag)
    return np.asarray(lfilter([1 - kept], [1, -kept], x))
