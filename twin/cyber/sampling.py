"""Sensors in one lane: measure the truth, then deliver it late, noisy and attacked.

The tape is indexed by lane, TRUTH or RECEIVED, row and channel.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ..devices.rotation import waveform
from ..lanes.values import (
    Phasor,
    Triple,
    clip,
    conjugate,
    kernel,
    norm_squared,
    parts,
    phasor,
    rare_kernel,
    total,
    triple,
    zero_like,
)
from ..solver.contacts import contact_currents
from ..solver.modes import space_vector, to_modes, to_phases
from ..solver.network import current, plus_drawn
from ..solver.state import NONE, Sensor, State
from .links import newest_arrived
from .noise import gaussian
from .tampering import DELAY, PLAY, forge_state, source_of, tamper

Tape = NDArray[np.float64]

TRUTH, RECEIVED = 0, 1
CHANNEL_COUNT = 10
ON_STEP = 1e-6  # a time this close to a step, in steps, is on it
_DEAD_PU = 0.05


@kernel
def _current(lane: State, sensor: Sensor) -> Triple:
    i = zero_like(sensor.held_i)
    for k in range(sensor.first_term, sensor.end_term):
        term = lane.terms[k]
        if term.breaker != NONE:
            i = i + term.sign * to_modes(contact_currents(lane, lane.breakers[term.breaker]))
            continue
        branch = lane.branches[term.branch]
        through = term.sign * current(lane, branch)
        i = plus_drawn(lane, i, branch, through) if term.is_at_start else i + through
    return i


@kernel
def _measure(lane: State, sensor: Sensor) -> tuple[Triple, Triple]:
    """Return voltage and current; on a DC side, (voltage, charge, 0) and (power, 0, 0)."""
    if sensor.dc_bus == NONE:
        return lane.nodes[sensor.node].v, _current(lane, sensor)
    bus = lane.dc_buses[sensor.dc_bus]
    if sensor.dc_device == NONE:
        return triple(bus.v, 0.0, 0.0), triple(bus.p_w, 0.0, 0.0)
    device = lane.dc_devices[sensor.dc_device]
    level = lane.dc_devices[device.reservoir].level
    charge = level * level if device.is_quadratic else level
    return triple(bus.v, charge, 0.0), triple(device.p_w, 0.0, 0.0)


@kernel
def _track_frequency(lane: State, sensor: Sensor, v: Phasor) -> None:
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
    sensor.f_hz = lane.f_hz
    if along > floor * floor:
        slope = clip(ahead / along, -0.2, 0.2)
        angle = slope * (1.0 - slope * slope * (1 / 3 - slope * slope / 5))
        deviation = angle * sensor.ticks_per_cycle * (0.5 / math.pi)
        sensor.f_hz = lane.f_hz * (1.0 + clip(deviation, -0.5, 0.5))


@kernel
def _as_sent(lane: State, row: int, tape: Tape, w: int, k: int, c: int) -> float:
    """Return sample k as the sensor sends it: noisy and quantised."""
    sensor, channel = lane.sensors[row], lane.channels[row * CHANNEL_COUNT + c]
    value: float = tape[w, TRUTH, sensor.first_row + k, c]
    if not sensor.is_ideal:
        value += channel.noise * gaussian(int(sensor.key), k * CHANNEL_COUNT + c)
        if channel.quantum > 0:
            value = channel.quantum * np.rint(value / channel.quantum)
    return value


@kernel
def _deliver(lane: State, row: int, tape: Tape, w: int, k: int) -> None:
    sensor, delay = lane.sensors[row], int(lane.sensors[row].delay)
    at, held = sensor.first_row + k, int(sensor.newest)
    newest = newest_arrived(k, held, delay, int(sensor.jitter), sensor.loss, int(sensor.key) + 1)
    newest = max(newest, -delay)  # the link starts with a sample in hand
    sensor.newest = newest
    for c in range(CHANNEL_COUNT):
        channel = lane.channels[row * CHANNEL_COUNT + c]
        if newest != held:
            channel.arrived = _as_sent(lane, row, tape, w, newest, c)
        tape[w, RECEIVED, at, c] = channel.arrived + channel.offset
    if sensor.is_forged:
        forge_state(sensor, tape[w, RECEIVED, at])
    for n in range(int(lane.tampering_count)):
        attack = lane.tamperings[n]
        if attack.sensor == row and attack.first <= k < attack.end:
            kind, first, c, source = int(attack.kind), int(attack.first), int(attack.channel), 0.0
            if kind == DELAY:
                source = _as_sent(
                    lane, row, tape, w, source_of(k, first, kind, attack.size) - delay, c
                )
            elif kind == PLAY:
                source = lane.waves[int(attack.wave) + source_of(k, first, kind, attack.size)].value
            tamper(
                tape[w, RECEIVED, :, c], at, k, first, kind, attack.size, int(attack.key), source
            )


@kernel
def _record(sensor: Sensor, tape: Tape, w: int, k: int, v: Triple, i: Triple) -> None:
    at = sensor.first_row + k
    if sensor.dc_bus != NONE:
        tape[w, TRUTH, at, 0], tape[w, TRUTH, at, 1], _ = parts(v)
        tape[w, TRUTH, at, 3], tape[w, TRUTH, at, 7] = parts(i)[0] / parts(v)[0], parts(i)[0]
        return
    tape[w, TRUTH, at, 0], tape[w, TRUTH, at, 1], tape[w, TRUTH, at, 2] = parts(to_phases(v))
    tape[w, TRUTH, at, 3], tape[w, TRUTH, at, 4], tape[w, TRUTH, at, 5] = parts(to_phases(i))
    tape[w, TRUTH, at, 6] = math.sqrt(norm_squared(space_vector(v)))
    tape[w, TRUTH, at, 7] = total(v * i)
    tape[w, TRUTH, at, 8] = parts(space_vector(v) * conjugate(space_vector(i)))[1]
    tape[w, TRUTH, at, 9] = sensor.f_hz


@rare_kernel
def sample(lane: State, tape: Tape, w: int) -> None:
    """Take every tick that is due. A slow sensor ticks between samples to follow the frequency."""
    lane.due = lane.step + 2.0**40
    for row in range(len(lane.sensors)):
        sensor = lane.sensors[row]
        while sensor.due <= lane.step:
            moment = sensor.tick * sensor.steps_per_tick
            if (
                moment < 0 and sensor.dc_bus == NONE
            ):  # the steady state before the run fills windows and delays
                angle = moment * sensor.start_angle_step
                rotor = phasor(math.cos(angle), math.sin(angle))
                v = waveform(sensor.v_cosine, sensor.v_sine, rotor)
                i = waveform(sensor.i_cosine, sensor.i_sine, rotor)
            else:
                (v, i), late = _measure(lane, sensor), lane.step - max(moment, 0.0)
                if late < -ON_STEP:  # between this step and the next: interpolate then
                    sensor.held_v, sensor.held_i, sensor.due = v, i, lane.step + 1.0
                    break
                if late > ON_STEP:
                    v, i = v + late * (sensor.held_v - v), i + late * (sensor.held_i - i)
            if sensor.dc_bus == NONE:
                _track_frequency(lane, sensor, space_vector(v))
            if sensor.tick == sensor.samples * sensor.ticks_per_sample:
                k = int(sensor.samples)
                _record(sensor, tape, w, k, v, i)
                if k >= 0:
                    _deliver(lane, row, tape, w, k)
                sensor.samples += 1.0
            sensor.tick += 1.0
            sensor.due = np.floor(sensor.tick * sensor.steps_per_tick + ON_STEP)
        lane.due = min(lane.due, sensor.due)


@kernel
def received_phases(tape: Tape, w: int, row: int, first: int) -> Triple:
    at = tape[w, RECEIVED, row]
    return triple(at[first], at[first + 1], at[first + 2])


@rare_kernel
def publish(lane: State, tape: Tape, w: int) -> None:
    """Copy each sensor's newest sample to where `read` finds it."""
    for row in range(len(lane.sensors)):
        sensor = lane.sensors[row]
        at = sensor.first_row + int(sensor.samples) - 1
        for c in range(CHANNEL_COUNT):
            channel = lane.channels[row * CHANNEL_COUNT + c]
            channel.truth, channel.received = tape[w, TRUTH, at, c], tape[w, RECEIVED, at, c]
