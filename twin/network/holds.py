"""What grids and generators deliver in the power flow: their shares, and their reactive limits."""

import numpy as np

from ..core.arrays import Array
from .circuit import Circuit, summed
from .islands import Islands

_SETTLED_PU = 1e-10  # of a source's short-circuit power
_UNLIMITED_VAR = 1e18
_LEAST_SLACK_WEIGHT = 1e-12  # an island in which nobody has a weight is left to its reference


class Holds:
    """Holds on one node, or joined by closed breakers, keep their voltage together at an anchor.

    Newton's method leaves the balance at each anchor open. `adjust` hands it to the holds.
    """

    def __init__(self, circuit: Circuit, islands: Islands, count: int) -> None:
        holds, self._count = circuit.holds, count
        self._circuit, self._nodes = circuit, np.array([hold.node for hold in holds], int)
        self.anchors = np.array(islands.anchors, int)
        self.is_fixed = np.array([k in islands.fixed for k in range(len(holds))], bool)
        self._weight = circuit.stacked([hold.weight for hold in holds], float)
        self._planned_w = np.array([hold.p_w or 0.0 for hold in holds]) * ~self.is_fixed
        # Active power is shared within a pool: an anchor, or with distributed slack an island.
        self._pools, self._p_weight = self.anchors.copy(), self._weight * self.is_fixed
        for k, hold in enumerate(holds):
            if hold.slack:
                self._pools[k], self._planned_w[k] = islands.leader[hold.node], hold.slack.p_w
                self._p_weight[:, k] = hold.slack.weight + _LEAST_SLACK_WEIGHT * self.is_fixed[k]
        self._limits: Array | None = None
        self.may_yield = self.anchors[:0]  # the anchors that a reactive limit can release
        if any(hold.q_limits_var for hold in holds):
            self._read_limits()
        self.is_released = np.zeros((circuit.lanes, count), bool)
        self._is_direct = self._limits is None and (self._pools == self._nodes).all()
        self._deliver(np.zeros(self._weight.shape, complex) + self._planned_w)

    def _read_limits(self) -> None:
        unlimited = -_UNLIMITED_VAR, _UNLIMITED_VAR
        limits = np.array([hold.q_limits_var or unlimited for hold in self._circuit.holds])
        limits[self.is_fixed] = unlimited
        self._limits = limits.clip(*unlimited).T
        self.may_yield = np.setdiff1d(self.anchors, self.anchors[self.is_fixed])

    def _deliver(self, power: Array) -> None:
        self._power, self.generated = power, summed(power, self._nodes, self._count)

    def _total(self, values: Array, groups: Array) -> Array:
        return summed(values, groups, self._count)[:, groups]

    def _share(self, weights: Array, groups: Array) -> Array:
        return np.asarray(weights / np.maximum(self._total(weights, groups), 1e-300))

    def power(self, surplus: Array) -> Array:
        """Return each hold's power, over (lane, hold), once it has its share of the surplus."""
        pools, anchors = self._pools, self.anchors
        p = surplus.real[:, pools] + self._total(self._power.real - self._planned_w, pools)
        total_q = surplus.imag[:, anchors] + self._total(self._power.imag, anchors)
        q = total_q * self._share(self._weight, anchors)
        if self._limits is not None:  # what one cannot give goes to those with room
            q = q.clip(*self._limits)
            rest = total_q - self._total(q, anchors)
            room = np.where(rest > 0, self._limits[1] - q, q - self._limits[0])
            q += rest * self._share(room + 1e-9, anchors)
        return np.asarray(self._planned_w + p * self._share(self._p_weight, pools) + 1j * q)

    def adjust(self, surplus: Array, nominal_v: Array) -> Array:
        """Share out a solved flow's balance, and return the lanes that must be solved again."""
        if self._is_direct:
            return np.zeros(len(surplus), bool)
        power = self.power(surplus)
        change = power - self._power
        moved = np.abs(change.real) * (self._nodes != self._pools)
        moved += np.abs(change.imag) * (self._nodes != self.anchors)
        tolerance = _SETTLED_PU * self._weight * nominal_v[:, self._nodes] ** 2
        is_moved: Array = (moved > tolerance).any(axis=1)
        if self._limits is not None:
            # As in `runpp`, a generator that reached a limit stays there.
            q = power.imag.clip(*self._limits)
            is_beyond = (np.abs(power.imag - q) > tolerance) & ~self.is_released[:, self.anchors]
            lanes, holds = np.nonzero(is_beyond & ~is_moved[:, None])
            self.is_released[lanes, self.anchors[holds]] = is_moved[lanes] = True
            power = np.where(self.is_released[:, self.anchors], power.real + 1j * q, power)
        self._deliver(np.where(is_moved[:, None], power, self._power))
        return is_moved
