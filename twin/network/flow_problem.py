"""What the two power flows share: the sources' and consumers' powers, and Newton's iteration.

In an island that inverters form, the frequency takes the place of the reference node's angle
among the unknowns.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array
from .circuit import Circuit, Value, summed
from .holds import Holds
from .islands import DEAD, find_islands
from .leaks import leaks_of
from .limbs import Limbs
from .phasors import BranchArrays, detuned, stretch_at

MOST_ITERATIONS = 100
_REUSE_JACOBIAN_BELOW_PU = 1e-3
_LONGEST_STEP_PU = 0.7


class Flow(NamedTuple):
    """Arrays over lanes first. Nodes include earth, last."""

    v: Array  # (node, sequence: positive, negative, zero)
    speed: Array  # (node), pu above nominal
    is_floating: Array  # by node alone: whether inverters set its frequency
    held_power: Array  # (hold)
    injected_power: Array  # (injection)
    net: BranchArrays  # the branches, and then the breakers
    nominal_v: Array  # (node), without earth, like the next
    leak: Array  # (node, mode)


class FlowProblem(ABC):
    """A power flow on its way to the solution, in all lanes at once."""

    settled_pu = 1e-11
    surplus: Array  # each node's drawn less its supplied power, in positive sequence

    def __init__(self, circuit: Circuit, terms: Array, step_angle: float) -> None:
        self.circuit, self.step_angle = circuit, step_angle
        branches, nominal_v = circuit.branches + circuit.breakers, circuit.nominal_v()
        self.net = net = BranchArrays(circuit, branches)
        self.islands = islands = find_islands(circuit, net, nominal_v)
        self.count = count = net.count
        self.leader = np.concatenate([islands.leader, [DEAD]])
        self.is_speed = np.zeros(count, bool)
        self.is_speed[islands.floating] = True
        self.is_floating = self.is_speed[self.leader]
        self.nominal_v = np.ones((circuit.lanes, count))
        self.leak = np.zeros((circuit.lanes, count, 3))
        self.nominal_v[:, :-1] = nominal_v
        self.leak[:, :-1] = leaks_of(circuit, net.first(len(circuit.branches)), nominal_v)
        positive = _replaced(net.y, [b.y_flow for b in branches]) * net.in_flow
        self.y = self.y_nominal = [positive]
        if not circuit.is_balanced:
            self.y += [_replaced(net.y_second, [b.y_negative for b in branches]), net.y_zero]
        self.limbs = Limbs(circuit)
        self.terms = terms * np.array([c.is_on for c in circuit.consumers])[:, None, None]
        self.consumer_nodes = np.array([c.node for c in circuit.consumers], int)
        self.consumer_v = self.nominal_v[:, self.consumer_nodes, None]
        self._read_injections()
        self._read_holds()
        self.v = np.zeros((circuit.lanes, count, 3), complex)
        self.v[:, :-1, 0] = islands.start_v
        self.speed = np.zeros((circuit.lanes, count))

    @abstractmethod
    def start(self) -> None:
        """Move the voltages to where Newton's method can take over."""

    @abstractmethod
    def evaluate(self) -> None:
        """Find each node's `surplus` at the present voltages."""

    @abstractmethod
    def linearise(self, is_far: Array) -> None:
        """Lanes that are near their solution keep their Jacobian, as they would alone."""

    @abstractmethod
    def improve(self, is_active: Array) -> Array:
        """Take one Newton step in the active lanes, and return its length in each."""

    def _read_holds(self) -> None:
        self.holds = holds = Holds(self.circuit, self.islands, self.count)
        self.is_known = np.repeat((self.leader == DEAD)[:, None], 2, axis=1)  # angle and magnitude
        self.is_known[holds.anchors, 1] = True
        self.is_known[holds.anchors[holds.is_fixed], 0] = True
        # Lanes reach reactive limits apart, so these magnitudes are held by values, not by pattern.
        self.may_yield = holds.may_yield[self.leader[holds.may_yield] != DEAD]

    def _read_injections(self) -> None:
        circuit, units = self.circuit, self.circuit.injections
        self.unit_nodes = np.array([unit.node for unit in units], int)
        self.unit_power = circuit.stacked([unit.power for unit in units])
        self.p_per_speed = circuit.stacked([unit.p_per_speed for unit in units], float)
        if not circuit.is_balanced:
            self._negative_s = circuit.stacked([unit.negative_s for unit in units])
        v_pu = circuit.stacked([unit.v_pu for unit in units], float)
        has_droop = ~np.isnan(v_pu) | self.is_floating[self.unit_nodes]
        self.q_per_pu = circuit.stacked([unit.q_per_pu for unit in units], float) * has_droop
        self.unit_v_pu = np.where(np.isnan(v_pu), 1.0, v_pu)
        self._follows_voltage = has_droop.any() or not circuit.is_balanced
        self.injected = self.unit_power
        self.unit_slope = np.zeros((circuit.lanes, self.count), complex)

    def find_powers(self) -> None:
        """Find what consumers and inverters exchange at the present voltages, and its slope."""
        self.u = self.limbs.voltages(self.v.take(self.consumer_nodes, axis=1))
        self.limb_power, self.limb_slope = self.limbs.power(self.terms, self.u / self.consumer_v)
        self.consumed = self.limbs.currents(self.limb_power, self.u)
        if not self._follows_voltage:
            return
        size = np.abs(self.v[:, self.unit_nodes, 0]) / self.nominal_v[:, self.unit_nodes]
        self.injected = self.unit_power - self.p_per_speed * self.speed[:, self.unit_nodes]
        self.injected += 1j * self.q_per_pu * (self.unit_v_pu - size)
        if not self.circuit.is_balanced:
            self.injected += self._negative_s * np.abs(self.v[:, self.unit_nodes, 1]) ** 2
        self.unit_slope = self.on_units(1j * self.q_per_pu * size)

    def on_units(self, values: Array) -> Array:
        return summed(values, self.unit_nodes, self.count)

    def on_consumers(self, values: Array) -> Array:
        return summed(values, self.consumer_nodes, self.count)

    def shortened(self, step: Array, is_active: Array) -> Array:
        """Cut each lane's step to a safe length, or to none, and return the length that it had."""
        length: Array = np.abs(step).max(axis=1)
        step *= (is_active * _LONGEST_STEP_PU / np.maximum(length, _LONGEST_STEP_PU))[:, None]
        return length

    def take_speeds(self, angle: Array) -> Array:
        """Take the islands' changes of speed out of a step in the angles."""
        if not self.islands.floating:
            return angle
        self.speed += angle[:, self.leader] * self.is_floating
        stretch = stretch_at(self.speed[:, self.net.start], self.step_angle)
        self.y = [detuned(y, stretch, self.net.is_inductive) for y in self.y_nominal]
        return np.asarray(angle * ~self.is_speed)

    def still_held(self) -> Array:
        """Return where a magnitude that may yield has not, over (lane, node)."""
        is_held = np.zeros_like(self.holds.is_released)
        is_held[:, self.may_yield] = ~self.holds.is_released[:, self.may_yield]
        return is_held

    def converge(self, is_active: Array) -> bool:
        length = np.where(is_active, np.inf, 0)
        for _ in range(MOST_ITERATIONS):
            self.evaluate()
            if (length < self.settled_pu).all():
                return True
            if not np.isfinite(self.surplus).all():
                break
            try:
                if (is_far := length > _REUSE_JACOBIAN_BELOW_PU).any():
                    self.linearise(is_far)
                is_active = length >= self.settled_pu
                length = self.improve(is_active) * is_active
            except RuntimeError:  # a singular matrix
                break
        return False

    def result(self) -> Flow:
        held = self.holds.power(self.surplus)
        given = self.net, self.nominal_v[:, :-1], self.leak[:, :-1]
        return Flow(self.v, self.speed, self.is_floating, held, self.injected, *given)


def _replaced(y: Array, others: list[Value]) -> Array:
    """Return admittances over (lane, branch), with the others that are not None in their place."""
    y = y.copy()
    for k in [k for k, other in enumerate(others) if other is not None]:
        y[:, k] = others[k]
    return y
