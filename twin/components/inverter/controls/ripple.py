"""The ripple that a negative-sequence voltage causes in a control, to first order.

In the rotor's frame it turns backwards at twice the frequency. A signal's ripple is the pair
(a, b) in a exp(-2jωt) + conj(b exp(-2jωt)), along an array's first axis. It is kept as its
response to each of the loop's unknowns and causes, along the second. The other axes are
(lane, inverter).
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ....core.arrays import Array


class Ripples(NamedTuple):
    """What a law is fed, as in `Feedback`."""

    v: Array
    v_slow: Array
    v_bus: Array
    power: Array
    heading: Array  # of the bus's mean voltage in the rotor's frame; it is no ripple
    z: Array  # what one step multiplies a ripple by


class Reaction(NamedTuple):
    """What a law makes of them."""

    i_wanted: Array
    speed: Array  # at which its rotor turns
    fields: Mapping[Any, Array]  # as a step finds them


def pair(constant: Any) -> Array:
    """Return what a ripple is multiplied by, if its signal is multiplied by a constant."""
    return np.array([constant, np.conj(constant)])[:, None]


def conjugated(x: Array) -> Array:
    return x[::-1]


def real_part(x: Array) -> Array:
    return np.asarray(0.5 * (x + conjugated(x)))


def imaginary_part(x: Array) -> Array:
    return real_part(np.array([-1j * x[0], 1j * x[1]]))


def summed(x: Array, z: Array) -> Array:
    """Return the ripple of y += x."""
    return np.asarray(x / (1 - 1 / z))


def lagged(x: Array, share: Array | float, z: Array) -> Array:
    """Return the ripple of y += share (x - y)."""
    return np.asarray(share * x / (1 - (1 - share) / z))
