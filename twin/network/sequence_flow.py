"""The power flow of symmetric lines and transformers: Newton's method on the positive sequence.

Unbalanced loads add negative and zero sequence by substitution.
"""

import numpy as np

from ..core.arrays import Array
from .circuit import Circuit, summed
from .flow_problem import FlowProblem
from .phasors import LaneSystems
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
        self.jacobian, self.slopes = self._jacobian_pattern(), np.zeros(1)

    def _jacobian_pattern(self) -> LaneSystems:
        nodes = np.arange(self.count)
        rows, columns = np.append(self.net.rows, nodes), np.append(self.net.columns, nodes)
        self.has_angle = ~self.is_speed[columns]
        # Each complex term fills the rows of P and of Q.
        self.term_nodes = rows = np.concatenate([rows, rows, self.unit_nodes])
        columns = np.concatenate([2 * columns, 2 * columns + 1, 2 * self.leader[self.unit_nodes]])
        rows, columns = (2 * rows[:, None] + [0, 1]).ravel(), np.repeat(columns, 2)
        is_known = self.is_known.copy()
        is_known[self.may_yield, 1] = False
        return LaneSystems(rows, columns, is_known.ravel(), self.circuit.lanes)

    def evaluate(self) -> None:
        self.find_powers()
        v = self.v[..., 0]
        drawn = self.net.drawn(self.y[0], self.net.ratio, v) + self.leak[..., 0] * v
        self.outflow = v * drawn.conj()
        self.surplus = self.outflow - self.on_units(self.injected) - self.holds.generated
        self.surplus += v * self.on_consumers(self.consumed[..., 0]).conj()
        self.slope = self.on_consumers(self.limb_slope.sum(axis=2)) + self.unit_slope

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
        drawn = outflow.imag + (self.surplus - self.outflow).real
        for k, unit, imbalance in ((0, 1j, drawn), (1, 1, outflow.real)):
            system = LaneSystems(net.rows, net.columns, self.is_known[:, k] | self.is_speed, len(v))
            system.factorise(net.entries(stiffness, np.ones(1)))
            v *= np.exp(-unit * system.solve(imbalance))

    def linearise(self, is_far: Array) -> None:
        net, v = self.net, self.v[..., 0]
        mutual = v[:, net.rows] * np.conj(net.entries(self.y[0], net.ratio) * v[:, net.columns])
        own = self.outflow if self.is_polar else self.outflow - self.surplus
        leak = self.leak[..., 0] * np.abs(v) ** 2
        by_angle = 1j * np.concatenate([-mutual, own - leak], axis=1) * self.has_angle
        by_speed = self.p_per_speed * self.is_floating[self.unit_nodes]
        values = np.concatenate([by_angle, mutual, own + leak + self.slope, by_speed], axis=1)
        if len(self.may_yield):
            is_held, last = self.still_held(), values.shape[1] - len(self.unit_nodes)
            values.imag *= ~is_held[:, self.term_nodes]
            values.imag[:, last - self.count : last] += is_held * np.abs(self.v[..., 0]) ** 2
        self.slopes = np.where(is_far[:, None], values, self.slopes)
        self.jacobian.factorise(np.ascontiguousarray(self.slopes).view(float))

    def improve(self, is_active: Array) -> Array:
        surplus = np.ascontiguousarray(self.surplus)
        if len(self.may_yield):
            surplus = np.where(self.still_held(), surplus.real, surplus)
        step = -self.jacobian.solve(surplus.view(float))
        length = self.shortened(step, is_active)
        change = step[:, 1::2] + 1j * self.take_speeds(step[:, ::2])
        self.v[..., 0] *= np.exp(change) if self.is_polar else 1 + change
        if self.unbalance:
            consumed = [self.on_consumers(self.consumed[..., k]) for k in range(3)]
            change = self.unbalance.correction(self.y, self.v, consumed)
            self.v += change * is_active[:, None, None]
            length = np.maximum(length, (np.abs(change).max(axis=2) / self.nominal_v).max(axis=1))
        return np.asarray(length)
