"""The phase that a synchronism check compares: positive sequence, with known delays removed."""

import math

from ...core.signals import RECEIVED, TRUTH, Tape
from ...network.modes import space_vector, to_modes
from ...simd.values import Phasor, conjugate, kernel, parts, phasor, rare_kernel, triple
from ..sensor.sampling import LEAST_FOR_WAVES
from ..sensor.state import SensorTables


@kernel
def _voltage(tape: Tape, w: int, side: int, row: int) -> Phasor:
    at = tape[w, side, row]
    return space_vector(to_modes(triple(at[0], at[1], at[2])))


@rare_kernel
def phase_now(lane: SensorTables, tape: Tape, w: int, row: int, df_hz: float) -> float:
    """Return the angle that a sensor's received voltage has now, at `df_hz` above nominal."""
    sensor, cycle_s = lane.sensors[row], 1 / lane.f_hz
    newest, per_cycle = sensor.first_row + int(sensor.samples) - 1, sensor.samples_per_cycle
    if per_cycle >= LEAST_FOR_WAVES:
        v, turn = phasor(0.0, 0.0), phasor(1.0, 0.0)
        step = phasor(math.cos(math.tau / per_cycle), math.sin(math.tau / per_cycle))
        for age in range(sensor.lead + 1):
            v += _voltage(tape, w, RECEIVED, newest - age) * turn * min(per_cycle - age, 1.0)
            turn *= step
        taken = (sensor.samples - 1 - sensor.delay) * sensor.ticks_per_sample
        centre_s = 0.5 * cycle_s * (1 - 1 / per_cycle)
    else:
        # Such slow waves cannot tell the sequences apart. The sensor sends its own phasor, to
        # which the link does what it does to the waves.
        sent = _voltage(tape, w, TRUTH, newest - int(sensor.delay))
        link = _voltage(tape, w, RECEIVED, newest) * conjugate(sent)
        v = sensor.cycle_sum * conjugate(sensor.rotor) * link
        taken, centre_s = sensor.tick - 1, 0.5 * cycle_s * (1 - 1 / sensor.ticks_per_cycle)
    age_s = (lane.step - taken * sensor.steps_per_tick) * lane.step_s + sensor.wave_delay_s
    real, imaginary = parts(v)
    return math.atan2(imaginary, real) + math.tau * (lane.f_hz * age_s + df_hz * (age_s + centre_s))
