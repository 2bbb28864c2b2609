"""What dead time takes from the fundamental of a bridge's voltage, for the power flow."""

import math
from collections.abc import Sequence

import numpy as np

from ...core.arrays import Array
from ...network.modes import PEAK_PER_RMS
from .settings import Inverter
from .sizing import Sizes

_POINTS = 120
_CYCLE = np.exp(1j * math.tau * ((np.arange(_POINTS)[:, None] + 0.5) / _POINTS - np.arange(3) / 3))
_ROUNDS, _RELAXATION = 12, 0.25


def _wave(phasor: Array) -> Array:
    """Return one cycle, over (lane, inverter, angle, phase)."""
    return np.asarray((phasor[..., None, None] * _CYCLE).real)


def _fundamental(wave: Array) -> Array:
    return np.asarray(2 * (wave * _CYCLE.conj()).mean(axis=(2, 3)))


def equivalent_ohm(sizes: Sizes, emf: Array, i: Array, units: Sequence[Inverter]) -> Array:
    """Return the impedance that drops what `dead_time.averaged_legs` loses at the fundamental.

    With no loop to hold them down, the loss's harmonics move the current's zero crossings, and so
    turn the loss. They are taken to flow into a stiff bus.
    """
    floating = np.array([unit.wires == 3 for unit in units])[:, None, None]
    period_ohm, per_volt = sizes.l_h * sizes.given["carrier_hz"], PEAK_PER_RMS / sizes.half_dc_v
    gap, steepness = 2 * sizes.dead_share[..., None, None], 2 + floating
    on = 0.25 * _wave(emf * per_volt).clip(-1, 1) + 0.25
    own, other = on[..., :, None], on[..., None, :]
    star = (2 * np.minimum(own, other) - 4 * own * other).mean(axis=-1)
    swing = sizes.ripple_gain[..., None, None] * (2 * on - 4 * on * on - floating * star)
    onset = steepness * swing - gap

    def loss(current: Array) -> Array:
        out, back = ((sign * steepness * current - onset).clip(0, gap) for sign in (1, -1))
        return np.asarray(out - back)

    current = _wave(i * period_ohm * per_volt)
    lost, is_open_loop = loss(current), np.array([unit.law.is_open_loop for unit in units])
    x_ohm = sizes.z_inductor.imag + sizes.z_to_bus.imag * sizes.base_ohm
    gain = (is_open_loop * period_ohm / x_ohm * math.tau / _POINTS)[..., None, None]
    for _ in range(_ROUNDS * bool(is_open_loop.any())):
        rest = lost - _wave(_fundamental(lost)) - floating * lost.mean(axis=3, keepdims=True)
        flux = rest.cumsum(axis=2) - 0.5 * rest
        harmonics = gain * (flux.mean(axis=2, keepdims=True) - flux)
        lost += _RELAXATION * (loss(current + harmonics) - lost)
    return np.asarray(_fundamental(lost) / per_volt / np.where(i == 0, 1, i))
