"""Consumers' three limbs, such as a wye or a delta: their voltages, powers and currents."""

import numpy as np

from ..core.arrays import Array
from .circuit import Circuit
from .modes import CLARKE, SEQUENCES, TO_SEQUENCES, applied

# From a node's modes to the voltages across three limbs.
WYE = CLARKE.T
DELTA = np.array([[1, -1, 0], [0, 1, -1], [-1, 0, 1]]) @ CLARKE.T
_NO_BAND = 0.0, 0.0, np.inf
_DEAD_PU = 1e-6


def banded(size: Array, band: Array, exponent: int) -> tuple[Array, Array]:
    """Return `size ** exponent`, and its slope by ln(size), for a law that holds within a band.

    Above the band it is an impedance. Below, its current runs in a straight line to that of its
    rated impedance, which it then stays. `band` is over (3, ...), as `Consumer.band_pu`.
    """
    lowest, low, high = band
    with np.errstate(all="ignore"):
        slope = (low ** (exponent - 1.0) - lowest) / (low - lowest)
        current, square = lowest + slope * (size - lowest), size * size
        zones = [size <= lowest, size <= low, size > high]
        inside, above = size**exponent, square * high ** (exponent - 2.0)
        return (
            np.select(zones, [square, size * current, above], inside),
            np.select(
                zones, [2 * square, size * current + slope * square, 2 * above], exponent * inside
            ),
        )


class Limbs:
    """Arrays are over (lane, consumer, limb). In a balanced circuit one limb stands for three."""

    def __init__(self, circuit: Circuit) -> None:
        consumers, self._is_balanced = circuit.consumers, circuit.is_balanced
        self._band: Array | None = None
        self.nominal = self._rated = self.shares = np.ones((len(consumers), 1))
        if self._is_balanced:
            return
        self.matrices = np.reshape([c.limbs for c in consumers], (-1, 3, 3))
        self.from_sequences = self.matrices @ SEQUENCES
        self.to_sequences = TO_SEQUENCES @ self.matrices.mT
        is_present = self.matrices.any(axis=2)
        self.shares = is_present / is_present.sum(axis=1, keepdims=True)
        self.nominal = np.where(is_present, self.from_sequences[..., 0], 1)  # in pu of the bus
        self._rated = np.abs(self.nominal) * np.array([c.rated_pu for c in consumers])[:, None]
        # A machine's own branch carries its negative sequence.
        self.from_sequences[np.array([c.is_machine for c in consumers], bool), :, 1:] = 0
        if any(c.band_pu for c in consumers):
            self._band = np.array([c.band_pu or _NO_BAND for c in consumers]).T[..., None]

    def voltages(self, v: Array) -> Array:
        """Return the limbs' voltages, from those of their nodes by sequence."""
        return v[..., :1] if self._is_balanced else applied(self.from_sequences, v)

    def or_nominal(self, u_pu: Array) -> Array:
        """Give dead limbs the voltage at which they are sized."""
        return np.where(np.abs(u_pu) < _DEAD_PU, self.nominal, u_pu)

    def parts(self, terms: Array, u_pu: Array) -> Array:
        """Return the power of each term, over (lane, consumer, power of v, limb), with no band."""
        return terms * (np.abs(u_pu) / self._rated)[:, :, None] ** np.arange(3)[:, None]

    def power(self, terms: Array, u_pu: Array) -> tuple[Array, Array]:
        """Return the limbs' powers, and dS/dln(v)."""
        size = np.abs(u_pu) / self._rated
        constant, square = terms[:, :, 0], terms[:, :, 2] * size**2
        if self._band is None:
            linear = terms[:, :, 1] * size
            return constant + linear + square, linear + 2 * square
        (held, held_slope), (linear, slope) = (banded(size, self._band, k) for k in (0, 1))
        return (
            constant * held + terms[:, :, 1] * linear + square,
            constant * held_slope + terms[:, :, 1] * slope + 2 * square,
        )

    def currents(self, power: Array, u: Array) -> Array:
        """Return what consumers draw by sequence, or if balanced only in the positive one."""
        i = np.conj(power / np.where(u == 0, np.inf, u))
        return np.asarray(i) if self._is_balanced else applied(self.to_sequences, 2 * i)

    def as_branches(self, u: Array) -> Array:
        """Return limbs' phasors as their branches have them, which if balanced is by mode."""
        return u * SEQUENCES[:, 0] if self._is_balanced else u
