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
def of_laws(
    now: Array, rates: Array, units: Array, holds: Array, tolerance_pu: float, sigma: Array
) -> Array:
    """Fill in each law's `sigma`, and return its unrest: how far it is from having settled.

    A law is the less sure, the faster its unit moves and the further it is along its droop.
    `now` holds the laws' powers, aims, voltages (twice) and voltage drops (twice), and `rates` the
    rates of change of the first two. `units` holds the laws' lags, stiffnesses and current limits.
    """
    power, aim, voltage, drop = now[0], now[1], now[2], now[3]
    lag_s, stiffness, limit_pu = units[0], units[1], units[2]
    unrest, count = np.empty(len(sigma)), len(sigma) // 2
    for k in range(len(sigma)):
        p, q = k % count, k % count + count
        unrest[k] = 0.5 * lag_s[k] * math.hypot(rates[0, p], rates[0, q])
        variance = _LAW_PU**2 + (_UNMODELLED * unrest[k]) ** 2 + (_ORDER_LAG_S * rates[1, k]) ** 2
        variance += (tolerance_pu * (aim[k] - power[k])) ** 2
        variance += (k == q) * (tolerance_pu * stiffness[k] * drop[k]) ** 2
        is_free = math.hypot(power[p], power[q]) < _NEAR_THE_LIMIT * limit_pu[k] * voltage[k]
        sigma[k] = math.sqrt(variance) if holds[k] and is_free else math.inf
    return unrest
