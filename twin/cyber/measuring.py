"""What a sensor measures at each step, and its anti-aliasing filter.

The filter is the mean over one tick, by the trapezoidal rule. It has a zero at every multiple of
the tick rate, which is where anything that would alias to a steady value lies.
"""

import math

from ..simd.values import (
    Phasor,
    Triple,
    clip,
    conjugate,
    kernel,
    norm_squared,
    parts,
    phasor,
    seldom,
    triple,
    zero_like,
)
from ..solver.modes import to_modes, to_phases
from ..solver.network import current, plus_drawn
from ..solver.state import NONE, Sensor, State

_DEAD_PU = 0.05


@kernel
def _current(state: State, sensor: Sensor) -> Triple:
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
        i = plus_drawn(state, i, branch, through) if term.is_at_start else i + through
    return i


@kernel
def measure(state: State, sensor: Sensor) -> tuple[Triple, Triple]:
    """Return voltage and current; on a DC side, (voltage, charge, 0) and (power, 0, 0)."""
    if sensor.dc_bus == NONE:
        return state.nodes[sensor.node].v, _current(state, sensor)
    bus = state.dc_buses[sensor.dc_bus]
    if sensor.dc_device == NONE:
        return triple(bus.v, 0.0, 0.0), triple(bus.p_w, 0.0, 0.0)
    device = state.dc_devices[sensor.dc_device]
    level = state.dc_devices[device.reservoir].level
    charge = level * level if device.is_quadratic else level
    return triple(bus.v, charge, 0.0), triple(device.p_w, 0.0, 0.0)


@kernel
def integrate_sensors(state: State) -> None:
    for sensor in state.sensors:
        if sensor.is_filtered:
            v, i = measure(state, sensor)
            sensor.v_area += v
            sensor.i_area += i


@kernel
def area_after(newest: Triple, at_tick: Triple, late: float) -> Triple:
    """Return the part of a sum up to the newest step that lies after a tick, `late` steps ago."""
    return 0.5 * (newest + late * (newest + at_tick))


@kernel
def track_frequency(lane: State, sensor: Sensor, v: Phasor) -> None:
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
