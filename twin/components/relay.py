"""Overcurrent relays. They only raise an alarm; an event then opens the breaker."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import model_validator

from ..core.signals import Tape
from ..network.modes import to_modes
from ..network.network import Element, Network
from ..network.references import resolve
from ..scenario.fields import (
    AnyCase,
    AtElement,
    EmptyIfBlank,
    Name,
    NonNegative,
    Positive,
    described,
)
from ..scenario.units import refuse_repeated_names
from ..simd.compiling import Kernel
from ..simd.layout import Struct, Table
from ..simd.memory import Memory
from ..simd.values import (
    Phasor,
    Real,
    Triple,
    conjugate,
    kernel,
    norm_squared,
    parts,
    phasor,
    rare_kernel,
    total,
)
from ..solver.step import Stage
from .base.actions import Event
from .base.assembly import Build, Spot, Wants
from .base.component import Component, register_component
from .base.run import Run
from .inverter.ride_through import RideThrough
from .sensor.component import Sensors
from .sensor.recording import received_phases
from .sensor.settings import WithSensors
from .sensor.state import SensorTables
from .switchgear import breaker_order

INVERSE_TIME, INSTANTANEOUS, EARTH_FAULT = 1, 2, 3
_MEMORY_BELOW_PU = 0.1  # a close fault leaves no voltage to tell the direction by
_HIGHEST_MULTIPLE = 20.0  # the curves are flat above this
# IEC 60255-151: t = TMS * seconds / (multiple ** exponent - 1).
_CURVES = {
    "standard": (0.14, 0.02),
    "very": (13.5, 1.0),
    "extremely": (80.0, 2.0),
    "long": (120.0, 1.0),
}
_DIRECTIONS = {"both": 0, "forward": 1, "reverse": -1}
_CAUSES = {INVERSE_TIME: "inverse time", INSTANTANEOUS: "instantaneous", EARTH_FAULT: "earth fault"}
_LEAST_RATE_HZ = 600.0


class Relay(AtElement):
    """An overcurrent relay. It opens the element named here, or else its sensor's."""

    name: Name = described("A name for its trips.")
    sensor: Name = described("The sensor whose received samples it acts on.")
    pickup_a: Positive | None = described("RMS phase current at which inverse time starts.", None)
    tms: Positive = described("Its time multiplier.", 0.1)
    instantaneous_a: Positive | None = described("RMS phase current that trips at once.", None)
    earth_pickup_a: Positive | None = described("RMS residual current for inverse time.", None)
    earth_tms: Positive = described("Its time multiplier.", 0.1)
    curve: Annotated[Literal["standard", "very", "extremely", "long"], AnyCase] = described(
        "The IEC 60255 inverse curve.", "standard"
    )
    direction: Annotated[Literal["both", "forward", "reverse"], AnyCase] = described(
        "Forward is the sensor's positive direction.", "both"
    )
    breaker_s: NonNegative = described("From the trip to the contacts' parting.", 0.0)

    @model_validator(mode="after")
    def _check_elements(self) -> Self:
        if not self.given("pickup_a", "instantaneous_a", "earth_pickup_a"):
            self.at_most_one("pickup_a", "instantaneous_a", "earth_pickup_a", required=True)
        return self


class WithRelays(WithSensors):
    """A scenario's relays."""

    relays: Annotated[list[Relay], EmptyIfBlank] = described("Overcurrent relays.", [])

    def check(self) -> None:
        super().check()
        refuse_repeated_names("relays", self.relays, set())
        for row, relay in enumerate(self.relays):
            self.check_input(f"{relay.sensor}.ia_a", _LEAST_RATE_HZ, ("relays", row, "sensor"))
            if relay.inverter:
                self.inverter_row(relay.inverter, ("relays", row, "inverter"))


class RelayState(Struct):
    """One relay, with its sliding Fourier transform."""

    sensor: int
    window: int  # samples a cycle
    lag: float  # samples by which the measured current trails a fault
    samples: Real
    pickup_a: Real
    earth_pickup_a: Real
    instantaneous_a: Real
    tms: Real
    earth_tms: Real
    exponent: Real
    curve_samples: Real
    direction: Real
    phase_done: Real
    earth_done: Real
    high_samples: Real
    is_latched: Real
    alarm: Real
    polarising: Phasor
    v_cosine: Triple  # RMS fundamentals, by phase
    v_sine: Triple
    i_cosine: Triple
    i_sine: Triple


class RelayTables(SensorTables):
    """The solver's state, with the relays."""

    relays: Table[RelayState]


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
        return 0.0, False
    excess: float = min(multiple, _HIGHEST_MULTIPLE) ** relay.exponent - 1
    rate = excess / (relay.curve_samples * tms)
    return done + rate, done + rate * relay.lag >= 1


@kernel
def _judge(lane: RelayTables, relay: RelayState) -> int:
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
def _watch(lane: RelayTables, tape: Tape, w: int) -> None:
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


@register_component
class Relays(Component):
    """Inverse-time, instantaneous and earth-fault overcurrent elements, which may be directional.

    At M times its pickup, an inverse element trips after t = TMS k / (M^a - 1) seconds, with k
    and a of IEC 60255-151. Currents are RMS fundamentals over the last cycle, as received.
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
        curves = np.array([[_CURVES[relay.curve] for relay in lane] for lane in lanes])
        window = np.round(rates / f_hz)
        memory.fill(
            {
                own.sensor: rows,
                own.window: window,
                own.lag: 0.5 * window + delays_s * rates,
                own.curve_samples: curves[..., 0] * rates,
                own.exponent: curves[..., 1],
                own.direction: [[_DIRECTIONS[relay.direction] for relay in lane] for lane in lanes],
            }
        )
        fields: Any = own.pickup_a, own.earth_pickup_a, own.instantaneous_a, own.tms, own.earth_tms
        memory.fill(
            {f: [[getattr(r, f.name) or math.inf for r in lane] for lane in lanes] for f in fields}
        )

    def alarms(self, run: Run) -> Iterable[Event]:
        instance = run.instance
        for row, relay in enumerate(instance.scenario.relays):
            if alarm := int(run.get(RelayState.alarm, row)):
                run.put({RelayState.alarm: 0}, row)
                element = _opened(instance.scenario, instance.network, instance.spots, row)
                cause = f"relay {relay.name}, {_CAUSES[alarm]}"
                yield breaker_order(element, run.time_s + relay.breaker_s, "open", cause)
