"""Sensors on one or two phases, whose samples of one instant show no amplitude or angle.

Each wave is paired with its quadrature, which is found from a sample about a quarter of a cycle
before. That is the single-phase form of the instantaneous power theory.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.arrays import Array
from ...network.modes import PEAK_PER_RMS, to_phases
from ...simd.values import Phasor, Triple, clip, kernel, phasor, rare_kernel, total, triple
from .state import PartialState, SensorState, SensorTables

# The quadrature allows for the frequency, but a phase jump must not pass for a change of it.
_SMOOTHING_CYCLES, _MOST_DEVIATION_PU = 3.0, 0.15


def quarter_cycle(per_cycle: Array) -> Array:
    return np.asarray(np.maximum(np.rint(per_cycle / 4), 1), int)


def pattern_fields(patterns: Sequence[Array]) -> dict[Any, Array]:
    """Return what follows from each sensor's `nominal_phasors`."""
    unit, own = np.array(patterns), PartialState
    has = unit != 0
    count = has.sum(axis=1, keepdims=True)
    weights = unit.conj() / count / PEAK_PER_RMS
    signs = has * (3 - 2 * has.cumsum(axis=1))
    return {
        own.has: has,
        own.share: 3 / count[:, 0],
        own.along: weights.real,
        own.across: weights.imag,
        own.line: math.sqrt(3) * signs / np.abs(np.sum(signs * unit, axis=1, keepdims=True)),
    }


@kernel
def quadrature(now: Triple, before: Triple, angle: float) -> Triple:
    """Return sine waves a quarter of a cycle ago, given their values this angle ago."""
    return (before - math.cos(angle) * now) * (1 / math.sin(angle))


@kernel
def partial_levels(own: PartialState, v: Triple, v_q: Triple, i: Triple, i_q: Triple) -> Triple:
    """Return v_v, p_w and q_var, from the phases and their quadratures."""
    v, v_q = own.has * v, own.has * v_q
    size = math.sqrt(0.5 * own.share * total(v * v + v_q * v_q))
    return triple(size, 0.5 * total(v * i + v_q * i_q), 0.5 * total(v_q * i - v * i_q))


@kernel
def equivalent_vector(own: PartialState, x: Triple, x_q: Triple) -> Phasor:
    """Return the space vector that three phases like these would have."""
    return phasor(total(own.along * x - own.across * x_q), total(own.along * x_q + own.across * x))


@rare_kernel
def follow_partial(lane: SensorTables, sensor: SensorState, v: Triple, i: Triple) -> Phasor:
    """Take one tick of modes, and return the voltage's equivalent space vector."""
    own = lane.partials[sensor.partial]
    if sensor.tick > 0 and not math.isnan(sensor.f_hz):
        speed = 1.0 + clip(sensor.f_hz / lane.f_hz - 1.0, -_MOST_DEVIATION_PU, _MOST_DEVIATION_PU)
        lacking = speed * math.tau / sensor.ticks_per_cycle - own.tick_angle
        own.tick_angle += lacking / (_SMOOTHING_CYCLES * sensor.ticks_per_cycle)
    v, i, place = to_phases(v), to_phases(i), int(own.cursor)
    past, angle = lane.past_waves[own.first_wave + place], own.lag * own.tick_angle
    v_q, i_q = quadrature(v, past.v, angle), quadrature(i, past.i, angle)
    past.v, past.i = v, i
    own.cursor = (place + 1) % own.lag
    own.levels = partial_levels(own, v, v_q, i, i_q)
    return equivalent_vector(own, v, v_q)
