"""The speed governor and the prime mover."""

from typing import Any

import numpy as np

from ...core.arrays import Array
from ...simd.values import Real, clip, kernel, where
from .settings import Datasheet
from .state import GeneratorState

_MARGIN_PU = 0.1
_RESET_RATIO = 4.0  # the default integral time, over the slowest time of the droop's loop
_NO_DELAY_S = 1e-9


@kernel
def _delayed_speed(own: GeneratorState) -> Real:
    """Pass the speed through the dead time's second-order Padé form, by backward Euler."""
    pull = 12.0 * own.delay_rate * (own.speed - own.slow_speed)
    own.speed_lead = (own.speed_lead + pull) * own.delay_decay
    own.slow_speed += own.delay_rate * own.speed_lead
    return own.speed - own.speed_lead


@kernel
def govern(own: GeneratorState) -> None:
    """Advance the mechanical power. An isochronous set-point waits while that is at a limit."""
    wanted = own.p_set - own.per_droop * _delayed_speed(own)
    given = clip(wanted, own.p_lowest, own.p_highest)
    excess = wanted - given
    own.p_set += where(excess * excess > 0.0, 0.0, own.reset_rate * (given - own.p_set))
    own.p_mechanical += own.governor_rate * (given - own.p_mechanical)


def start_governor(sheet: Datasheet, p: Array, step_s: float) -> dict[Any, Any]:
    own = GeneratorState
    droop, lag_s, delay_s = map(sheet.get, ("droop_pu", "governor_s", "delay_s"))
    slowest_s = np.maximum(lag_s + delay_s, 2 * sheet.get("inertia_s") * droop)
    reset_s = sheet.get("reset_s", _RESET_RATIO * slowest_s)
    delay_rate = step_s / np.maximum(delay_s, _NO_DELAY_S)
    return {
        own.p_mechanical: p,
        own.p_set: p,
        own.p_lowest: np.minimum(p, 0) - _MARGIN_PU,
        own.p_highest: np.maximum(p, 1) + _MARGIN_PU,
        own.governor_rate: -np.expm1(-step_s / lag_s),
        own.per_droop: 1 / droop,
        own.reset_rate: sheet.get("isochronous") * step_s / reset_s,
        own.delay_rate: delay_rate,
        own.delay_decay: 1 / (1 + 6 * delay_rate + 12 * delay_rate**2),
    }
