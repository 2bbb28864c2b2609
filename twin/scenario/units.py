"""The named things that events, commands and sensors can address."""

from collections.abc import Sequence
from typing import Any

from ..core.errors import Place, ScenarioError, suggest
from ..core.registry import Registry
from .fields import Name, Reference, Section, described


class Unit(Section):
    """An inverter, a device on its DC bus, or a plug-in device."""

    name: Name = described("A name for events, sensors and commands to use.")

    def set_points(self) -> tuple[str, ...]:
        """Return the keys that it can be told while it runs."""
        return ()

    def own_signals(self) -> tuple[str, ...]:
        """Return the channels of a sensor inside it."""
        return ()


class DeviceSettings(Unit):
    """The settings of a plug-in device, which stands at a bus."""

    bus: Reference = described("The bus's index or name.")


# The components that a scenario lists under a top-level key of their own name.
SECTIONS = Registry[Any]("section", "gridtwin.twin.components")

RESERVED_KEYS = {"extends", "matrix", "seeds"}  # and those that a scenario's class has


def row_named(kind: str, name: str, items: Sequence[Any], place: Place) -> int:
    names = [item.name for item in items]
    if name not in names:
        raise ScenarioError(place, f"no {kind} is named {name!r}{suggest(name, names)}")
    return names.index(name)


def refuse_repeated_names(key: str, items: Sequence[Any], seen: set[str]) -> None:
    for row, item in enumerate(items):
        if item.name in seen:
            raise ScenarioError((key, row, "name"), f"{item.name!r} is used twice")
        seen.add(item.name)
