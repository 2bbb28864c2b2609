"""One scenario with every random value drawn, and the look-up of its parts by name."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from ..core.errors import Place, ScenarioError, suggest
from ..core.signals import CHANNELS, COLUMNS, DC_CHANNELS, VOLTAGE_CHANNELS, Channel
from .agents import Agents
from .attacks import AnyAttack, Attack, ChannelAttack, Replay, StealthyInjection
from .distributions import draw, mark_distributions
from .equipment import CommandLink, Grid, Inverter, Sensor
from .events import (
    EVENT_TYPES,
    AnyEvent,
    DcShort,
    Event,
    LoadChange,
    OpenElement,
    Request,
    SetPointChange,
)
from .fields import Positive, Section, described
from .hil import Hil
from .monitoring import Expectation, Monitor
from .observers import ObserverSettings
from .sampling import Sampling
from .storage import AnyDevice, HydrogenTank, Pv
from .supervision import Boundary, Controller, Generator, Profile, Relay
from .tasks import Episode, TaskSettings
from .trees import Origin, plain
from .validation import validate

VERSION = 1
DEFAULT_STEP_S = 50e-6
DEFAULT_RATE_HZ = 2000.0
_STEPS_PER_CARRIER = 20

EmptyIfBlank = BeforeValidator(lambda value: [] if value is None else value)


class Scenario(Section):
    """A network, what is added to it, and what happens to it."""

    version: Literal[1] = described("The format's version.", VERSION)
    description: str = described("A line for `gridtwin list` and reports.", "")
    network: Any = described(
        "A pandapower JSON file beside this one, a name in pandapower.networks, "
        "or a mapping of `name` and that function's arguments."
    )
    duration_s: Positive = described("Length of the run.", 1.0, le=1e6)
    step_s: Positive | None = described(
        "The solver's step; by default 50e-6, or less for a switching bridge.",
        None,
        ge=1e-8,
        le=1e-3,
    )
    loads: Annotated[list[LoadChange], EmptyIfBlank] = described(
        "Changes to loads, sgens and storage before the run; `scale` alone acts on every load.", []
    )
    start_open: Annotated[list[OpenElement], EmptyIfBlank] = described(
        "Switches and other elements that are open from the start, which is settled without them.",
        [],
    )
    grids: Annotated[list[Grid], EmptyIfBlank] = described("Changes to external grids.", [])
    generators: Annotated[list[Generator], EmptyIfBlank] = described("Settings of gens.", [])
    profiles: Annotated[list[Profile], EmptyIfBlank] = described("Time series from files.", [])
    boundary: Boundary | None = described("Leaves the network beyond it to pandapower.", None)
    inverters: Annotated[list[Inverter], EmptyIfBlank] = described("Inverters to add.", [])
    sensors: Annotated[list[Sensor], EmptyIfBlank] = described(
        "What is recorded; by default `pcc` on the first grid, and a sensor on each inverter.", []
    )
    controller: Controller | None = described("The central controller.", None)
    commands: CommandLink | None = described("The link for commands from Python.", None)
    monitor: Monitor | None = described(
        "The operator's checks; `{}` shows their alarms in summaries.", None
    )
    relays: Annotated[list[Relay], EmptyIfBlank] = described("Overcurrent relays.", [])
    events: Annotated[list[Event], EmptyIfBlank] = described("What happens to the plant.", [])
    attacks: Annotated[list[Attack], EmptyIfBlank] = described("What happens to the data.", [])
    observers: Annotated[list[ObserverSettings], EmptyIfBlank] = described(
        "Diagnosers that watch.", []
    )
    agents: Agents | None = described("An attacker, a defender or a controller.", None)
    task: TaskSettings | None = described("Settings of the environments.", None)
    episode: Episode | None = described("What agents did in an exported episode.", None)
    hil: Hil | None = described("The link to outside equipment.", None)
    expect: Annotated[list[Expectation], EmptyIfBlank] = described("What must hold.", [])

    @property
    def solver_step_s(self) -> float:
        if self.step_s is not None:
            return self.step_s
        carrier_hz = max(
            (u.carrier_hz for u in self.inverters if u.bridge == "switching"), default=1
        )
        return DEFAULT_STEP_S / math.ceil(DEFAULT_STEP_S * _STEPS_PER_CARRIER * carrier_hz - 1e-9)

    @property
    def dc_devices(self) -> list[AnyDevice]:
        return [device for unit in self.inverters if unit.dc for device in unit.dc.devices]

    def device(self, name: str, place: Place = ()) -> AnyDevice:
        devices = self.dc_devices
        return devices[_row_named("DC device", name, devices, place)]

    def channels_of(self, sensor: Sensor) -> tuple[Channel, ...]:
        if sensor.device and not isinstance(self.device(sensor.device), Pv):
            return (*DC_CHANNELS, "soc_pu")
        if sensor.device or sensor.side == "dc":
            return DC_CHANNELS
        return CHANNELS if sensor.target else VOLTAGE_CHANNELS

    def set_points_of(self, name: str, place: Place = ()) -> tuple[str, ...]:
        """Return the keys that an inverter or a DC device can be told."""
        from ..devices.controls import LAWS  # here, so that reading a scenario needs no numba

        units: list[Inverter | AnyDevice] = [*self.inverters, *self.dc_devices]
        unit = units[_row_named("inverter or DC device", name, units, place)]
        if isinstance(unit, Inverter):
            if unit.control not in LAWS:
                raise ScenarioError(
                    place, f"{unit.control!r} is unknown{suggest(unit.control, LAWS)}"
                )
            return LAWS[unit.control].set_points
        weather = ("irradiance_w_m2", "temperature_c") if isinstance(unit, Pv) else ()
        return () if isinstance(unit, HydrogenTank) else ("p_w", "automatic", *weather)

    def rate_of(self, sensor: Sensor) -> float:
        return sensor.rate_hz or min(DEFAULT_RATE_HZ, 1 / self.solver_step_s)

    def sampling_of(self, sensor: Sensor, f_hz: float) -> Sampling:
        is_instant, is_dc = sensor.sampling == "instant", bool(sensor.device) or sensor.side == "dc"
        return Sampling.of(self.rate_of(sensor), self.solver_step_s, f_hz, is_instant, is_dc)

    def inverter_row(self, name: str, place: Place = ()) -> int:
        return _row_named("inverter", name, self.inverters, place)

    def sensor_row(self, name: str, place: Place = ()) -> int:
        return _row_named("sensor", name, self.sensors, place)

    def signal_position(self, signal: str, place: Place = ()) -> tuple[int, int]:
        """Return the sensor's row and the channel's column for a name such as `pcc.v_v`."""
        sensor, _, channel = signal.partition(".")
        row = self.sensor_row(sensor, place)
        return row, self._channel_column(self.sensors[row], channel, place)

    def check_action(self, action: AnyEvent | AnyAttack, place: Place) -> None:
        if isinstance(action, AnyAttack):
            self._check_attack(action, place)
        if (name := getattr(action, "inverter", None)) is not None:
            self.check_inverter(name, (*place, "inverter"), needs_dc=isinstance(action, DcShort))
        if (device := getattr(action, "device", None)) is not None:
            self.device(device, (*place, "device"))
        for key in action.changes if isinstance(action, SetPointChange) else ():
            self.check_set_point(str(name or device), key, (*place, key))
        if isinstance(action, Request) and not self.controller:
            raise ScenarioError(place, f"{action.type} needs a controller")
        if action.end_s is not None and action.end_s - action.at_s < 0.999 * self.solver_step_s:
            raise ScenarioError(place, f"lasts less than one step ({self.solver_step_s:g} s)")

    def check_set_point(self, name: str, key: str, place: Place = ()) -> None:
        if key not in (known := self.set_points_of(name, place)):
            raise ScenarioError(place, f"{name} takes no {key}{suggest(None, known)}")

    def check_inverter(self, name: str, place: Place, needs_dc: bool) -> None:
        if not self.inverters[self.inverter_row(name, place)].dc and needs_dc:
            raise ScenarioError(place, f"{name} has a stiff DC source; give it a dc section")

    def _channel_column(self, sensor: Sensor, channel: str, place: Place) -> int:
        if channel not in (known := self.channels_of(sensor)):
            hint = suggest(channel, known)
            if channel in CHANNELS and known == VOLTAGE_CHANNELS:
                hint = "; it names no line or other element, so it measures voltage only"
            raise ScenarioError(place, f"sensor {sensor.name} has no channel {channel!r}{hint}")
        return COLUMNS[channel]

    def _check_attack(self, attack: AnyAttack, place: Place) -> None:
        check_event_type(attack.after, (*place, "after"))
        for name in attack.sensors or () if isinstance(attack, StealthyInjection) else ():
            self.sensor_row(name, (*place, "sensors"))
        if not isinstance(attack, ChannelAttack) or not attack.sensor:
            return
        sensor = self.sensors[self.sensor_row(attack.sensor, (*place, "sensor"))]
        for channel in attack.channels or ():
            self._channel_column(sensor, channel, (*place, "channels"))
        if isinstance(attack, Replay) and not attack.after and attack.delay_s > attack.at_s + 1e-9:
            cause = f"is {attack.delay_s:g}, but only {attack.at_s:g} s are recorded by at_s"
            raise ScenarioError((*place, "delay_s"), cause)


def check_event_type(name: str | None, place: Place) -> None:
    if name is not None and name not in EVENT_TYPES:
        raise ScenarioError(place, f"{name!r} is no type of event{suggest(name, EVENT_TYPES)}")


def _row_named(
    kind: str, name: str, items: Sequence[Inverter | Sensor | AnyDevice], place: Place
) -> int:
    names = [item.name for item in items]
    if name not in names:
        raise ScenarioError(place, f"no {kind} is named {name!r}{suggest(name, names)}")
    return names.index(name)


class Action(Section):
    """Wraps one event or attack, to validate it outside a scenario."""

    action: Annotated[AnyEvent | AnyAttack, Field(discriminator="type")]


def validate_action(action: Mapping[str, Any], seed: int, stream: str) -> AnyEvent | AnyAttack:
    """Draw and check an event or attack that is given in code."""
    tree, _ = plain(action, Origin("the action", Path()))
    try:
        return validate(
            Action, {"action": draw(mark_distributions(tree, stream=stream), seed)}
        ).action
    except ScenarioError as error:
        raise ScenarioError(error.place[error.place[:1] == ("action",) :], error.cause) from None
