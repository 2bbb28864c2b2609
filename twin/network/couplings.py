"""Any passive element, given conductor by conductor, as the solver's three-limbed branches.

Resistance and reactance matrices have common eigenvectors, in whose terms the element is a set of
separate series R-L or R-C limbs. Each limb lies across a combination of node voltages.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array
from .limbs import WYE

_ROUNDING = 1e-12

Port = tuple[Hashable, int]  # a place, and which three of its nodes: 0 for the phases
Term = tuple[Hashable, int, float]  # a place, one of its nodes, and that voltage's weight


class Coupling(NamedTuple):
    """Up to three limbs between two ports, or from one to earth."""

    start: Port
    end: Port | None
    wiring: Array
    end_wiring: Array | None
    y: tuple[complex, complex, complex]
    is_negative: bool = False


def port_of(place: Hashable, node: int) -> tuple[Port, int]:
    """Return a node's port, and its position there."""
    group, position = divmod(node - 1, 3)
    return (place, group), position


def wirings(limbs: Sequence[Iterable[Term]]) -> dict[Port, Array]:
    """Return the matrices from each port's modes to the limbs' voltages."""
    weights: dict[Port, Array] = defaultdict(lambda: np.zeros((len(limbs), 3)))
    for row, terms in enumerate(limbs):
        for place, node, weight in terms:
            if node:
                port, position = port_of(place, node)
                weights[port][row, position] += weight
    return {port: matrix @ WYE for port, matrix in weights.items() if matrix.any()}


def separated(z: Array) -> tuple[Array, Array]:
    """Return S and the diagonal of S z S', for a symmetric impedance matrix.

    It raises `LinAlgError` unless some mix of resistance and reactance is positive definite.
    """
    if len(z) == 1 and z[0, 0]:
        return np.ones((1, 1)), z[0]
    r, x = 0.5 * (z + z.T).real, 0.5 * (z + z.T).imag
    sign = 1 if np.linalg.eigvalsh(r + x)[0] > 0 else -1
    whitening = np.linalg.inv(np.linalg.cholesky(r + sign * x))
    mixing = np.linalg.eigh(whitening @ r @ whitening.T)[1].T @ whitening
    mixing /= np.linalg.norm(mixing, axis=1, keepdims=True)
    own = np.einsum("ij,jk,ik->i", mixing, r + 1j * x, mixing)
    parts = own[:, None].view(float)
    parts[np.abs(parts) < _ROUNDING * np.abs(own)[:, None]] = 0
    return mixing, own


def coupled(limbs: Sequence[Iterable[Term]], z: Array) -> list[Coupling]:
    """Return the branches of limbs that an impedance matrix couples."""
    mixing, own = separated(z)
    ports = {port: mixing @ matrix for port, matrix in wirings(limbs).items()}
    found: list[Coupling] = []
    for first in range(0, len(own), 3):
        rows, y = slice(first, first + 3), [*(1 / own[first : first + 3]).tolist(), 0j, 0j]
        three = {port: padded(matrix[rows]) for port, matrix in ports.items() if matrix[rows].any()}
        found += _in_pairs(three, (y[0], y[1], y[2]))
    return found


def padded(matrix: Array) -> Array:
    """Return up to three limbs' rows as a 3x3 matrix."""
    whole = np.zeros((3, 3))
    whole[: len(matrix)] = matrix
    return whole


def _in_pairs(ports: dict[Port, Array], y: tuple[complex, complex, complex]) -> Iterator[Coupling]:
    """A branch has two ends, but (a+b+c)² is (a+b)² + (a+c)² + (b+c)² - a² - b² - c².

    So limbs across more ports, as beside a neutral, are every pair of them less some shunts.
    """
    for (start, wiring), (end, opposite) in combinations(ports.items(), 2):
        yield Coupling(start, end, wiring, -opposite, y)
    if (count := 2 - len(ports)) < 0 and any(limb.imag > 0 for limb in y):
        raise np.linalg.LinAlgError("a series capacitor joins more than two ports")
    for port, wiring in ports.items() if count else ():
        yield Coupling(
            port, None, wiring, None, (count * y[0], count * y[1], count * y[2]), count < 0
        )
