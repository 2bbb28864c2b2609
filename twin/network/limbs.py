"""Consumers' three limbs, in wye or delta: their voltages, powers and currents as phasors."""

import numpy as np

from ..core.arrays import Array
from .circuit import Circuit
from .modes import CLARKE, SEQUENCES

# From a node's modes to the voltages across three limbs.
WYE = CLARKE.T
DELTA = np.array([[1, -1, 0], [0, 1, -1], [-1, 0, 1]]) @ CLARKE.T
_TO_SEQUENCES = np.linalg.inv(SEQUENCES)


def limb_matrices(circuit: Circuit) -> Array:
    return np.array([DELTA if c.is_delta else WYE for c in circuit.consumers]).reshape(-1, 3, 3)


def limb_power(circuit: Circuit, terms: Array, v_pu: Array) -> tuple[Array, Array, Array]:
    """Return each consumer's limb voltages in pu of the line voltage, powers, and dS/dln(v)."""
    if circuit.is_balanced:
        u = v_pu[..., :1]
        size = np.abs(u)
    else:
        limbs = limb_matrices(circuit)
        # A machine's own branch carries its negative sequence.
        if machines := [k for k, c in enumerate(circuit.consumers) if c.is_machine]:
            v_pu = v_pu.copy()
            v_pu[:, machines, 1:] = 0
        u = (limbs @ SEQUENCES @ v_pu[..., None])[..., 0]
        size = np.abs(u) / np.abs(limbs @ SEQUENCES[:, 0])
    linear, square = terms[:, :, 1] * size, terms[:, :, 2] * size**2
    return u, terms[:, :, 0] + linear + square, linear + 2 * square


def limb_currents(circuit: Circuit, power: Array, u: Array) -> Array:
    """Return the sequence currents of consumers that draw `power` at the limb voltages `u`."""
    i = np.conj(power / np.where(u == 0, np.inf, u))
    if circuit.is_balanced:
        return np.asarray(i * [1, 0, 0])
    return np.asarray(_TO_SEQUENCES @ limb_matrices(circuit).mT @ (2 * i[..., None]))[..., 0]
