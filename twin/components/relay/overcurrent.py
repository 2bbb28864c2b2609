"""A relay's overcurrent elements, and the order by which any of its elements trips."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ...core.signals import Tape
from ...network.modes import to_modes
from ...network.network import Network
from ...network.references import resolve
from ...network.rows import Element
from ...simd.compiling import Kernel
from ...simd.layout import Struct
from ...simd.memory import Memory
from ...simd.values import (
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
from ...solver.state import NONE
from ...solver.step import Stage
from ..base.actions import Event
from ..base.assembly import Build, Spot, Wants
from ..base.component import Component, register_component
from ..base.run import Run
from ..inverter.ride_through import RideThrough
from ..sensor.component import Sensors
from ..sensor.partial import equivalent_vector
from ..sensor.recording import received_phases
from ..switchgear import breaker_order
from .curves import CURVES, HIGHEST_MULTIPLE
from .reclosing import follow_trip, is_waiting
from .settings import WithRelays
from .state import RelayState, RelayTables

INVERSE_TIME, INSTANTANEOUS, EARTH_FAULT = 1, 2, 3
_MEMORY_BELOW_PU = 0.1  # a close fault leaves no voltage to tell the direction by
_DIRECTIONS = {"both": 0, "forward": 1, "reverse": -1}
_CAUSES = {INVERSE_TIME: "inverse time", INSTANTANEOUS: "instantaneous", EARTH_FAULT: "earth fault"}


@kernel
def window_change(tape: Tape, w: int, first_row: int, k: int, window: int, column: int) -> Triple:
    """Return three phases of sample k, less those of the sample that leaves the window."""
    phases = received_phases(tape, w, first_row + k, column)
    if k >= window:
        phases = phases - received_phases(tape, w, first_row + k - window, column)
    return phases


@kernel
def fourier_weights(k: int, window: int) -> tuple[float, float]:
    angle, to_rms = math.tau * (k % window) / window, math.sqrt(2) / window
    return to_rms * math.cos(angle), to_rms * math.sin(angle)


@kernel
def _positive_and_zero(cosine: Triple, sine: Triple) -> tuple[Phasor, Phasor]:
    (a, b, zero), (c, d, zero_sine) = parts(to_modes(cosine)), parts(to_modes(sine))
    return phasor(a + d, b - c) * math.sqrt(0.5), phasor(zero, -zero_sine)


@kernel
def _faces(relay: RelayState, v: Phasor, i: Phasor) -> bool:
    """A fault ahead draws a current that lags by about 45 degrees."""
    p, q = parts(v * conjugate(i))
    return relay.direction * (p + q) >= 0


@kernel
def _progress(relay: RelayState, done: float, multiple: float, tms: float) -> tuple[float, bool]:
    """Return the share of its time that an inverse element has run, and whether it is up."""
    if multiple <= 1:
        if relay.reset_samples == 0:
            return 0.0, False
        unwound = (1 - multiple * multiple) / (relay.reset_samples * tms)
        return max(min(done, 1.0) - unwound, 0.0), False
    excess: float = min(multiple, HIGHEST_MULTIPLE) ** relay.exponent - 1
    rate = excess / ((relay.curve_samples + relay.added_samples * excess) * tms)
    return done + rate, done + rate * relay.lag >= 1


@kernel
def _judge(lane: RelayTables, relay: RelayState) -> int:
    sensor = lane.sensors[relay.sensor]
    squares = relay.i_cosine * relay.i_cosine + relay.i_sine * relay.i_sine
    phase_a = math.sqrt(max(parts(squares)))
    earth_a = math.hypot(total(relay.i_cosine), total(relay.i_sine))
    v, v_zero = _positive_and_zero(relay.v_cosine, relay.v_sine)
    i, i_zero = _positive_and_zero(relay.i_cosine, relay.i_sine)
    if sensor.partial != NONE:
        own = lane.partials[sensor.partial]
        v = equivalent_vector(own, relay.v_cosine, -relay.v_sine) * math.sqrt(2)
        i = equivalent_vector(own, relay.i_cosine, -relay.i_sine)
    if norm_squared(v) > (_MEMORY_BELOW_PU * lane.nodes[sensor.node].nominal_v) ** 2:
        relay.polarising = v
    is_ahead = _faces(relay, relay.polarising, i)
    phase_a *= is_ahead
    # One or two phases have a residual voltage even in health, so it tells no direction.
    earth_a *= _faces(relay, -v_zero, i_zero) if sensor.partial == NONE else is_ahead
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
def _watch(lane: RelayTables, tape: Tape, w: int) -> None:
    """Take in each new sample. Currents are fundamentals over the last cycle, as received."""
    for relay in lane.relays:
        sensor = lane.sensors[relay.sensor]
        while relay.samples < sensor.samples:
            k = int(relay.samples)
            v = window_change(tape, w, sensor.first_row, k, relay.window, 0)
            i = window_change(tape, w, sensor.first_row, k, relay.window, 3)
            if sensor.partial != NONE:
                i = i * lane.partials[sensor.partial].has
            cosine, sine = fourier_weights(k, relay.window)
            relay.v_cosine, relay.v_sine = relay.v_cosine + cosine * v, relay.v_sine + sine * v
            relay.i_cosine, relay.i_sine = relay.i_cosine + cosine * i, relay.i_sine + sine * i
            verdict = _judge(lane, relay) if k >= relay.window - 1 else 0
            if not verdict:
                relay.is_latched = 0.0
            elif not (relay.is_latched or relay.is_restrained):
                relay.alarm, relay.is_latched, lane.is_alarmed = float(verdict), 1.0, 1.0
            relay.samples += 1.0


@kernel
def _decide(lane: RelayTables, tape: Tape, w: int) -> None:
    if len(lane.relays):
        _watch(lane, tape, w)


def _opened(scenario: WithRelays, network: Network, spots: Sequence[Spot], row: int) -> Element:
    relay = scenario.relays[row]
    element = (
        resolve(network, relay, ("relays", row)) or spots[scenario.sensor_row(relay.sensor)].element
    )
    assert element is not None
    return element


def trip_order(run: Run, row: int, why: str) -> Event:
    """Return the event by which a relay opens its element."""
    instance = run.instance
    relay = instance.scenario.relays[row]
    element = _opened(instance.scenario, instance.network, instance.spots, row)
    why += follow_trip(run, row, relay, element) if relay.reclosing else ""
    return breaker_order(
        element, run.time_s + relay.breaker_s, "open", f"relay {relay.name}, {why}"
    )


@register_component
class Relays(Component):
    """Inverse-time, instantaneous and earth-fault overcurrent elements, which may be directional.

    Currents are RMS fundamentals over the last cycle, as received.
    """

    name, needs = "relays", (Sensors, RideThrough)
    structs = (RelayTables, RelayState)

    @classmethod
    def kernels(cls, kinds: Sequence[type]) -> Mapping[Stage, Kernel]:
        return {Stage.DECIDE: _decide}

    @classmethod
    def want(cls, scenario: WithRelays, network: Network, wants: Wants) -> None:
        wants.operated |= {
            _opened(scenario, network, wants.spots, k) for k in range(len(scenario.relays))
        }

    @classmethod
    def structure(cls, scenario: WithRelays) -> Hashable:
        return tuple(relay.sensor for relay in scenario.relays)

    def __init__(self, build: Build) -> None:
        self._count = len(build.first.scenario.relays)

    def rows(self) -> Mapping[type[Struct], int]:
        return {RelayState: self._count}

    def load(self, build: Build, memory: Memory) -> None:
        if not self._count:
            return
        first: WithRelays = build.first.scenario
        lanes, own, f_hz = [x.relays for x in build.scenarios], RelayState, build.circuit.f_hz
        rows = [first.sensor_row(relay.sensor) for relay in first.relays]
        rates = np.array([first.rate_of(first.sensors[row]) for row in rows])
        delays_s = [first.sampling_of(first.sensors[row], f_hz).wave_delay_s for row in rows]
        curves = np.array([[CURVES[relay.curve] for relay in lane] for lane in lanes])
        is_timed = [[relay.timed_reset for relay in lane] for lane in lanes]
        multipliers = np.array([[relay.multipliers() for relay in lane] for lane in lanes])
        window = np.round(rates / f_hz)
        memory.fill(
            {
                own.sensor: rows,
                own.window: window,
                own.lag: 0.5 * window + delays_s * rates,
                own.curve_samples: curves[..., 0] * rates,
                own.exponent: curves[..., 1],
                own.added_samples: curves[..., 2] * rates,
                own.reset_samples: curves[..., 3] * rates * is_timed,
                own.tms: multipliers[..., 0],
                own.earth_tms: multipliers[..., 1],
                own.direction: [[_DIRECTIONS[relay.direction] for relay in lane] for lane in lanes],
            }
        )
        fields: Any = own.pickup_a, own.earth_pickup_a, own.instantaneous_a
        memory.fill(
            {f: [[getattr(r, f.name) or math.inf for r in lane] for lane in lanes] for f in fields}
        )

    def alarms(self, run: Run) -> Iterable[Event]:
        for row, relay in enumerate(run.instance.scenario.relays):
            if alarm := int(run.get(RelayState.alarm, row)):
                run.put({RelayState.alarm: 0}, row)
                if not (relay.reclosing and is_waiting(run, row)):
                    yield trip_order(run, row, _CAUSES[alarm])
