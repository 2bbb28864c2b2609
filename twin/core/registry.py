"""The named kinds that a scenario or a command can choose from, built in or plugged in."""

import sys
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from importlib import import_module
from pathlib import Path
from pkgutil import walk_packages
from typing import Any, Generic, TypeVar

from .errors import InputError, Place, ScenarioError, suggest

Kind = TypeVar("Kind")
Registration = tuple[Callable[[Any], Any], Any]  # a register function, and what it was given

_STANDARD = (*sys.stdlib_module_names, "pydantic.main")
ENTRY_POINT_GROUP = "gridtwin.plugins"
_registrations: dict[tuple[str, str], Registration] = {}


def is_built_in(thing: Any) -> bool:
    return str(thing.__module__).startswith("gridtwin.")


def registrations() -> list[Registration]:
    """Return the calls that would give another process this one's plug-ins."""
    return list(_registrations.values())


def pass_on(what: str, name: str, again: Callable[[Any], Any], given: Any) -> None:
    """Have other processes make this call before they work for this one."""
    _registrations[what, name] = again, given


def plug_in_sources(kinds: Iterable[type]) -> list[bytes]:
    """Return the files that define the plug-ins among these classes, and their own bases."""
    own = (base for kind in kinds for base in kind.__mro__ if not is_built_in(base))
    modules = (sys.modules.get(x.__module__) for x in own if x.__module__ not in _STANDARD)
    files = dict.fromkeys(getattr(module, "__file__", None) for module in modules)
    return [Path(file).read_bytes() for file in files if file and Path(file).is_file()]


def suggest_kind(name: str, known: Iterable[str]) -> str:
    """As `suggest`, for a name that may belong to a plug-in that was not loaded."""
    hint = suggest(name, known)
    return hint if hint.endswith("?") else f"{hint}; load a plug-in's file with --code"


class Registry(Generic[Kind]):
    """Built-in kinds register themselves when the modules of the `homes` packages are imported.

    That happens at the first look-up, so adding or deleting a file there is all that it takes.
    """

    def __init__(self, what: str, *homes: str) -> None:
        self.what, self._homes = what, homes
        self._kinds: dict[str, Kind] = {}
        self._built_in: list[Kind] | None = None
        self._is_filled = False

    def add(self, name: str, kind: Kind, again: Callable[[Any], Any] | None) -> None:
        """Register a kind. `again` is the public function that workers call to do the same.

        A plug-in replaces an earlier plug-in of its name, as when its file is edited and reloaded.
        """
        if not is_built_in(kind):
            self._fill()
            if name in self._kinds and is_built_in(self._kinds[name]):
                raise InputError(f"a built-in {self.what} is named {name!r}; choose another name")
            if again:
                pass_on(self.what, name, again, kind)
        self._kinds[name], self._built_in = kind, None

    def has(self, name: str) -> bool:
        """Say whether a kind is registered already, without looking for installed plug-ins."""
        self._fill()
        return name in self._kinds

    def get(self, name: str) -> Kind | None:
        if not self.has(name):
            load_installed_plug_ins()
        return self._kinds.get(name)

    def find(self, name: str, place: Place = ()) -> Kind:
        if (kind := self.get(name)) is None:
            cause = f"{name!r} is an unknown {self.what}{suggest_kind(name, self)}"
            raise ScenarioError(place, cause)
        return kind

    def built_in(self) -> list[Kind]:
        if self._built_in is None:
            self._fill()
            self._built_in = [kind for _, kind in sorted(self._kinds.items()) if is_built_in(kind)]
        return list(self._built_in)

    def items(self) -> list[tuple[str, Kind]]:
        """Return every kind by name, installed plug-ins included."""
        self._fill()
        load_installed_plug_ins()
        return sorted(self._kinds.items())

    def __iter__(self) -> Iterator[str]:
        return (name for name, _ in self.items())

    def _fill(self) -> None:
        if not self._is_filled:
            for home in self._homes:
                _import_all(home)
            self._is_filled = True


@cache
def _import_all(home: str) -> None:
    for module in walk_packages(import_module(home).__path__, f"{home}."):
        import_module(module.name)


@cache
def load_installed_plug_ins() -> None:
    """Import each package that has a `gridtwin.plugins` entry point. Looking for them is slow."""
    from importlib.metadata import entry_points

    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            entry.load()
        except Exception as error:
            raise InputError(f"the installed plug-in {entry.value} fails: {error!r}") from error
