"""The frame that the solver works in: the orthonormal Clarke modes alpha, beta and zero.

Symmetric elements are diagonal in it. The length of (alpha, beta) is a balanced voltage's
line-to-line RMS value, and the dot product of voltage and current is three-phase power.
"""

import math

import numpy as np

from ..core.arrays import Array
from ..simd.values import Phasor, Triple, kernel, parts, phasor, triple

PEAK_PER_RMS = math.sqrt(2 / 3)  # phase peak over line-to-line RMS
_HALF = math.sqrt(1 / 2)
_THIRD = math.sqrt(1 / 3)

# For numpy: modes = CLARKE @ phases, and phasors of modes = SEQUENCES @ (positive, negative, zero).
CLARKE = np.array(
    [[PEAK_PER_RMS, -PEAK_PER_RMS / 2, -PEAK_PER_RMS / 2], [0, _HALF, -_HALF], [_THIRD] * 3]
)
SEQUENCES = np.array([[1, 1, 0], [-1j, 1j, 0], [0, 0, 1]])
TO_SEQUENCES = np.linalg.inv(SEQUENCES)


def applied(matrices: Array, vectors: Array) -> Array:
    """Return each 3x3 matrix times its vector. For small matrices this is faster than `@`."""
    terms = (matrices[..., k] * vectors[..., k, None] for k in range(3))
    return np.asarray(next(terms) + next(terms) + next(terms))


@kernel
def to_phases(modes: Triple) -> Triple:
    alpha, beta, zero = parts(modes)
    a, across, common = PEAK_PER_RMS * alpha, _HALF * beta, _THIRD * zero
    return triple(common + a, common - 0.5 * a + across, common - 0.5 * a - across)


@kernel
def to_modes(phases: Triple) -> Triple:
    a, b, c = parts(phases)
    return triple(PEAK_PER_RMS * (a - 0.5 * (b + c)), _HALF * (b - c), _THIRD * (a + b + c))


@kernel
def space_vector(modes: Triple) -> Phasor:
    alpha, beta, _ = parts(modes)
    return phasor(alpha, beta)


@kernel
def three_wire(vector: Phasor) -> Triple:
    alpha, beta = parts(vector)
    return triple(alpha, beta, 0.0)
