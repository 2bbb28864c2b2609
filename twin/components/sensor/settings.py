"""A sensor as a scenario describes it, and the look-up of signals by name."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ...core.errors import Place, ScenarioError, suggest
from ...core.signals import CHANNELS, COLUMNS, DC_CHANNELS, VOLTAGE_CHANNELS
from ...network.network import Network
from ...network.references import live_bus
from ...network.rows import Element
from ...scenario.fields import (
    AnyCase,
    AtElement,
    ChannelName,
    EmptyIfBlank,
    LinkSettings,
    Name,
    Positive,
    Reference,
    Share,
    described,
)
from ...scenario.units import refuse_repeated_names, row_named
from ..base.assembly import Spot
from ..inverter.dc.device import DcDevice
from ..inverter.settings import WithInverters
from .sampling import Sampling
from .transducers import Transducers

DEFAULT_RATE_HZ = 2000.0


class Sensor(LinkSettings, AtElement):
    """Measures a bus's voltage, and the current of the element named beside it."""

    name: Name = described("The first part of its signals' names.")
    bus: Reference | None = described("The bus; by default the element's first.", None)
    device: Name | None = described(
        "A device on a DC bus, or a plug-in's, instead of an element.", None
    )
    rate_hz: Positive | None = described(
        "Samples a second; by default 2000, or one a step if that is fewer.", None, ge=1e-3
    )
    sampling: Annotated[Literal["filtered", "instant"], AnyCase] = described(
        "Whether a sample is the mean since the one before, or the value at its instant.",
        "filtered",
    )
    noise_pu: Share = described("Standard deviation of noise, as a share of full scale.", 0.0)
    bits: Annotated[int, Field(ge=2, le=32)] | None = described(
        "Resolution across plus and minus full scale.", None
    )
    full_scale: dict[ChannelName, Positive] = described("Full scale of any channel, by name.", {})
    voltage: Transducers | None = described("Errors and saturation of its voltages.", None)
    current: Transducers | None = described("Errors and saturation of its currents.", None)
    side: Annotated[Literal["bus", "bridge", "dc", "internal"], AnyCase] = described(
        "On an inverter: at its bus, between bridge and filter, or on its DC bus. "
        "On a rectifier: at its bus, or on its DC load. "
        "On a plug-in device: at its bus, or its own signals.",
        "bus",
    )

    @property
    def has_errors(self) -> bool:
        return self.voltage is not None or self.current is not None

    @model_validator(mode="after")
    def _check_place(self) -> Self:
        self.at_most_one("device", "bus")
        self.at_most_one("device", *self.KINDS)
        if self.bus is None and self.target is None and self.device is None:
            raise ScenarioError((), "needs a bus, or an element such as line or inverter")
        if self.side == "internal" and self.device is None:
            raise ScenarioError(("side",), "internal needs a device")
        if self.side == "bridge" and self.inverter is None:
            raise ScenarioError(("side",), "bridge needs an inverter")
        if self.side == "dc" and self.inverter is None and self.load is None:
            raise ScenarioError(("side",), "dc needs an inverter, or a load that is a rectifier")
        return self


class WithSensors(WithInverters):
    """A scenario's sensors."""

    sensors: Annotated[list[Sensor], EmptyIfBlank] = described(
        "What is recorded; by default `pcc` on the first grid, and a sensor on each inverter.", []
    )

    def sensor_row(self, name: str, place: Place = ()) -> int:
        return row_named("sensor", name, self.sensors, place)

    def is_inside(self, sensor: Sensor) -> bool:
        """Say whether a sensor reads a unit's own signals, and not three phases."""
        if sensor.device and sensor.side == "bus":
            return isinstance(self.device(sensor.device), DcDevice)
        return sensor.side in ("dc", "internal")

    def is_at_bus(self, sensor: Sensor) -> bool:
        """Say whether a sensor measures the three phases at a bus of the network."""
        return sensor.side == "bus" and not self.is_inside(sensor)

    def channels_of(self, sensor: Sensor) -> tuple[str, ...]:
        if self.is_inside(sensor):
            return self.own_signals_of(sensor.device) if sensor.device else DC_CHANNELS
        return CHANNELS if sensor.target or sensor.device else VOLTAGE_CHANNELS

    def rate_of(self, sensor: Sensor) -> float:
        return sensor.rate_hz or min(DEFAULT_RATE_HZ, 1 / self.solver_step_s)

    def sampling_of(self, sensor: Sensor, f_hz: float) -> Sampling:
        is_instant, is_inside = sensor.sampling == "instant", self.is_inside(sensor)
        return Sampling.of(self.rate_of(sensor), self.solver_step_s, f_hz, is_instant, is_inside)

    def signal_position(self, signal: str, place: Place = ()) -> tuple[int, int]:
        """Return the sensor's row and the channel's column for a name such as `pcc.v_v`."""
        sensor, _, channel = signal.partition(".")
        row = self.sensor_row(sensor, place)
        if channel not in (known := self.channels_of(self.sensors[row])):
            hint = suggest(channel, known)
            if channel in CHANNELS and known == VOLTAGE_CHANNELS:
                hint = "; it names no line or other element, so it measures voltage only"
            raise ScenarioError(place, f"sensor {sensor} has no channel {channel!r}{hint}")
        return row, COLUMNS[channel]

    def check_input(self, signal: str, least_hz: float, place: Place) -> None:
        """Check that a signal exists, and is sampled often enough for what reads it."""
        sensor = self.sensors[self.signal_position(signal, place)[0]]
        if self.rate_of(sensor) < least_hz:
            raise ScenarioError(
                place, f"sensor {sensor.name} needs a rate_hz of at least {least_hz:g}"
            )

    def _check_errors(self, sensor: Sensor, place: Place) -> None:
        channels = self.channels_of(sensor)
        for key, wave, level in (("voltage", "va_v", "vdc_v"), ("current", "ia_a", "idc_a")):
            if (errors := getattr(sensor, key)) is None or wave in channels:
                continue
            if sensor.side == "internal" or level not in channels:
                raise ScenarioError((*place, key), f"sensor {sensor.name} measures no {key}")
            if any(errors.phase_error_deg) or any(len(set(x)) > 1 for x in errors.numbers):
                raise ScenarioError((*place, key), f"sensor {sensor.name} is on DC, with no phases")

    def check(self) -> None:
        super().check()
        refuse_repeated_names("sensors", self.sensors, set())
        step_s = self.solver_step_s
        for row, sensor in enumerate(self.sensors):
            if (sensor.rate_hz or 0) * step_s > 1 + 1e-9:
                cause = f"is above the solver's {1 / step_s:g} steps a second; shorten step_s"
                raise ScenarioError(("sensors", row, "rate_hz"), cause)
            if sensor.device:
                self.device(sensor.device, ("sensors", row, "device"))
                if sensor.side == "internal" and not self.channels_of(sensor):
                    raise ScenarioError(("sensors", row, "side"), f"{sensor.device} has no signals")
            elif sensor.inverter:
                self.check_inverter(
                    sensor.inverter, sensor.side == "dc", ("sensors", row, "inverter")
                )
            if sensor.has_errors:
                self._check_errors(sensor, ("sensors", row))


def load_unit(element: Element) -> str:
    """Name a load for `Component.metering`, unlike any inverter or device."""
    return f"{element.kind}:{element.key}"


def spots_of(scenario: WithSensors, network: Network) -> tuple[Spot, ...]:
    """Return where each sensor sits."""
    return tuple(
        _spot(scenario, network, s, ("sensors", k)) for k, s in enumerate(scenario.sensors)
    )


def phases_of(scenario: WithSensors, network: Network, spot: Spot) -> str:
    """Return the phases that a sensor measures: its element's, or else its bus's."""
    there = network.phases(Element("bus", spot.bus))
    own = network.phases(spot.element, spot.bus) if spot.element else there
    return "".join(phase for phase in own if phase in there) or there or "abc"


def _host(scenario: WithSensors, name: str) -> tuple[Element, int | str]:
    """Return the inverter or plug-in device that has or is a unit of this name, and its bus."""
    for unit in scenario.inverters:
        if unit.name == name or (unit.dc and any(x.name == name for x in unit.dc.devices)):
            return Element("inverter", unit.name), unit.bus
    return Element("device", name), next(x.bus for x in scenario.bus_devices if x.name == name)


def _spot(scenario: WithSensors, network: Network, sensor: Sensor, place: Place) -> Spot:
    element, buses = None, []
    if name := sensor.inverter or sensor.device:
        element, at = _host(scenario, name)
        buses = [network.find("bus", at).element.key]
    elif target := sensor.target:
        row = network.find(*target, (*place, target[0]))
        element, buses = row.element, list(row.buses)
    bus = live_bus(network, buses[0] if sensor.bus is None else sensor.bus, (*place, "bus"))
    if element and bus.element.key not in buses:
        ends = " and ".join(network.mention(Element("bus", key)) for key in buses)
        cause = f"{network.mention(element)} does not touch {bus}; it is at {ends}"
        raise ScenarioError((*place, "bus"), cause)
    return Spot(element, int(bus.element.key))
