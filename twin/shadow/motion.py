"""What each inverter's laws gain while it moves, as the implicit step from one look to the next.

A grid-forming unit is an EMF behind its virtual impedance: in pu, the EMF leads its bus by
x p - r q, and its size is v + r p + x q. The Q law integrates into that size, and the P law into
the rotor's speed. A grid-following unit integrates into its powers. Each law so gains the rate of
change of a store. A unit's memory holds the stores of its P law and its Q law, and its EMF's lead.
"""

import math

import numpy as np

from ..components.inverter.controls.law import VOLTAGE_FILTER_S
from ..components.inverter.controls.virtual_machine import VOLTAGE_RATE
from ..core.arrays import Array
from ..simd.jit import compiled
from .equations import Equations
from .known import Plans


class Motion:
    """The inverters' dynamics over one interval, as a linear step."""

    def __init__(self, plans: Plans, equations: Equations, seconds: float) -> None:
        """With infinite `seconds`, the units have settled."""
        self.equations, self.seconds = equations, seconds
        p, q, f, v, *stores, last_lead = np.eye(7)  # a unit's own states, and then its memory
        by_f, by_v = np.split(equations.stiffness[:, None], 2)
        forms, f_hz = by_f > 0, plans.network.f_hz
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
        p_store = 2 * inertia_s * (f + slip * (lead - last_lead)) + lag_s * p
        q_store = by_v * (size / VOLTAGE_RATE - VOLTAGE_FILTER_S * v) + lag_s * q
        lead = (1 - kept) * lead + kept * last_lead
        self._next = np.array([p_store, q_store, lead])
        p_gain = p_store - stores[0] + by_f / (math.tau * f_hz) * (lead - last_lead)
        gains = np.array([p_gain, q_store - stores[1]]) / seconds
        self._from_memory = gains[..., 4:].copy()
        self.linear = equations.with_law_slopes(gains[..., :4])  # as `Rows.predict` takes them

    def recalled(self, memory: Array) -> Array:
        """Return what each law gains from the memory. What it gains from x is in `linear`."""
        return _by_unit(self._from_memory, memory).ravel()

    def remembered(self, own: Array, memory: Array) -> Array:
        return _by_unit(self._next, np.concatenate((own, memory)))


@compiled
def _by_unit(matrices: Array, states: Array) -> Array:
    """Multiply each unit's matrix, over (output, unit, state), by its column of `states`."""
    outputs = np.zeros(matrices.shape[:2])
    for output, unit, state in np.ndindex(matrices.shape):
        outputs[output, unit] += matrices[output, unit, state] * states[state, unit]
    return outputs
