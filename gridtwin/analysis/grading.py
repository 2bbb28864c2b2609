"""What each relay and fuse saw of a run's faults, to set beside its time-current curve."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..twin.components.relay.fuse import place_of
from ..twin.components.relay.settings import Fuse, Relay
from ..twin.components.sensor.settings import spots_of
from ..twin.components.switchgear import ShortCircuit
from ..twin.io.readings.names import LEAST_SAMPLES_A_CYCLE
from ..twin.simulation.recording.recording import Recording


class Graded(NamedTuple):
    """A relay or a fuse, with the sensor that shows its current, if any does."""

    label: str  # as the causes of its events begin
    settings: Relay | Fuse
    sensor: str | None
    nominal_kv: float


class Operation(NamedTuple):
    """A trip or a melt, timed from the fault or from the reclosing before it."""

    current_a: float
    after_s: float


def graded_devices(recording: Recording) -> list[Graded]:
    scenario, network = recording.scenario, recording.network
    spots = dict(zip(recording.sensors, spots_of(scenario, network), strict=True))
    sensors = {
        tuple(spots[x.name]): x.name
        for x in scenario.sensors
        if scenario.is_at_bus(x) and scenario.rate_of(x) >= LEAST_SAMPLES_A_CYCLE * network.f_hz
    }
    found: list[tuple[str, Relay | Fuse, str | None, int]] = [
        ("relay", x, x.sensor, spots[x.sensor].bus) for x in scenario.relays if x.has_overcurrent
    ]
    for fuse in scenario.fuses:
        place = place_of(scenario, network, fuse)
        found.append(("fuse", fuse, sensors.get(place), place[1]))
    return [
        Graded(f"{kind} {x.name}", x, sensor, network.find("bus", bus).positive("vn_kv"))
        for kind, x, sensor, bus in found
    ]


def faults_of(recording: Recording) -> list[ShortCircuit]:
    faults = (x for x in recording.events if isinstance(x, ShortCircuit))
    return [x for x in faults if recording.start_s <= x.at_s < recording.duration_s]


def fault_current_a(recording: Recording, device: Graded, fault: ShortCircuit) -> float:
    """Return the highest phase's fundamental, until the fault ends or anything operates."""
    ends = [x.at_s for x in recording.events if getattr(x, "cause", None) and x.at_s > fault.at_s]
    return _current_a(recording, device, fault.at_s, min([*ends, fault.end_s or np.inf]))


def operations_of(recording: Recording, device: Graded) -> Iterator[Operation]:
    faults_s = [fault.at_s for fault in faults_of(recording)]
    closings_s = [x.at_s for x in recording.events if getattr(x, "state", None) == "closed"]
    for event in recording.events:
        label, _, why = (getattr(event, "cause", None) or "").partition(", ")
        is_by_current = why.startswith(("inverse", "instantaneous", "earth", "melted"))
        is_on_a_fault = min(faults_s, default=np.inf) < event.at_s <= recording.duration_s
        if label == device.label and is_by_current and is_on_a_fault:
            from_s = max(at_s for at_s in (*faults_s, *closings_s) if at_s < event.at_s)
            current_a = _current_a(recording, device, from_s, event.at_s, why.startswith("earth"))
            yield Operation(current_a, event.at_s - from_s)


def _current_a(
    recording: Recording, device: Graded, from_s: float, until_s: float, is_earth: bool = False
) -> float:
    if device.sensor is None:
        return np.nan
    meter, cycle_s = recording.meter(device.sensor, truth=True), 1 / recording.network.f_hz
    phases = (meter.read(f"i{phase}_h1_a") for phase in "abc")
    current_a = 3 * meter.read("i_zero_a") if is_earth else np.max([*phases], axis=0)
    if (is_whole := (meter.t_s >= from_s + cycle_s) & (meter.t_s <= until_s)).any():
        return float(np.median(current_a[is_whole]))
    is_near = (meter.t_s >= from_s) & (meter.t_s <= until_s + cycle_s)  # it lasted under a cycle
    return float(current_a[is_near].max(initial=0))
