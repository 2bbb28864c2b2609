"""Overcurrent relays. They only raise an alarm; Python then opens the breaker."""

import math

from ..core.signals import Tape
from ..cyber.sampling import received_phases
from ..simd.values import (
    Phasor,
    Triple,
    conjugate,
    kernel,
    norm_squared,
    parts,
    phasor,
    rare_kernel,
    total,
)
from ..solver.modes import to_modes
from ..solver.state import Relay, State

INVERSE_TIME, INSTANTANEOUS, EARTH_FAULT = 1, 2, 3
_MEMORY_BELOW_PU = 0.1  # a close fault leaves no voltage to tell the direction by
_HIGHEST_MULTIPLE = 20.0  # the curves are flat above this


@kernel
def _positive_and_zero(cosine: Triple, sine: Triple) -> tuple[Phasor, Phasor]:
    (a, b, zero), (c, d, zero_sine) = parts(to_modes(cosine)), parts(to_modes(sine))
    return phasor(a + d, b - c) * math.sqrt(0.5), phasor(zero, -zero_sine)


@kernel
def _faces(relay: Relay, v: Phasor, i: Phasor) -> bool:
    """A fault ahead draws a current that lags by about 45 degrees."""
    p, q = parts(v * conjugate(i))
    return relay.direction * (p + q) >= 0


@kernel
def _progress(relay: Relay, done: float, multiple: float, tms: float) -> tuple[float, bool]:
    """Return the share of its time that an inverse element has run, and whether it is up."""
    if multiple <= 1:
        return 0.0, False
    excess: float = min(multiple, _HIGHEST_MULTIPLE) ** relay.exponent - 1
    rate = excess / (relay.curve_samples * tms)
    return done + rate, done + rate * relay.lag >= 1


@kernel
def _judge(lane: State, relay: Relay) -> int:
    squares = relay.i_cosine * relay.i_cosine + relay.i_sine * relay.i_sine
    phase_a, earth_a = (
        math.sqrt(max(parts(squares))),
        math.hypot(total(relay.i_cosine), total(relay.i_sine)),
    )
    v, v_zero = _positive_and_zero(relay.v_cosine, relay.v_sine)
    i, i_zero = _positive_and_zero(relay.i_cosine, relay.i_sine)
    nominal_v = lane.nodes[lane.sensors[relay.sensor].node].nominal_v
    if norm_squared(v) > (_MEMORY_BELOW_PU * nominal_v) ** 2:
        relay.polarising = v
    phase_a *= _faces(relay, relay.polarising, i)
    earth_a *= _faces(relay, -v_zero, i_zero)
    relay.phase_done, is_phase_up = _progress(
        relay, relay.phase_done, phase_a / relay.pickup_a, relay.tms
    )
    relay.earth_done, is_earth_up = _progress(
        relay, relay.earth_done, earth_a / relay.earth_pickup_a, relay.earth_tms
    )
    # While the window is still filling with a fault, the direction can be wrong for a moment.
    relay.high_samples = relay.high_samples + 1 if phase_a > relay.instantaneous_a else 0.0
    if relay.high_samples > 0.25 * relay.window * abs(relay.direction):
        return INSTANTANEOUS
    return INVERSE_TIME if is_phase_up else EARTH_FAULT if is_earth_up else 0


@rare_kernel
def watch_relays(lane: State, tape: Tape, w: int) -> None:
    """Take in each new sample. Currents are fundamentals over the last cycle, as received."""
    for relay in lane.relays:
        sensor = lane.sensors[relay.sensor]
        while relay.samples < sensor.samples:
            k = int(relay.samples)
            row = sensor.first_row + k
            v, i = received_phases(tape, w, row, 0), received_phases(tape, w, row, 3)
            if k >= relay.window:
                v, i = (
                    v - received_phases(tape, w, row - relay.window, 0),
                    i - received_phases(tape, w, row - relay.window, 3),
                )
            angle, to_rms = (
                math.tau * (k % relay.window) / relay.window,
                math.sqrt(2) / relay.window,
            )
            cosine, sine = to_rms * math.cos(angle), to_rms * math.sin(angle)
            relay.v_cosine, relay.v_sine = relay.v_cosine + cosine * v, relay.v_sine + sine * v
            relay.i_cosine, relay.i_sine = relay.i_cosine + cosine * i, relay.i_sine + sine * i
            verdict = _judge(lane, relay) if k >= relay.window - 1 else 0
            if verdict and not relay.is_latched:
                relay.alarm, lane.is_alarmed = float(verdict), 1.0
            relay.is_latched = 1.0 if verdict else 0.0
            relay.samples += 1.0
