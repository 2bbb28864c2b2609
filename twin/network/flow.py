"""The circuit's steady state: Newton's method on the positive sequence, in all lanes at once.

Unbalanced loads add negative and zero sequence by substitution. In an island that inverters
form, the frequency takes the place of the reference node's angle among the unknowns.
"""

from typing import NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.errors import ScenarioError
from .circuit import Circuit, summed
from .holds import Holds
from .islands import DEAD, find_islands
from .limbs import limb_currents, limb_power
from .phasors import BranchArrays, LaneSystems, detuned, stretch_at
from .unbalance import Unbalance

_MOST_ITERATIONS = 100
_SETTLED_PU = 1e-11
_REUSE_JACOBIAN_BELOW_PU = 1e-3
_LONGEST_STEP_PU = 0.7


class Flow(NamedTuple):
    """Arrays over lanes first. Nodes include earth, last."""

    v: Array  # (node, sequence: positive, negative, zero)
    speed: Array  # (node), pu above nominal
    is_floating: Array  # by node alone: whether inverters set its frequency
    held_power: Array  # (hold)
    injected_power: Array  # (injection)


class _Problem:
    def __init__(self, circuit: Circuit, terms: Array, step_angle: float) -> None:
        self.circuit, self.step_angle = circuit, step_angle
        self.islands = islands = find_islands(circuit)
        branches = circuit.branches + circuit.breakers
        self.net = BranchArrays(circuit, branches)
        self.count = count = self.net.count
        self.leader = np.append(islands.leader, DEAD)
        self.is_floating = (self.leader[:, None] == islands.floating).any(axis=1)
        self.nominal_v = np.hstack([circuit.nominal_v(), np.ones((circuit.lanes, 1))])
        self.leak = np.hstack([circuit.leaks(), np.zeros((circuit.lanes, 1, 3))])
        self.y_nominal = [
            circuit.stacked([(b.y if b.y_flow is None else b.y_flow) * b.in_flow for b in branches])
        ]
        self.unbalance = None
        if not circuit.is_balanced:
            negative = [b.y if b.y_negative is None else b.y_negative for b in branches]
            self.y_nominal += [circuit.stacked(y) for y in (negative, [b.y_zero for b in branches])]
            self.unbalance = Unbalance(circuit, self.net, self.y_nominal, self.leak)
        self.y = self.y_nominal
        self.terms = terms * np.array([c.is_on for c in circuit.consumers])[:, None, None]
        self.consumer_nodes = np.array([c.node for c in circuit.consumers], int)
        self._read_injections()
        self._read_holds()
        self.jacobian, self.slopes = self._jacobian_pattern(), np.zeros(1)
        self.v = np.zeros((circuit.lanes, count, 3), complex)
        self.v[:, :-1, 0] = islands.start_v
        self.speed = np.zeros((circuit.lanes, count))

    def _read_holds(self) -> None:
        self.holds = holds = Holds(self.circuit, self.islands, self.count)
        self.is_known = np.repeat((self.leader == DEAD)[:, None], 2, axis=1)  # angle and magnitude
        self.is_known[holds.anchors, 1] = True
        self.is_known[holds.anchors[holds.is_fixed], 0] = True
        # Lanes reach reactive limits apart, so these magnitudes are held by values, not by pattern.
        self.may_yield = holds.may_yield[self.leader[holds.may_yield] != DEAD]
        # Without voltage-controlled nodes, current balance in rectangular form converges best.
        self.is_polar = not holds.is_fixed.all()

    def _read_injections(self) -> None:
        circuit, units = self.circuit, self.circuit.injections
        self.unit_nodes = np.array([unit.node for unit in units], int)
        self.unit_power = circuit.stacked([unit.power for unit in units])
        self.p_per_speed = circuit.stacked([unit.p_per_speed for unit in units], float)
        v_pu = circuit.stacked([unit.v_pu for unit in units], float)
        has_droop = ~np.isnan(v_pu) | self.is_floating[self.unit_nodes]
        self.q_per_pu = circuit.stacked([unit.q_per_pu for unit in units], float) * has_droop
        self.unit_v_pu = np.where(np.isnan(v_pu), 1.0, v_pu)

    def _jacobian_pattern(self) -> LaneSystems:
        nodes = np.arange(self.count)
        rows, columns = np.append(self.net.rows, nodes), np.append(self.net.columns, nodes)
        self.is_speed = self.is_floating & (self.leader == nodes)
        self.has_angle = ~self.is_speed[columns]
        # Each complex term fills the rows of P and of Q.
        self.term_nodes = rows = np.concatenate([rows, rows, self.unit_nodes])
        columns = np.concatenate([2 * columns, 2 * columns + 1, 2 * self.leader[self.unit_nodes]])
        rows, columns = (2 * rows[:, None] + [0, 1]).ravel(), np.repeat(columns, 2)
        is_known = self.is_known.copy()
        is_known[self.may_yield, 1] = False
        return LaneSystems(rows, columns, is_known.ravel(), self.circuit.lanes)

    def evaluate(self) -> None:
        """Find each node's surplus of drawn over supplied power at the present voltages."""
        v, nominal_v = self.v[..., 0], self.nominal_v[:, self.consumer_nodes, None]
        u, power, slope = limb_power(
            self.circuit, self.terms, self.v[:, self.consumer_nodes] / nominal_v
        )
        self.consumed = limb_currents(self.circuit, power, u * nominal_v)
        size = np.abs(v[:, self.unit_nodes]) / self.nominal_v[:, self.unit_nodes]
        self.injected = self.unit_power - self.p_per_speed * self.speed[:, self.unit_nodes]
        self.injected += 1j * self.q_per_pu * (self.unit_v_pu - size)
        drawn = self.net.drawn(self.y[0], self.net.ratio, v) + self.leak[..., 0] * v
        self.outflow = v * drawn.conj()
        self.surplus = self.outflow - self._on_units(self.injected) - self.holds.generated
        self.surplus += v * self._on_consumers(self.consumed[..., 0]).conj()
        self.slope = self._on_consumers(slope.sum(axis=2)) + self._on_units(
            1j * self.q_per_pu * size
        )

    def relax(self) -> None:
        """Start from a DC power flow, with magnitudes spread smoothly between the held ones.

        From a flat start, large grids do not converge, and a breaker beside a generator begins
        with a current that leads to a false solution.
        """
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

    def _on_units(self, values: Array) -> Array:
        return summed(values, self.unit_nodes, self.count)

    def _on_consumers(self, values: Array) -> Array:
        return summed(values, self.consumer_nodes, self.count)

    def linearise(self, is_far: Array) -> None:
        """Lanes that are near their solution keep their Jacobian, as they would alone."""
        net, v = self.net, self.v[..., 0]
        mutual = v[:, net.rows] * np.conj(net.entries(self.y[0], net.ratio) * v[:, net.columns])
        own = self.outflow if self.is_polar else self.outflow - self.surplus
        leak = self.leak[..., 0] * np.abs(v) ** 2
        by_angle = 1j * np.concatenate([-mutual, own - leak], axis=1) * self.has_angle
        by_speed = self.p_per_speed * self.is_floating[self.unit_nodes]
        values = np.concatenate([by_angle, mutual, own + leak + self.slope, by_speed], axis=1)
        if len(self.may_yield):
            is_held, last = self._still_held(), values.shape[1] - len(self.unit_nodes)
            values.imag *= ~is_held[:, self.term_nodes]
            values.imag[:, last - self.count : last] += is_held * np.abs(self.v[..., 0]) ** 2
        self.slopes = np.where(is_far[:, None], values, self.slopes)
        self.jacobian.factorise(np.ascontiguousarray(self.slopes).view(float))

    def improve(self, is_active: Array) -> Array:
        """Take one Newton step in the active lanes, and return its length in each."""
        surplus = np.ascontiguousarray(self.surplus)
        if len(self.may_yield):
            surplus = np.where(self._still_held(), surplus.real, surplus)
        step = -self.jacobian.solve(surplus.view(float))
        length = np.abs(step).max(axis=1)
        step *= (is_active * _LONGEST_STEP_PU / np.maximum(length, _LONGEST_STEP_PU))[:, None]
        angle, growth = step[:, ::2], step[:, 1::2]
        if self.islands.floating:
            self.speed += angle[:, self.leader] * self.is_floating
            angle = angle * ~self.is_speed
            stretch = stretch_at(self.speed[:, self.net.start], self.step_angle)
            self.y = [detuned(y, stretch, self.net.is_inductive) for y in self.y_nominal]
        change = growth + 1j * angle
        self.v[..., 0] *= np.exp(change) if self.is_polar else 1 + change
        if self.unbalance:
            consumed = [self._on_consumers(self.consumed[..., k]) for k in range(3)]
            change = self.unbalance.correction(self.y, self.v, consumed)
            self.v += change * is_active[:, None, None]
            length = np.maximum(length, (np.abs(change).max(axis=2) / self.nominal_v).max(axis=1))
        return np.asarray(length)

    def _still_held(self) -> Array:
        """Return where a magnitude that may yield has not, over (lane, node)."""
        is_held = np.zeros_like(self.holds.is_released)
        is_held[:, self.may_yield] = ~self.holds.is_released[:, self.may_yield]
        return is_held

    def converge(self, is_active: Array) -> bool:
        length = np.where(is_active, np.inf, 0)
        for _ in range(_MOST_ITERATIONS):
            self.evaluate()
            if (length < _SETTLED_PU).all():
                return True
            if not np.isfinite(self.surplus).all():
                break
            try:
                if (is_far := length > _REUSE_JACOBIAN_BELOW_PU).any():
                    self.linearise(is_far)
                is_active = length >= _SETTLED_PU
                length = self.improve(is_active) * is_active
            except RuntimeError:  # a singular matrix
                break
        return False

    def result(self) -> Flow:
        held = self.holds.power(self.surplus)
        return Flow(self.v, self.speed, self.is_floating, held, self.injected)


def solve_flow(circuit: Circuit, terms: Array, step_angle: float) -> Flow:
    problem = _Problem(circuit, terms, step_angle)
    is_active = np.ones(circuit.lanes, bool)
    with np.errstate(all="ignore"):
        if problem.is_polar:
            problem.evaluate()
            problem.relax()
        for _ in range(_MOST_ITERATIONS):
            if not problem.converge(is_active):
                break
            is_active = problem.holds.adjust(problem.surplus, problem.nominal_v)
            if not is_active.any():
                return problem.result()
    cause = "the power flow does not converge; the network may be overloaded"
    if not circuit.is_balanced:
        cause += ", or an unbalanced load may lack an earthed source"
    raise ScenarioError(("network",), cause)
