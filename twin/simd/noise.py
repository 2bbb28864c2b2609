"""Random numbers that depend only on a key and a counter, never on what was drawn before."""

import math
from statistics import NormalDist

import numpy as np

from .values import kernel

_CELLS = 2048
_TAIL_CELLS = 16
_DEEPEST_TAIL = 9.0
_quantile = NormalDist().inv_cdf
# The lower half's quantiles: by probability, and in the tail by sqrt(-2 ln p), where they are
# almost straight. Interpolation is within 1e-4 of the exact value and needs no logarithm.
_BY_PROBABILITY = np.array([_quantile(max(k, 1) / (2 * _CELLS)) for k in range(_CELLS + 2)])
_BY_DEPTH = np.array(
    [_quantile(math.exp(-((max(k, 1) * _DEEPEST_TAIL / 256) ** 2) / 2)) for k in range(258)]
)


@kernel
def _mixed(x: np.uint64) -> np.uint64:
    """The output function of SplitMix64."""
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


@kernel
def _bits(key: int, counter: int) -> np.uint64:
    return _mixed(_mixed(np.uint64(key)) + np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15))


@kernel
def uniform(key: int, counter: int) -> float:
    """Return a random number from 0 to 1, which only the key and the counter decide."""
    return float(_bits(key, counter) >> np.uint64(12)) * 2.0**-52


@kernel
def gaussian(key: int, counter: int) -> float:
    """Return a standard normal number, which only the key and the counter decide."""
    bits = _bits(key, counter)
    share = (float(bits >> np.uint64(12)) + 0.5) * 2.0**-52
    table, position = _BY_PROBABILITY, share * _CELLS
    if position < _TAIL_CELLS:
        table, position = _BY_DEPTH, math.sqrt(-2.0 * math.log(0.5 * share)) * 256 / _DEEPEST_TAIL
    cell = int(position)
    value: float = table[cell] + (position - cell) * (table[cell + 1] - table[cell])
    return value * (1.0 - 2.0 * float(bits & np.uint64(1)))
