"""What a scenario says about a sensor's errors, and the numbers that the kernel needs for them."""

import math
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field

from ...core.arrays import Array
from ...scenario.fields import Number, Positive, Section, described
from .sampling import LEAST_FOR_PRODUCTS

_MOST_DEG = 30


def _for_each_phase(value: Any) -> Any:
    if isinstance(value, list | tuple) and len(value) != 3:
        raise ValueError(f"needs one number, or three for the phases, not {len(value)}")
    return value if isinstance(value, list | tuple) else (value,) * 3


_ByPhase = BeforeValidator(_for_each_phase, json_schema_input_type=float | list[float])
_Share = Annotated[Number, Field(ge=-2, le=2)]
_Angle = Annotated[Number, Field(ge=-_MOST_DEG, le=_MOST_DEG)]


class Transducers(Section):
    """Errors of a sensor's voltages or currents. Each is one number, or three for the phases."""

    gain_error_pu: Annotated[tuple[_Share, ...], _ByPhase] = described(
        "How much too high it reads, as a share of the value.", (0.0,) * 3
    )
    phase_error_deg: Annotated[tuple[_Angle, ...], _ByPhase] = described(
        "How far the reading leads at the nominal frequency.", (0.0,) * 3
    )
    offset_pu: Annotated[tuple[_Share, ...], _ByPhase] = described(
        "What it reads at zero, as a share of full scale.", (0.0,) * 3
    )
    saturation_pu: Annotated[tuple[Positive, ...], _ByPhase] | None = described(
        "The most that it reads in either direction, as a share of full scale.", None
    )

    @property
    def numbers(self) -> tuple[tuple[float, ...], ...]:
        limits = self.saturation_pu or (math.inf,) * 3
        return self.gain_error_pu, self.phase_error_deg, self.offset_pu, limits


def longest_lag(samples_per_cycle: Array) -> Array:
    """Return how many samples back a phase error can reach."""
    return np.asarray(np.ceil(samples_per_cycle * _MOST_DEG / 360), int)


def coefficients(
    lanes: Sequence[Sequence[Transducers]], samples_per_cycle: Array, full_scale: Array
) -> list[Array]:
    """Return each wave's lag, gains on now and on then, offset and limit, over (lane, wave).

    Two samples, weighted, turn the fundamental by just the wanted angle. They lie no nearer than
    that angle, or a lead would amplify harmonics.
    """
    table = np.array([[own.numbers for own in lane] for lane in lanes])
    gain, degrees, offset, limit = table.transpose(2, 0, 1, 3).reshape(4, len(lanes), -1)
    lead, is_fast = np.radians(degrees), samples_per_cycle >= LEAST_FOR_PRODUCTS
    lag = np.maximum(np.ceil(np.abs(degrees) * samples_per_cycle / 360), 1) * is_fast
    span = np.where(is_fast, math.tau * lag / samples_per_cycle, math.pi / 2)
    now, before = (1 + gain) * np.sin([span + lead, -lead]) / np.sin(span)
    return [lag, now, before, offset * full_scale, limit * full_scale]
