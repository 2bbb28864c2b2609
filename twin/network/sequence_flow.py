"""The power flow of symmetric lines and transformers: Newton's method on the positive sequence.

Unbalanced loads add negative and zero sequence by substitution.
"""

import numpy as np

from ..core.arrays import Array
from .circuit import Circuit, summed
from .flow_problem import FlowProblem
from .node_systems import NodeSystems
from .unbalance import Unbalance


class SequenceFlow(FlowProblem):
    """The unknowns are each node's angle and the logarithm of its magnitude."""

    def __init__(self, circuit: Circuit, terms: Array, step_angle: float) -> None:
        super().__init__(circuit, terms, step_angle)
        self.unbalance = None
        if not circuit.is_balanced:
            self.unbalance = Unbalance(circuit, self.net, self.y_nominal, self.leak)
        # Without voltage-controlled nodes, current balance in rectangular form converges best.
        self.is_polar = not self.holds.is_fixed.all()
        # An island's speed takes the place of its leader's angle, and moves each unit's power.
        rows, columns = self.net.terms_at()
        self._has_angle = ~self.is_speed[columns]
        rows = np.concatenate([rows, self.unit_nodes])
        columns = np.concatenate([columns, self.leader[self.unit_nodes]])
        is_unknown = ~self.is_known[:, 0]
        self.jacobian = NodeSystems(rows, columns, is_unknown, circuit.lanes, self.islands.floating)
        self._terms = np.zeros((circuit.lanes, len(rows), 2), complex)
        self._by_speed = self.p_per_speed * self.is_floating[self.unit_nodes]
        self._is_free = np.repeat(~self.is_known[None], circuit.lanes, axis=0)

    def evaluate(self) -> None:
        self.find_powers()
        v = self.v[..., 0]
        self.outflow = v * self.net.drawn(self.y[0], self.net.ratio, self.leak[..., 0], v).conj()
        self.surplus = self.outflow + v * self.on_consumers(self.consumed[..., 0]).conj()
        self.surplus -= self.on_units(self.injected) + self.holds.generated

    def start(self) -> None:
        """Start from a DC power flow, with magnitudes spread smoothly between the held ones.

        From a flat start, large grids do not converge, and a breaker beside a generator begins
        with a current that leads to a false solution.
        """
        if not self.is_polar:
            return
        self.evaluate()
        net, v = self.net, self.v[..., 0]
        v_start, v_end = net.ratio * v[:, net.start], v[:, net.end]
        stiffness = np.abs(self.y[0] * v_start * v_end)
        flowing = stiffness * np.log(np.where(stiffness > 0, v_start / v_end, 1))
        outflow = summed(flowing, net.start, self.count) - summed(flowing, net.end, self.count)
        ones = np.ones_like(v)
        laplacian = net.terms(stiffness + 0j, np.ones_like(net.ratio), 0 * ones.real, ones)
        self._terms[:, : laplacian.shape[1]] = laplacian[..., None] * [1, 1j]
        self.jacobian.factorise(
            self._terms, self._is_free & ~self.is_speed[:, None], np.ones(len(v), bool)
        )
        step = self.jacobian.solve(1j * outflow.conj() + (self.surplus - self.outflow).real)
        v *= np.exp(-1j * step.conj())

    def linearise(self, is_far: Array) -> None:
        net, count = self.net, self.count
        mutual = net.terms(self.y[0], net.ratio, self.leak[..., 0], self.v[..., 0]).conj()
        own = self.outflow if self.is_polar else self.outflow - self.surplus
        terms, last = self._terms, mutual.shape[1]
        by_angle, by_growth = terms[:, :last, 0], terms[:, :last, 1]
        by_angle[...], by_growth[...] = -1j * mutual, mutual
        by_angle[:, :count] += 1j * own
        by_growth[:, :count] += (
            own + self.on_consumers(self.limb_slope.sum(axis=2)) + self.unit_slope
        )
        if self.islands.floating:
            by_angle *= self._has_angle
            terms[:, last:, 0] = self._by_speed
        if len(self.may_yield):
            self._is_free[:, self.may_yield, 1] = ~self.still_held()[:, self.may_yield]
        self.jacobian.factorise(terms, self._is_free, is_far)

    def improve(self, is_active: Array) -> Array:
        step = self.jacobian.solve(-self.surplus)
        length = self.shortened(step.view(float), is_active)
        change = step.imag + 1j * self.take_speeds(step.real)
        self.v[..., 0] *= np.exp(change) if self.is_polar else 1 + change
        if self.unbalance:
            consumed = [self.on_consumers(self.consumed[..., k]) for k in range(3)]
            change = self.unbalance.correction(self.y, self.v, consumed)
            self.v += change * is_active[:, None, None]
            length = np.maximum(length, (np.abs(change).max(axis=2) / self.nominal_v).max(axis=1))
        return np.asarray(length)
