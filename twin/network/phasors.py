"""A circuit's branches as arrays, for phasor arithmetic in all lanes at once."""

import copy
from collections.abc import Sequence

import numpy as np

from ..core.arrays import Array, Integers
from ..simd.jit import compiled
from .circuit import Branch, Circuit


class BranchArrays:
    """Earth is one more node after the last, so that EARTH indexes it.

    Admittances and ratios are over (lane, branch).
    """

    def __init__(self, circuit: Circuit, branches: Sequence[Branch]) -> None:
        self.count = len(circuit.nodes) + 1
        self.start = np.array([b.start for b in branches])
        self.end = np.array([b.end for b in branches]) % self.count
        self.y = self.y_second = circuit.stacked([b.y for b in branches])
        if circuit.is_per_phase:
            second = [b.y if b.y_second is None else b.y_second for b in branches]
            self.y_second = circuit.stacked(second)
        self.y_zero = circuit.stacked([b.y_zero for b in branches])
        self.ratio, self.zero_ratio = np.ones((2, *self.y.shape), complex)
        self.turned = [
            k
            for k, b in enumerate(branches)
            if type(b.ratio) is not float
            or b.ratio != 1
            or b.zero_ratio != 1
            or b.wiring is not None
        ]  # those with an ideal transformer
        if self.turned:
            self.ratio[:, self.turned] = circuit.stacked([branches[k].ratio for k in self.turned])
            zero_ratios = [branches[k].zero_ratio for k in self.turned]
            self.zero_ratio[:, self.turned] = circuit.stacked(zero_ratios)
        self.is_inductive = np.array([b.is_inductive for b in branches])
        self.in_flow = np.array([b.in_flow for b in branches])

    def first(self, count: int) -> "BranchArrays":
        part = copy.copy(self)
        for name, values in vars(self).items() if count < len(self.start) else ():
            if isinstance(values, np.ndarray):
                setattr(part, name, values[..., :count])
        part.turned = [k for k in self.turned if k < count]
        return part

    def admittances(self) -> Array:
        """Return a new array over (lane, branch, mode or limb)."""
        return np.stack([self.y, self.y_second, self.y_zero], axis=-1)

    def terms_at(self) -> tuple[Integers, Integers]:
        """Return the rows and columns of `terms`: the diagonal, then each branch both ways."""
        nodes = np.arange(self.count)
        rows = np.concatenate([nodes, self.start, self.end])
        return rows, np.concatenate([nodes, self.end, self.start])

    def terms(self, y: Array, ratio: Array, leak: Array, v: Array) -> Array:
        """Return the nodal matrix's terms, times conj(v) of their row and v of their column."""
        return _terms(self.start, self.end, y, ratio, *map(np.ascontiguousarray, (leak, v)))

    def drawn(self, y: Array, ratio: Array, leak: Array, v: Array) -> Array:
        """Return the current that the branches and leaks draw from each node.

        Summing branch currents keeps the rounding error of a closed breaker local to it.
        """
        return _drawn(self.start, self.end, y, ratio, leak * v, np.ascontiguousarray(v))


@compiled
def _drawn(start: Integers, end: Integers, y: Array, ratio: Array, i: Array, v: Array) -> Array:
    for lane in range(len(v)):
        for k in range(len(start)):
            through = y[lane, k] * (ratio[lane, k] * v[lane, start[k]] - v[lane, end[k]])
            i[lane, start[k]] += ratio[lane, k].conjugate() * through
            i[lane, end[k]] -= through
    return i


@compiled
def _terms(start: Integers, end: Integers, y: Array, ratio: Array, leak: Array, v: Array) -> Array:
    count, branches = v.shape[1], len(start)
    terms = np.empty((len(v), count + 2 * branches), np.complex128)
    for lane in range(len(v)):
        for k in range(count):
            terms[lane, k] = leak[lane, k] * v[lane, k] * v[lane, k].conjugate()
        for k in range(branches):
            near, far = ratio[lane, k] * v[lane, start[k]], v[lane, end[k]]
            terms[lane, start[k]] += y[lane, k] * near * near.conjugate()
            terms[lane, end[k]] += y[lane, k] * far * far.conjugate()
            terms[lane, count + k] = -y[lane, k] * near.conjugate() * far
            terms[lane, count + branches + k] = -y[lane, k] * far.conjugate() * near
    return terms


def reactive_parts(y: Array, is_inductive: Array | bool) -> tuple[Array, Array, Array]:
    """Return series resistance and reactance, and where it is an inductor. An open is 1 ohm."""
    z = 1 / np.where(y == 0, 1, y)
    return z.real, z.imag, (z.imag >= 0) | is_inductive


def detuned(y: Array, stretch: Array, is_inductive: Array | bool = False) -> Array:
    """Return admittances at a frequency where inductors' reactance is `stretch` times more."""
    r, x, is_inductor = reactive_parts(y, is_inductive)
    return np.asarray((y != 0) / (r + 1j * np.where(is_inductor, x * stretch, x / stretch)))


def stretch_at(speed: Array, step_angle: float) -> Array:
    """Return how the trapezoid's inductors change at `speed` pu above the nominal frequency."""
    return np.asarray(np.tan(0.5 * step_angle * (1 + speed)) / np.tan(0.5 * step_angle))
