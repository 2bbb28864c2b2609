"""The part of a scenario that no component owns. Each component extends it with its own keys."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, model_validator

from ..core.errors import Place, ScenarioError, at_place, suggest
from ..core.registry import suggest_kind
from .agents import Agents
from .changes import Boundary, Grid, LoadChange, OpenElement
from .fields import EmptyIfBlank, LinkSettings, Positive, Section, described
from .hil import Hil
from .monitoring import Expectation, Monitor
from .observers import ObserverSettings
from .tasks import Episode, TaskSettings
from .units import RESERVED_KEYS, SECTIONS, DeviceSettings, Unit, refuse_repeated_names, row_named
from .validation import validate
from .watermark import Watermark

VERSION = 1
DEFAULT_STEP_S = 50e-6


class CommandLink(LinkSettings):
    """The link that `Twin.command` and environments send set-points over."""

    rate_hz: Positive | None = described("Packets a second; a command waits for the next.", None)


class BaseScenario(Section):
    """A network, how long it runs, and what is done with the run."""

    model_config = ConfigDict(extra="allow")  # for plug-ins' sections

    version: Literal[1] = described("The format's version.", VERSION)
    description: str = described("A line for `gridtwin list` and reports.", "")
    network: Any = described(
        "A pandapower or MATPOWER file beside this one, a name in pandapower.networks, "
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
    boundary: Boundary | None = described("Leaves the network beyond it to pandapower.", None)
    commands: CommandLink | None = described("The link for commands from Python.", None)
    monitor: Monitor | None = described(
        "The operator's checks; `{}` shows their alarms in summaries.", None
    )
    observers: Annotated[list[ObserverSettings], EmptyIfBlank] = described(
        "Diagnosers that watch.", []
    )
    watermark: Watermark | None = described(
        "A secret dither that observers look for in their sensors.", None
    )
    agents: Agents | None = described("An attacker, a defender or a controller.", None)
    task: TaskSettings | None = described("Settings of the environments.", None)
    episode: Episode | None = described("What agents did in an exported episode.", None)
    hil: Hil | None = described("The link to outside equipment.", None)
    expect: Annotated[list[Expectation], EmptyIfBlank] = described("What must hold.", [])

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        RESERVED_KEYS.update(dir(cls), cls.model_fields)

    @model_validator(mode="before")
    @classmethod
    def _check_sections(cls, tree: Any) -> Any:
        for key in sorted(tree.keys() - cls.__pydantic_fields__) if isinstance(tree, dict) else ():
            if (component := SECTIONS.get(key)) is None:
                hint = suggest_kind(key, [*cls.model_fields, *SECTIONS])
                raise ScenarioError((key,), f"unknown key{hint}")
            tree = tree | {key: _checked_list(component.Settings, key, tree[key] or [])}
        return tree

    @property
    def solver_step_s(self) -> float:
        return self.step_s or DEFAULT_STEP_S

    @property
    def sections(self) -> dict[str, list[DeviceSettings]]:
        """The plug-in devices, under their top-level keys."""
        return self.model_extra or {}

    @property
    def bus_devices(self) -> list[DeviceSettings]:
        return [device for section in self.sections.values() for device in section]

    @property
    def devices(self) -> Sequence[Unit]:
        """What the key `device` can name."""
        return self.bus_devices

    @property
    def units(self) -> Sequence[Unit]:
        """What can be commanded."""
        return self.devices

    def device(self, name: str, place: Place = ()) -> Unit:
        devices = self.devices
        return devices[row_named("device", name, devices, place)]

    def set_points_of(self, name: str, place: Place = ()) -> tuple[str, ...]:
        """Return the keys that an inverter or a device can be told."""
        units = self.units
        unit = units[row_named("inverter or device", name, units, place)]
        return kind.set_points if (kind := self._kind_of(unit)) else unit.set_points()

    def own_signals_of(self, name: str) -> tuple[str, ...]:
        """Return the channels of a sensor inside a device."""
        unit = self.device(name)
        return kind.signals if (kind := self._kind_of(unit)) else unit.own_signals()

    def _kind_of(self, unit: Unit) -> Any:
        keys = (key for key, section in self.sections.items() if unit in section)
        return next(map(SECTIONS.find, keys), None)

    def check_set_point(self, name: str, key: str, place: Place = ()) -> None:
        if key not in (known := self.set_points_of(name, place)):
            raise ScenarioError(place, f"{name} takes no {key}{suggest(None, known)}")

    def check(self) -> None:
        """Raise if its parts do not fit together. Extensions add checks that need no network."""
        if self.duration_s < (step_s := self.solver_step_s):
            raise ScenarioError(("duration_s",), f"is shorter than one step ({step_s:g} s)")
        if self.sections:
            names = {unit.name for unit in self.units if not isinstance(unit, DeviceSettings)}
            for key, section in self.sections.items():
                refuse_repeated_names(key, section, names)

    def check_within_run(self, time_s: float, place: Place) -> None:
        if time_s > self.duration_s:
            cause = f"is {time_s:g}, after the run ends (duration_s: {self.duration_s:g})"
            raise ScenarioError(place, cause)


def _checked_list(model: type[Section], key: str, items: Any) -> list[Section]:
    if not isinstance(items, list):
        raise ScenarioError((key,), "should be a list")
    checked = []
    for row, item in enumerate(items):
        with at_place(key, row):
            checked.append(validate(model, item))
    return checked
