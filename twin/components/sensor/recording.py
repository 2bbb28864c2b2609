"""Sensors in one lane: record the truth, then deliver it late and noisy."""

import math

import numpy as np

from ...core.signals import CHANNEL_COUNT, ON_STEP, RECEIVED, TRUTH, Tape
from ...network.modes import space_vector, to_phases
from ...simd import rows
from ...simd.noise import gaussian
from ...simd.values import (
    Triple,
    kernel,
    parts,
    phasor,
    prefetch,
    rare_kernel,
    seldom,
    triple,
    where,
    zero_like,
)
from ...solver.rotation import waveform
from ...solver.state import NONE
from .errors import measured
from .links import newest_arrived
from .measuring import area_after, levels, measure, track_frequency
from .partial import follow_partial
from .state import ChannelState, SensorState, SensorTables


@kernel
def _digitised(value: float, channel: ChannelState, key: int, number: int) -> float:
    value += channel.noise * gaussian(key, number)
    return channel.quantum * np.rint(value / channel.quantum) if channel.quantum > 0 else value


@kernel
def as_sent(lane: SensorTables, row: int, tape: Tape, w: int, k: int, c: int) -> float:
    """Return sample k as the sensor sends it: with its errors, noisy and quantised."""
    sensor, channel = lane.sensors[row], lane.channels[row * CHANNEL_COUNT + c]
    value: float = tape[w, TRUTH, sensor.first_row + k, c]
    if sensor.first_transducer != NONE:
        value = measured(lane, sensor, tape, w, sensor.first_row + k, c)
    if sensor.is_ideal:
        return value
    return _digitised(value, channel, int(sensor.key), k * CHANNEL_COUNT + c)


@kernel
def _receive(lane: SensorTables, row: int, tape: Tape, w: int, k: int) -> None:
    """Let sample k arrive. This is `as_sent` for all channels, with its choices made once."""
    sensor, first = lane.sensors[row], row * CHANNEL_COUNT
    for c in range(CHANNEL_COUNT):
        lane.channels[first + c].arrived = tape[w, TRUTH, sensor.first_row + k, c]
    for c in range(CHANNEL_COUNT if sensor.first_transducer != NONE else 0):
        lane.channels[first + c].arrived = measured(lane, sensor, tape, w, sensor.first_row + k, c)
    key = int(sensor.key)
    for c in range(0 if sensor.is_ideal else CHANNEL_COUNT):
        channel = lane.channels[first + c]
        channel.arrived = _digitised(channel.arrived, channel, key, k * CHANNEL_COUNT + c)


@kernel
def _deliver(lane: SensorTables, row: int, tape: Tape, w: int, k: int) -> None:
    sensor, delay = lane.sensors[row], int(lane.sensors[row].delay)
    at, held = sensor.first_row + k, int(sensor.newest)
    newest = newest_arrived(k, held, delay, int(sensor.jitter), sensor.loss, int(sensor.key) + 1)
    newest = max(newest, -delay)  # the link starts with a sample in hand
    sensor.newest = newest
    if newest != held:
        _receive(lane, row, tape, w, newest)
    for c in range(CHANNEL_COUNT):
        channel = lane.channels[row * CHANNEL_COUNT + c]
        tape[w, RECEIVED, at, c] = channel.arrived + channel.offset
    sensor.is_fresh = 1.0
    # Each sensor and lane writes two stretches, which is more than the processor follows.
    for side in (TRUTH, RECEIVED):
        prefetch(tape[w, side, at], 2 * CHANNEL_COUNT)
        prefetch(tape[w, side, at], 2 * CHANNEL_COUNT + CHANNEL_COUNT // 2)


@kernel
def _levels(lane: SensorTables, sensor: SensorState, v: Triple, i: Triple) -> Triple:
    if seldom(sensor.partial != NONE):
        return lane.partials[sensor.partial].levels
    return levels(v, i)


@kernel
def _record(
    lane: SensorTables, sensor: SensorState, tape: Tape, w: int, k: int, v: Triple, i: Triple
) -> None:
    at = sensor.first_row + k
    if sensor.probe != NONE:
        tape[w, TRUTH, at, 0], tape[w, TRUTH, at, 1], tape[w, TRUTH, at, 2] = parts(v)
        tape[w, TRUTH, at, 7], tape[w, TRUTH, at, 4], tape[w, TRUTH, at, 5] = parts(i)
        if sensor.is_dc:
            tape[w, TRUTH, at, 3] = parts(i)[0] / parts(v)[0]
        return
    if sensor.wave_ticks > 1:
        v, i = sensor.v_sum * sensor.wave_gain, sensor.i_sum * sensor.wave_gain
    if sensor.averages_levels:
        means = sensor.level_sum / sensor.summed_ticks
    else:
        means = _levels(lane, sensor, v, i)
    tape[w, TRUTH, at, 0], tape[w, TRUTH, at, 1], tape[w, TRUTH, at, 2] = parts(to_phases(v))
    tape[w, TRUTH, at, 3], tape[w, TRUTH, at, 4], tape[w, TRUTH, at, 5] = parts(to_phases(i))
    tape[w, TRUTH, at, 6], tape[w, TRUTH, at, 7], tape[w, TRUTH, at, 8] = parts(means)
    tape[w, TRUTH, at, 9] = (
        sensor.f_sum / sensor.summed_ticks if sensor.averages_levels else sensor.f_hz
    )


@kernel
def _take_tick(lane: SensorTables, row: int, tape: Tape, w: int, v: Triple, i: Triple) -> None:
    sensor = lane.sensors[row]
    ticks_left = sensor.samples * sensor.ticks_per_sample - sensor.tick
    if sensor.probe == NONE:
        vector = space_vector(v)
        if seldom(sensor.partial != NONE):
            vector = follow_partial(lane, sensor, v, i)
        track_frequency(lane, sensor, vector)
        if sensor.ticks_per_sample > 1 and ticks_left < sensor.ticks_per_sample:
            sensor.v_sum, sensor.i_sum = sensor.v_sum + v, sensor.i_sum + i
            if sensor.averages_levels:
                sensor.level_sum += _levels(lane, sensor, v, i)
                sensor.summed_ticks += 1.0
                # Before the run the meter's window fills, so only its newest value counts.
                before = (
                    sensor.f_sum if sensor.tick > 0 else sensor.f_hz * (sensor.summed_ticks - 1.0)
                )
                sensor.f_sum = before + sensor.f_hz
    if ticks_left == 0:
        k, delay = int(sensor.samples), int(sensor.delay)
        _record(lane, sensor, tape, w, k, v, i)
        if k >= 0:
            _deliver(lane, row, tape, w, k)
        else:  # so that the first cycle's means are whole
            at = sensor.first_row + k
            for c in range(CHANNEL_COUNT if k + sensor.lead >= 0 else 0):
                tape[w, RECEIVED, at, c] = tape[w, TRUTH, at - delay, c]
                if sensor.first_transducer != NONE:
                    tape[w, RECEIVED, at, c] = measured(lane, sensor, tape, w, at - delay, c)
        sensor.v_sum = sensor.i_sum = sensor.level_sum = zero_like(v)
        sensor.samples, sensor.summed_ticks, sensor.f_sum = sensor.samples + 1.0, 0.0, 0.0


@kernel
def _take_due_ticks(lane: SensorTables, row: int, tape: Tape, w: int) -> None:
    sensor = lane.sensors[row]
    sensor.is_fresh = 0.0
    while sensor.due <= lane.step:
        moment = sensor.tick * sensor.steps_per_tick
        (v_now, i_now), late = measure(lane, sensor), lane.step - max(moment, 0.0)
        if late < -ON_STEP:  # between this step and the next: interpolate then
            sensor.held_v, sensor.held_i, sensor.due = v_now, i_now, lane.step + 1.0
            break
        v, i = v_now, i_now
        if late > ON_STEP:
            v, i = v + late * (sensor.held_v - v), i + late * (sensor.held_i - i)
        if sensor.is_filtered:
            v_rest, i_rest = area_after(v_now, v, late), area_after(i_now, i, late)
            if moment > 0:
                v = (sensor.v_area - v_rest) * sensor.tick_gain
                i = (sensor.i_area - i_rest) * sensor.tick_gain
            sensor.v_area, sensor.i_area = v_rest, i_rest
        # The steady state before the run fills windows and delays.
        if moment < sensor.is_filtered and sensor.probe == NONE:
            angle = moment * sensor.start_angle_step
            rotor = phasor(math.cos(angle), math.sin(angle))
            v = waveform(sensor.v_cosine, sensor.v_sine, rotor)
            i = waveform(sensor.i_cosine, sensor.i_sine, rotor)
            if moment == 0:
                v, i = v + sensor.v_ripple, i + sensor.i_ripple
        _take_tick(lane, row, tape, w, v, i)
        sensor.tick += 1.0
        sensor.due = np.floor(sensor.tick * sensor.steps_per_tick + ON_STEP)
    lane.due = min(lane.due, sensor.due)


@rare_kernel
def sample(state: SensorTables, tape: Tape, first_lane: int, due: int) -> None:
    """Take every tick that is due. A sensor's lanes share cache lines, so they go together."""
    state.due = where(state.due > state.step, state.due, state.step + 2.0**40)
    for row in range(len(state.sensors)):
        w = 0
        while due >> w:  # a loop of known length would be compiled once for each lane
            if due >> w & 1:
                _take_due_ticks(rows.lane(state, w), row, tape, first_lane + w)
            w += 1


@kernel
def received_phases(tape: Tape, w: int, row: int, first: int) -> Triple:
    at = tape[w, RECEIVED, row]
    return triple(at[first], at[first + 1], at[first + 2])


@rare_kernel
def publish(lane: SensorTables, tape: Tape, w: int) -> None:
    """Copy each sensor's newest sample to where `read` finds it."""
    for row in range(len(lane.sensors)):
        sensor = lane.sensors[row]
        at = sensor.first_row + int(sensor.samples) - 1
        for c in range(CHANNEL_COUNT):
            channel = lane.channels[row * CHANNEL_COUNT + c]
            channel.truth, channel.received = tape[w, TRUTH, at, c], tape[w, RECEIVED, at, c]
