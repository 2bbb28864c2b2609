"""The slip, load and magnetising branch with which a motor draws a given power.

Arrays are over motors last. `z` is the locked-rotor impedance at the supply's frequency.
"""

from typing import NamedTuple

import numpy as np

from ...core.arrays import Array

ROTOR_SHARE = 0.5  # of the locked-rotor resistance
# These are shares of the locked-rotor power. A motor pulls out at a little under a half of it.
SAFE_SHARE = 0.4
_FITTED_SHARE = 0.45
_LEAST_MAGNETISING_SHARE = 0.008


class MotorPoint(NamedTuple):
    """A steady state, in the units of `MotorState`."""

    i: Array
    flux: Array
    speed: Array
    magnetising_s: Array
    torque_w: Array


def locked_share(power: Array, v: Array, z: Array) -> Array:
    """Return an apparent power as a share of what the locked rotor draws."""
    return np.asarray(np.abs(power * z / v**2))


def least_var(p_w: Array, v: Array, z: Array) -> Array:
    """Return the reactive power that the leakage and the smallest magnetising current take."""
    base = np.abs(v) ** 2 / z.imag
    # In pu of that base, the leakage takes p**2 + q**2.
    return np.asarray(base * (0.5 - np.sqrt(0.25 - (p_w / base) ** 2 - _LEAST_MAGNETISING_SHARE)))


def operating_point(power: Array, v: Array, z: Array, frequency_pu: Array) -> MotorPoint:
    """Fit a motor to a power. One that it cannot draw gives a load beyond its pull-out torque."""
    overload = np.maximum(locked_share(power, v, z) / _FITTED_SHARE, 1)
    p_w, q_var = power.real / overload, power.imag / overload
    i = np.conj((p_w + 1j * np.maximum(q_var, least_var(p_w, v, z))) / v)
    rotor_ohm = ROTOR_SHARE * z.real
    flux = (v - (z - rotor_ohm) * i) / (1j * frequency_pu)
    speed = frequency_pu - rotor_ohm * (i / flux).imag
    torque_w = overload * np.maximum((flux.conj() * i).imag, 0)
    return MotorPoint(i, flux, speed, (i / flux).real, torque_w)
