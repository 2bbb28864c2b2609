"""What a sensor measures at each step, and its anti-aliasing filter.

The filter is the mean over one tick, by the trapezoidal rule. It has a zero at every multiple of
the tick rate, which is where anything that would alias to a steady value lies.
"""

import math

from ...network.modes import space_vector, to_modes, to_phases
from ...simd.rows import real_at
from ...simd.values import (
    Phasor,
    Triple,
    clip,
    conjugate,
    kernel,
    norm_squared,
    parts,
    phasor,
    seldom,
    total,
    triple,
    zero_like,
)
from ...solver.network import current, plus_delivered, plus_drawn
from ...solver.state import NONE
from .state import SensorState, SensorTables

_DEAD_PU = 0.05


@kernel
def _current(state: SensorTables, sensor: SensorState) -> Triple:
    i = zero_like(sensor.held_i)
    for k in range(sensor.first_term, sensor.end_term):
        term = state.terms[k]
        if seldom(term.breaker != NONE):
            breaker = state.breakers[term.breaker]
            u = to_phases(state.nodes[term.start].v - state.nodes[term.end].v)
            i = i + to_modes(breaker.closed * u) * (term.sign * breaker.g)
            continue
        branch = state.branches[term.branch]
        through = term.sign * current(state, branch)
        i = (
            plus_drawn(state, i, branch, through)
            if term.is_at_start
            else plus_delivered(state, i, branch, through)
        )
    return i


@kernel
def measure(state: SensorTables, sensor: SensorState) -> tuple[Triple, Triple]:
    """Return voltage and current, or a probe's six values."""
    if sensor.probe == NONE:
        return state.nodes[sensor.node].v, _current(state, sensor)
    at = state.probes[sensor.probe]
    first = triple(real_at(state, at.a), real_at(state, at.b), real_at(state, at.c))
    return first, triple(real_at(state, at.d), real_at(state, at.e), real_at(state, at.f))


@kernel
def integrate_sensors(state: SensorTables) -> None:
    for sensor in state.sensors:
        if sensor.is_filtered:
            v, i = measure(state, sensor)
            sensor.v_area += v
            sensor.i_area += i


@kernel
def levels(v: Triple, i: Triple) -> Triple:
    """Return v_v, p_w and q_var."""
    q = parts(space_vector(v) * conjugate(space_vector(i)))[1]
    return triple(math.sqrt(norm_squared(space_vector(v))), total(v * i), q)


@kernel
def area_after(newest: Triple, at_tick: Triple, late: float) -> Triple:
    """Return the part of a sum up to the newest step that lies after a tick, `late` steps ago."""
    return 0.5 * (newest + late * (newest + at_tick))


@kernel
def track_frequency(lane: SensorTables, sensor: SensorState, v: Phasor) -> None:
    """Follow the turning of the positive-sequence phasor, summed over the last nominal cycle."""
    whole = int(sensor.ticks_per_cycle)
    older = int(sensor.cursor)
    newer = older + 1 if older < whole else 0
    oldest = lane.past_phasors[sensor.first_phasor + older]
    leaving = lane.past_phasors[sensor.first_phasor + newer].value
    leaving += (sensor.ticks_per_cycle - whole) * (oldest.value - leaving)
    rotor = sensor.rotor * phasor(sensor.turn_cos, -sensor.turn_sin)
    sensor.rotor = rotor * (1.5 - 0.5 * norm_squared(rotor))
    oldest.value = v * rotor
    sensor.cursor = newer
    before = sensor.cycle_sum
    sensor.cycle_sum = before + (oldest.value - leaving)
    along, ahead = parts(sensor.cycle_sum * conjugate(before))
    floor = _DEAD_PU * lane.nodes[sensor.node].nominal_v * sensor.ticks_per_cycle
    sensor.f_hz = math.nan
    if along > floor * floor:
        slope = clip(ahead / along, -0.2, 0.2)
        angle = slope * (1.0 - slope * slope * (1 / 3 - slope * slope / 5))
        deviation = angle * sensor.ticks_per_cycle * (0.5 / math.pi)
        sensor.f_hz = lane.f_hz * (1.0 + clip(deviation, -0.5, 0.5))
