"""The automatic voltage regulator (AVR), and the exciter that it drives."""

from typing import Any

import numpy as np

from ...core.arrays import Array
from ...simd.values import Real, clip, kernel, larger, parts, where
from .settings import Datasheet
from .state import GeneratorState

_SUSTAINED_FAULT_PU = 3.0  # the current that the default ceiling drives into a terminal fault
_LEAST_FORCING = 2.0  # the default ceiling, over the field voltage at the start
_RESET_SHARE = 0.5  # of the field's time constant
# The under-excitation limiter keeps a high bus voltage from taking the whole field away.
_LIMITER_SHARE = 0.8  # of 1 / xd
_LIMITER_GAIN = 0.25
_LIMITER_MARGIN_PU = 0.1


@kernel
def excite(own: GeneratorState, v_pu: Real) -> None:
    """Advance the regulator and the field voltage. The integral waits while it is at a limit."""
    q = parts(own.power)[1] * own.per_va
    error = own.v_set - v_pu - own.q_droop * q + _LIMITER_GAIN * larger(own.q_lowest - q, 0.0)
    wanted = own.field_set + own.avr_gain * error
    given = clip(wanted, own.field_lowest, own.field_highest)
    excess = wanted - given
    own.field_set += where(excess * excess > 0.0, 0.0, own.avr_reset_rate * (given - own.field_set))
    own.field_v += own.exciter_rate * (given - own.field_v)


def start_exciter(
    sheet: Datasheet,
    field_v: Array,
    v_pu: Array,
    q: Array,
    xd: Array,
    field_s: Array,
    step_s: float,
) -> dict[Any, Any]:
    own, q_droop = GeneratorState, sheet.get("q_droop_pu")
    typical = np.maximum(_SUSTAINED_FAULT_PU * xd, _LEAST_FORCING * field_v)
    ceiling = sheet.get("ceiling_pu", typical)
    sheet.require(ceiling >= field_v, ["ceiling_pu"], "starts with a field voltage of {}", field_v)
    return {
        own.field_set: field_v,
        own.field_lowest: np.minimum(_LEAST_FORCING * field_v, 0),
        own.field_highest: ceiling,
        own.exciter_rate: -np.expm1(-step_s / sheet.get("exciter_s")),
        own.avr_gain: sheet.get("avr_gain"),
        own.avr_reset_rate: -np.expm1(-step_s / sheet.get("avr_reset_s", _RESET_SHARE * field_s)),
        own.v_set: v_pu + q_droop * q,
        own.q_droop: q_droop,
        own.q_lowest: np.minimum(-_LIMITER_SHARE / xd, q - _LIMITER_MARGIN_PU),
    }
