"""Each multiplier's true frequency, from following its mode through a period.

A multiplier fixes a frequency only up to a multiple of the fundamental. The multiple is the one at
which the states that take most part are seen to move.
"""

import math

import numpy as np

from ..twin.core.arrays import Array, Floats, Integers
from .floquet import Linearised

WATCHED, PARTS = 3, 3  # quantities for each mode, and the most slots that one has
_ALTERNATING_SHARE = 0.5  # of its power, above which a quantity turns with the fundamental


def unfolded(
    linear: Linearised, modes: Integers, watched: Integers, shares: Floats, is_dq: Array
) -> Array:
    """Return the eigenvalues of these modes.

    `watched` holds states over (mode, quantity, part), with -1 for none, and `shares` weighs each
    quantity.
    """
    cycle_map = linear.cycle_map
    count, step_s = round(cycle_map.steps), cycle_map.point.model.step_s
    folded = np.log(linear.multipliers[modes]) / cycle_map.period_s
    harmonics = np.fft.fftfreq(count, 1 / count)
    found = np.empty(len(modes), complex)
    for chunk in cycle_map.point.chunks(4 * len(modes)):
        own = slice(chunk.start // 4, chunk.stop // 4)
        steady, change = _follow(linear, modes[own], watched[own], count)
        change *= np.exp(-np.outer(np.arange(count) * step_s, folded[own]))[..., None, None]
        power = _spectra(steady, change, is_dq[own], cycle_map.cycles)
        power /= np.maximum(power.sum(axis=0), np.finfo(float).tiny)
        strongest = harmonics[(power * shares[own]).sum(axis=-1).argmax(axis=0)]
        found[own] = folded[own] + 1j * math.tau * strongest / cycle_map.period_s
    return np.asarray(found.real + 1j * np.abs(found.imag))


def _follow(
    linear: Linearised, modes: Integers, watched: Integers, count: int
) -> tuple[Floats, Array]:
    """Return the steady state and each mode's complex motion, over (step, mode, quantity, part)."""
    shapes = linear.right[:, modes].T
    shapes = shapes * linear.nudge / np.abs(shapes).max(axis=1, keepdims=True)
    copies = linear.cycle_map.copies(
        np.vstack([shapes.real, shapes.imag, -shapes.real, -shapes.imag])
    )
    addresses = copies.addresses(linear.cycle_map.states.slots)[np.maximum(watched, 0)]
    places = copies.origins.reshape(4, -1, 1, 1) + addresses
    values = np.empty((count, *places.shape))
    for step in range(count):
        copies.data.take(places, out=values[step])
        copies.advance(1)
    real, imaginary, less_real, less_imaginary = np.moveaxis(values * (watched >= 0), 1, 0)
    return real, real - less_real + 1j * (imaginary - less_imaginary)


def _spectra(steady: Floats, change: Array, is_dq: Array, cycles: int) -> Floats:
    """Return each quantity's power by harmonic. A turning one is seen along and across itself."""
    power = (np.abs(lines := np.fft.fft(steady, axis=0)) ** 2).sum(axis=-1)
    is_turning = (2 * power[cycles] > _ALTERNATING_SHARE * power.sum(axis=0)) & is_dq[:, None]
    turn = np.exp(2j * np.pi * cycles * np.arange(len(steady)) / len(steady))
    wave = turn[:, None, None, None] * lines[cycles]
    axes = np.stack([(change * x).sum(axis=-1) for x in (wave.real, wave.imag)], axis=-1)
    turned, plain = ((np.abs(np.fft.fft(x, axis=0)) ** 2).sum(axis=-1) for x in (axes, change))
    return np.asarray(np.where(is_turning, turned, plain))
