"""How far each signal and each law may be off while nobody lies."""

import math

import numpy as np

from ..core.arrays import Array
from ..simd.jit import compiled

_LAW_PU = 3e-3
_UNMODELLED = 0.2  # of a unit's unrest, which `Motion` does not explain
_NEAR_THE_LIMIT = 0.9
_ORDER_LAG_S = 0.02


@compiled
def of_drops(voltages: Array, islands: Array, tolerance_pu: float) -> Array:
    """Return how wrong each node's voltage may be: a share of its way from its island's mean."""
    means = np.bincount(islands, voltages) / np.bincount(islands)
    return tolerance_pu * (voltages - means[islands])


@compiled
def of_signals(variances: Array, nodes: Array, drops: Array, sigma: Array) -> None:
    """Fill in each signal's `sigma`. `nodes` holds a voltage's node, and -1 for other signals."""
    for k, node in enumerate(nodes):
        sigma[k] = math.sqrt(variances[k] + (drops[node] ** 2 if node >= 0 else 0.0))


@compiled
def of_laws(
    own: Array,
    aims: Array,
    rates: Array,
    drops: Array,
    units: Array,
    holds: Array,
    tolerance_pu: float,
    sigma: Array,
) -> Array:
    """Fill in each law's `sigma`, and return its unrest: how far it is from having settled.

    A law is the less sure, the faster its unit moves and the further it is along its droop.
    `own` holds the units' P, Q, frequency and voltage, and `rates` the rates of change of the laws'
    powers and aims. `units` holds the laws' lags, stiffnesses and current limits.
    """
    lag_s, stiffness, limit_pu = units[0], units[1], units[2]
    unrest, count = np.empty(len(sigma)), len(drops)
    for k in range(len(sigma)):
        is_q, unit = divmod(k, count)
        unrest[k] = 0.5 * lag_s[k] * math.hypot(rates[0, unit], rates[0, count + unit])
        variance = _LAW_PU**2 + (_UNMODELLED * unrest[k]) ** 2 + (_ORDER_LAG_S * rates[1, k]) ** 2
        variance += (tolerance_pu * (aims[k] - own[is_q, unit])) ** 2
        variance += is_q * (stiffness[k] * drops[unit]) ** 2
        most_pu = _NEAR_THE_LIMIT * limit_pu[k] * own[3, unit]
        is_free = math.hypot(own[0, unit], own[1, unit]) < most_pu
        sigma[k] = math.sqrt(variance) if holds[k] and is_free else math.inf
    return unrest
