"""The circuit's steady state: Newton's method on the positive sequence, in all lanes at once.

Unbalanced loads add negative and zero sequence by substitution. In an island that inverters
form, the frequency takes the place of the reference node's angle among the unknowns.
"""

from typing import NamedTuple

import numpy as np

from ..errors import ScenarioError
from ..solver.modes import SEQUENCES
from .circuit import Array, Circuit, summed
from .consumers import DELTA, WYE
from .islands import DEAD, find_islands
from .phasors import BranchArrays, LaneSystems, detuned, stretch_at

_MOST_ITERATIONS = 100
_SETTLED_PU = 1e-11
_REUSE_JACOBIAN_BELOW_PU = 1e-3
_LONGEST_STEP_PU = 0.7
_TO_SEQUENCES = np.linalg.inv(SEQUENCES)


class Flow(NamedTuple):
    """Arrays over lanes first. Nodes include earth, last."""

    v: Array  # (node, sequence: positive, negative, zero)
    speed: Array  # (node), pu above nominal
    is_floating: Array  # by node alone: whether inverters set its frequency
    held_power: Array  # (hold)
    injected_power: Array  # (injection)


def limb_matrices(circuit: Circuit) -> Array:
    return np.array([DELTA if c.is_delta else WYE for c in circuit.consumers]).reshape(-1, 3, 3)


def limb_power(circuit: Circuit, terms: Array, v_pu: Array) -> tuple[Array, Array, Array]:
    """Return each consumer's limb voltages in pu of the line voltage, powers, and dS/dln(v)."""
    if circuit.is_balanced:
        u = v_pu[..., :1]
        size = np.abs(u)
    else:
        limbs = limb_matrices(circuit)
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


class _Problem:
    def __init__(self, circuit: Circuit, terms: Array, step_angle: float) -> None:
        self.circuit, self.step_angle = circuit, step_angle
        self.islands = islands = find_islands(circuit)
        branches = circuit.branches + circuit.breakers
        self.net = BranchArrays(circuit, branches)
        self.count = count = self.net.count
        self.leader = np.append(islands.leader, DEAD)
        self.is_floating = np.isin(self.leader, islands.floating)
        self.nominal_v = np.pad(circuit.nominal_v(), ((0, 0), (0, 1)), constant_values=1)
        self.leak = np.pad(circuit.leaks(), ((0, 0), (0, 1), (0, 0)))
        self.y_nominal = [
            circuit.stacked([(b.y if b.y_flow is None else b.y_flow) * b.in_flow for b in branches])
        ]
        if not circuit.is_balanced:
            negative = [b.y if b.y_negative is None else b.y_negative for b in branches]
            self.y_nominal += [circuit.stacked(y) for y in (negative, [b.y_zero for b in branches])]
        self.y = self.y_nominal
        self.terms = terms * np.array([c.is_on for c in circuit.consumers])[:, None, None]
        self.consumer_nodes = np.array([c.node for c in circuit.consumers], int)
        self._read_injections()

        self.v = np.zeros((circuit.lanes, count, 3), complex)
        self.v[:, :-1, 0] = islands.start_v
        self.speed = np.zeros((circuit.lanes, count))
        holds = circuit.holds
        self.hold_nodes = np.array([hold.node for hold in holds], int)
        self.is_fixed = np.isin(np.arange(len(holds)), islands.fixed)
        self.held_p = np.array([hold.p_w or 0.0 for hold in holds]) * ~self.is_fixed
        self.generated = np.bincount(self.hold_nodes, self.held_p, count)
        self.is_known = np.repeat((self.leader == DEAD)[:, None], 2, axis=1)  # angle and magnitude
        self.is_known[self.hold_nodes, 1] = True
        self.is_known[self.hold_nodes[self.is_fixed], 0] = True
        # Without voltage-controlled nodes, current balance in rectangular form converges best.
        self.is_polar = not self.is_fixed.all()
        self.jacobian = self._jacobian_pattern()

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
        rows = np.concatenate([rows, rows, self.unit_nodes])
        columns = np.concatenate([2 * columns, 2 * columns + 1, 2 * self.leader[self.unit_nodes]])
        rows, columns = (2 * rows[:, None] + [0, 1]).ravel(), np.repeat(columns, 2)
        return LaneSystems(rows, columns, self.is_known.ravel(), self.circuit.lanes)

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
        self.surplus = self.outflow - self._on_units(self.injected) - self.generated
        self.surplus += v * self._on_consumers(self.consumed[..., 0]).conj()
        self.slope = self._on_consumers(slope.sum(axis=2)) + self._on_units(
            1j * self.q_per_pu * size
        )

    def _on_units(self, values: Array) -> Array:
        return summed(values, self.unit_nodes, self.count)

    def _on_consumers(self, values: Array) -> Array:
        return summed(values, self.consumer_nodes, self.count)

    def linearise(self) -> None:
        net, v = self.net, self.v[..., 0]
        mutual = v[:, net.rows] * np.conj(net.entries(self.y[0], net.ratio) * v[:, net.columns])
        own = self.outflow if self.is_polar else self.outflow - self.surplus
        leak = self.leak[..., 0] * np.abs(v) ** 2
        by_angle = 1j * np.concatenate([-mutual, own - leak], axis=1) * self.has_angle
        by_speed = self.p_per_speed * self.is_floating[self.unit_nodes]
        values = np.concatenate([by_angle, mutual, own + leak + self.slope, by_speed], axis=1)
        self.jacobian.factorise(np.ascontiguousarray(values).view(float))

    def improve(self, is_active: Array) -> Array:
        """Take one Newton step in the active lanes, and return its length in each."""
        step = -self.jacobian.solve(np.ascontiguousarray(self.surplus).view(float))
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
        if not self.circuit.is_balanced:
            length = np.maximum(length, self._unbalance(is_active))
        return np.asarray(length)

    def _unbalance(self, is_active: Array) -> Array:
        net, before, nodes = self.net, self.v.copy(), np.arange(self.count)
        if not hasattr(self, "sequence_systems"):
            is_known = np.array([node.is_driven for node in self.circuit.nodes] + [True])
            self.sequence_systems = {}
            for k, ratio in ((1, net.ratio.conj()), (2, net.zero_ratio)):
                rows, columns = np.append(net.rows, nodes), np.append(net.columns, nodes)
                system = LaneSystems(rows, columns, is_known, self.circuit.lanes)
                system.factorise(
                    np.concatenate([net.entries(self.y[k], ratio), self.leak[..., k]], axis=1)
                )
                self.sequence_systems[k] = system, ratio
        for k, (system, ratio) in self.sequence_systems.items():
            v = self.v[..., k]
            drawn = net.drawn(self.y[k], ratio, v) + self.leak[..., k] * v
            v -= (
                system.solve(drawn + self._on_consumers(self.consumed[..., k])) * is_active[:, None]
            )
        return np.asarray((np.abs(self.v - before).max(axis=2) / self.nominal_v).max(axis=1))

    def result(self) -> Flow:
        nodes = self.hold_nodes
        weight = self.circuit.stacked([hold.weight for hold in self.circuit.holds], float)

        def share(weights: Array) -> Array:
            return np.asarray(
                weights / np.maximum(summed(weights, nodes, self.count)[:, nodes], 1e-300)
            )

        surplus = self.surplus[:, nodes]
        held = (
            self.held_p
            + surplus.real * share(weight * self.is_fixed)
            + 1j * surplus.imag * share(weight)
        )
        return Flow(self.v, self.speed, self.is_floating, held, self.injected)


def solve_flow(circuit: Circuit, terms: Array, step_angle: float) -> Flow:
    problem = _Problem(circuit, terms, step_angle)
    length = np.full(circuit.lanes, np.inf)
    with np.errstate(all="ignore"):
        for _ in range(_MOST_ITERATIONS):
            problem.evaluate()
            if (length < _SETTLED_PU).all():
                return problem.result()
            if not np.isfinite(problem.surplus).all():
                break
            try:
                if length.max() > _REUSE_JACOBIAN_BELOW_PU:
                    problem.linearise()
                is_active = length >= _SETTLED_PU
                length = problem.improve(is_active) * is_active
            except RuntimeError:  # a singular matrix
                break
    cause = (
        "the power flow does not converge; loads or generation may exceed what the network carries"
    )
    raise ScenarioError(("network",), cause)
