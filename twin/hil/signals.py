"""The signal map: what each role sends and receives, and what a number on the wire is worth."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ..components.scenario import Scenario
from ..core.errors import Place, ScenarioError, suggest
from ..scenario.fields import AtElement
from ..scenario.hil import Hil, Signal

TIME, READY, RESET, IS_CONNECTED = "t_s", "ready", "reset", "connected"
BOUNDARY_POWER = ("boundary.p_w", "boundary.q_var")
THEVENIN = ("boundary.emf_v", "boundary.emf_deg", "boundary.r_ohm", "boundary.x_ohm")

_SI_UNITS = {
    "v": "V", "a": "A", "w": "W", "var": "var", "hz": "Hz", "s": "s", "ohm": "ohm",
    "deg": "deg", "pu": "pu", "c": "degC", "m2": "W/m2",
}  # fmt: skip
_PREFIXES = {"": 1.0, "m": 1e-3, "k": 1e3, "M": 1e6}
_OTHER_UNITS = {"deg": {"rad": math.degrees(1)}, "pu": {"%": 0.01}}
_EXCHANGES_HZ, _MODBUS_EXCHANGES_HZ = 1000.0, 50.0
_WATCHDOG_S, _WATCHDOG_EXCHANGES = 0.5, 3


class Wire(NamedTuple):
    """A signal, checked. Its value in SI units is the number on the wire times `factor`."""

    spec: Signal
    place: Place
    unit: str
    factor: float

    @property
    def name(self) -> str:
        return self.spec.name


def breaker_of(name: str) -> dict[str, int | str] | None:
    """Return the element of a name such as `line.3.closed`, as an event would name it."""
    kind, _, rest = name.partition(".")
    element, _, key = rest.rpartition(".")
    if key != "closed" or not element:
        return None
    is_index = element.isascii() and element.isdigit() and kind != "inverter"
    return {kind: int(element) if is_index else element}


class SignalMap:
    """The signals that a scenario's `hil` section sends and receives."""

    def __init__(self, scenario: Scenario) -> None:
        if scenario.hil is None:
            raise ScenarioError((), "has no hil section, such as hil: {role: plant, udp: {}}")
        self.scenario, self.settings = scenario, scenario.hil
        settings, sensors = self.settings, [sensor.name for sensor in scenario.sensors]
        if settings.role == "coupled" and not scenario.boundary:
            raise ScenarioError(("hil", "role"), "coupled needs a boundary in the scenario")
        powers = [
            f"{unit.name}.{key}"
            for unit in scenario.inverters
            for key in ("p_w", "q_var")
            if key in scenario.set_points_of(unit.name)
        ]
        defaults: dict[str, tuple[Sequence[str], Sequence[str]]] = {
            "plant": (sensors, ()),
            "monitor": ((), sensors),
            "coupled": (BOUNDARY_POWER, THEVENIN),
            "remote": (powers, sensors),
        }
        sent, received = defaults[settings.role]
        self.sent = self._wires("send", sent, settings.role == "remote")
        self.received = self._wires("receive", received, settings.holds_plant)
        self._check_needs()
        self.rate_hz = self._exchange_rate() if settings.holds_plant else self._sample_rate()
        self.watchdog_s = settings.watchdog_s or max(
            _WATCHDOG_S, _WATCHDOG_EXCHANGES / self.rate_hz
        )

    def _wires(self, key: str, default: Sequence[str], are_commands: bool) -> list[Wire]:
        given: list[Signal] | None = getattr(self.settings, key)
        wires: dict[str, Wire] = {}
        for row, spec in enumerate([Signal(name=x) for x in default] if given is None else given):
            place: Place = ("hil", key) if given is None else ("hil", key, row)
            for one in [spec] if are_commands else self._channels(spec, place):
                if one.name in wires:
                    raise ScenarioError(place, f"{one.name} is listed twice")
                self._check_name(one.name, key, are_commands, place)
                if not are_commands and (limits := one.given("min", "max", "max_per_s", "safe")):
                    raise ScenarioError((*place, limits[0]), "applies to a command")
                wires[one.name] = Wire(one, place, *_unit(one, place))
        return list(wires.values())

    def _channels(self, spec: Signal, place: Place) -> list[Signal]:
        """Return a signal itself, or for a sensor one signal a channel."""
        if "." in spec.name or spec.name in (TIME, READY, IS_CONNECTED):
            return [spec]
        sensor = self.scenario.sensors[self.scenario.sensor_row(spec.name, place)]
        if own := spec.given("unit", "address", "column"):
            raise ScenarioError((*place, own[0]), "applies to one signal, not to a whole sensor")
        names = (f"{sensor.name}.{channel}" for channel in self.scenario.channels_of(sensor))
        return [spec.model_copy(update={"name": name}) for name in names]

    def _check_name(self, name: str, key: str, is_command: bool, place: Place) -> None:
        if name in _own_names(self.settings, key):
            return
        if (breaker := breaker_of(name)) and (is_command or self.settings.holds_plant):
            if (kind := next(iter(breaker))) not in AtElement.KINDS:
                raise ScenarioError(
                    place, f"{kind!r} has no breaker{suggest(kind, AtElement.KINDS)}"
                )
        elif is_command:
            owner, _, set_point = name.partition(".")
            self.scenario.check_set_point(owner, set_point, place)
        else:
            self.scenario.signal_position(name, place)

    def _check_needs(self) -> None:
        settings, names = self.settings, [wire.name for wire in self.received]
        if settings.role == "coupled" and not set(THEVENIN[:2]) <= set(names):
            raise ScenarioError(("hil", "receive"), f"needs {' and '.join(THEVENIN[:2])}")
        if not set(names) - {READY, IS_CONNECTED} and (
            settings.lockstep or not settings.holds_plant
        ):
            raise ScenarioError(("hil", "receive"), "needs at least one signal from the peer")
        if settings.role == "remote" and not self.sent:
            raise ScenarioError(("hil", "send"), "needs at least one command")

    def _exchange_rate(self) -> float:
        settings, step_s = self.settings, self.scenario.solver_step_s
        is_modbus = settings.modbus_server or settings.modbus_client
        usual_hz = _MODBUS_EXCHANGES_HZ if is_modbus else _EXCHANGES_HZ
        steps = 1 / ((settings.rate_hz or usual_hz) * step_s)
        whole = max(round(steps), 1)
        if settings.rate_hz and abs(steps - whole) > 1e-6 * steps:
            cause = (
                f"must give a whole number of {step_s:g} s steps an exchange, as "
                f"{1 / (whole * step_s):.7g} does; or change step_s"
            )
            raise ScenarioError(("hil", "rate_hz"), cause)
        return 1 / (whole * step_s)

    def _sample_rate(self) -> float:
        scenario, names = self.scenario, {wire.name.partition(".")[0] for wire in self.received}
        rates = {s.name: scenario.rate_of(s) for s in scenario.sensors if s.name in names}
        rate_hz = self.settings.rate_hz or next(iter(rates.values()))
        for name, own_hz in rates.items():
            if own_hz != rate_hz:
                cause = (
                    f"sensor {name} has a rate_hz of {own_hz:g}, but the stream has {rate_hz:g}; "
                    "give each received sensor the sender's rate"
                )
                raise ScenarioError(("hil", "receive"), cause)
        return rate_hz


def _own_names(settings: Hil, key: str) -> Sequence[str]:
    """Return the names that a role has beside sensors' signals, set-points and breakers."""
    names: dict[tuple[str, str], Sequence[str]] = {
        ("plant", "send"): (TIME,),
        ("coupled", "send"): (TIME, *BOUNDARY_POWER),
        ("coupled", "receive"): THEVENIN,
        ("remote", "send"): (RESET,),
        ("remote", "receive"): (READY, IS_CONNECTED),
    }
    return names.get((settings.role, key), ())


def _unit(spec: Signal, place: Place) -> tuple[str, float]:
    si = _SI_UNITS.get(spec.name.rpartition("_")[2], "")
    units = {si: 1.0} | _OTHER_UNITS.get(si, {})
    if si in ("V", "A", "W", "var", "Hz", "s", "ohm"):
        units = {prefix + si: factor for prefix, factor in _PREFIXES.items()}
    # Only a prefix's case matters: mW is not MW.
    spellings = {(u[:1] if u[1:] == si and u[:1] in "mM" else "", u.lower()): u for u in units}
    text = si if spec.unit is None else spec.unit.strip()
    unit = spellings.get((text[:1] if text[:1] in "mM" else "", text.lower()))
    if unit is None:
        cause = f"{spec.name} cannot be in {text!r}{suggest(None, filter(None, units))}"
        raise ScenarioError((*place, "unit"), f"{cause}; scale gives any other factor")
    return unit, units[unit] * spec.scale
