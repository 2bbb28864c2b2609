"""The checks between the parts of a scenario that need no network."""

import math

from ..core.errors import Place, ScenarioError
from .schema import Scenario, check_event_type

LONGEST_INVERTER_STEP_S = 250e-6
_LEAST_RELAY_RATE_HZ = 600.0
_LEAST_CONTROLLER_RATE_HZ = 20.0


def check_consistency(scenario: Scenario) -> None:
    """Raise if the parts of the scenario do not fit together."""
    for key in ("inverters", "sensors", "relays"):
        seen = set()
        for row, item in enumerate(getattr(scenario, key)):
            if item.name in seen:
                raise ScenarioError((key, row, "name"), f"{item.name!r} is used twice")
            seen.add(item.name)
    _check_step(scenario)
    _check_equipment(scenario)
    for key in ("events", "attacks"):
        for row, action in enumerate(getattr(scenario, key)):
            _check_within_run(scenario, (key, row, "at_s"), action.at_s)
            scenario.check_action(action, (key, row))
    for row, observer in enumerate(scenario.observers):
        if observer.sensor:
            scenario.sensor_row(observer.sensor, ("observers", row, "sensor"))
    for row, expectation in enumerate(scenario.expect):
        if expectation.verdict and not scenario.observers:
            raise ScenarioError(("expect", row, "verdict"), "needs an entry under observers")
        if expectation.signal:
            scenario.signal_position(expectation.signal, ("expect", row, "signal"))
        if expectation.matches and not expectation.matches.endswith(".parquet"):
            raise ScenarioError(("expect", row, "matches"), "should name a .parquet file")
        check_event_type(expectation.event, ("expect", row, "event"))
        _check_within_run(scenario, ("expect", row, "from_s"), expectation.from_s)


def _check_equipment(scenario: Scenario) -> None:
    names = {unit.name for unit in scenario.inverters}
    for row, unit in enumerate(scenario.inverters):
        scenario.set_points_of(unit.name, ("inverters", row, "control"))
        for k, device in enumerate(unit.dc.devices if unit.dc else ()):
            if device.name in names:
                place: Place = ("inverters", row, "dc", "devices", k, "name")
                raise ScenarioError(place, f"{device.name!r} is used twice")
            names.add(device.name)
    for row, sensor in enumerate(scenario.sensors):
        if sensor.device:
            scenario.device(sensor.device, ("sensors", row, "device"))
        elif sensor.inverter:
            scenario.check_inverter(
                sensor.inverter, ("sensors", row, "inverter"), sensor.side == "dc"
            )
    for row, profile in enumerate(scenario.profiles):
        if profile.device:
            scenario.check_set_point(profile.device, "irradiance_w_m2", ("profiles", row, "device"))
    for row, relay in enumerate(scenario.relays):
        _check_feed(scenario, relay.sensor, "ia_a", _LEAST_RELAY_RATE_HZ, ("relays", row, "sensor"))
    if controller := scenario.controller:
        for key, channel in (("sensor", "ia_a"), ("grid_sensor", "va_v")):
            place = ("controller", key)
            _check_feed(
                scenario, getattr(controller, key), channel, _LEAST_CONTROLLER_RATE_HZ, place
            )


def _check_feed(scenario: Scenario, name: str, channel: str, least_hz: float, place: Place) -> None:
    row, _ = scenario.signal_position(f"{name}.{channel}", place)
    if scenario.rate_of(scenario.sensors[row]) < least_hz:
        raise ScenarioError(place, f"sensor {name} needs a rate_hz of at least {least_hz:g}")


def _check_within_run(scenario: Scenario, place: Place, time_s: float) -> None:
    if time_s > scenario.duration_s:
        cause = f"is {time_s:g}, after the run ends (duration_s: {scenario.duration_s:g})"
        raise ScenarioError(place, cause)


def _check_step(scenario: Scenario) -> None:
    step_s = scenario.solver_step_s
    if scenario.duration_s < step_s:
        raise ScenarioError(("duration_s",), f"is shorter than one step ({step_s:g} s)")
    for unit in scenario.inverters:
        longest_s = 0.25 / unit.carrier_hz if unit.bridge == "switching" else math.inf
        longest_s = min(longest_s, LONGEST_INVERTER_STEP_S)
        if step_s > longest_s * 1.001:
            cause = f"is {step_s:g}, too long for {unit.name}; use {longest_s:g} or less"
            raise ScenarioError(("step_s",), cause)
    for row, sensor in enumerate(scenario.sensors):
        if scenario.rate_of(sensor) * step_s > 1 + 1e-9:
            cause = f"is above the solver's {1 / step_s:g} steps a second; shorten step_s"
            raise ScenarioError(("sensors", row, "rate_hz"), cause)
