"""What each inverter's laws gain while it moves, as the implicit step from one look to the next.

A grid-forming unit is an EMF behind its virtual impedance: in pu, the EMF leads its bus by
x p - r q, and its size is v + r p + x q. The Q law integrates into that size, and the P law into
the rotor's speed. A grid-following unit integrates into its powers. Each law so gains the rate of
change of a store. The memory holds the P laws' stores, the Q laws', and each EMF's lead.
"""

import math

import numpy as np

from ..components.inverter.controls.law import VOLTAGE_FILTER_S
from ..components.inverter.controls.virtual_machine import VOLTAGE_RATE
from ..core.arrays import Array
from .equations import Equations
from .known import Plans


class Motion:
    """The inverters' dynamics over one interval, as a linear step."""

    def __init__(self, plans: Plans, equations: Equations, seconds: float) -> None:
        """With infinite `seconds`, the units have settled."""
        self.equations, self.seconds = equations, seconds
        p, q = np.split(equations.own_power, 2)
        f, v = np.split(equations.own_levels, 2)
        by_f, by_v = np.split(equations.stiffness[:, None], 2)
        forms, units, f_hz = by_f > 0, len(p), plans.network.f_hz
        r, x, inertia_s = (
            forms * plans.believed(key)[:, None]
            for key in ("virtual_r_pu", "virtual_x_pu", "inertia_s")
        )
        laws = [unit.law for unit in plans.scenario.inverters]
        for k, law in enumerate(laws):
            inertia_s[k] = law.inertia_s(inertia_s[k, 0], by_f[k, 0])
        bandwidths = np.array([law.power_bandwidth for law in laws])[:, None]
        lead, size, lag_s = x * p - r * q, v + r * p + x * q, ~forms / bandwidths
        # A sensor's frequency is the mean over a cycle, so it shows the lead's change that late.
        late_s = 0.5 / f_hz
        slip, kept = 1 / (math.tau * f_hz * (seconds + late_s)), late_s / (seconds + late_s)
        self._from_state = np.vstack(
            [
                2 * inertia_s * (f + slip * lead) + lag_s * p,
                by_v * (size / VOLTAGE_RATE - VOLTAGE_FILTER_S * v) + lag_s * q,
                (1 - kept) * lead,
            ]
        )
        one, none = np.eye(units), np.zeros((units, units))
        self._from_memory = np.zeros((3 * units, 3 * units))
        self._from_memory[:, 2 * units :] = np.vstack(
            [-2 * inertia_s * slip * one, none, kept * one]
        )
        rates = np.block([[one, none, by_f / (math.tau * f_hz) * one], [none, one, none]]) / seconds
        self.slopes = rates @ self._from_state
        self._recalled = rates @ (self._from_memory - np.eye(3 * units))

    def terms(self, x: Array, memory: Array) -> Array:
        """Return what each law gains on the way to this state. `slopes` is its Jacobian."""
        return np.asarray(self.slopes @ x + self._recalled @ memory)

    def remembered(self, x: Array, memory: Array) -> Array:
        return np.asarray(self._from_state @ x + self._from_memory @ memory)
