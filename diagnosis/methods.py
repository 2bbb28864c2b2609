"""Finding a method, a trainer or a feature table by its name.

Each package in this folder may export METHODS, TRAINERS and TABLES, which map names to objects,
or to "module:object" within the package so that nothing is imported before it is needed.
"""

from collections.abc import Iterator
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

from ..twin.core.errors import InputError

Shelf = Literal["METHODS", "TRAINERS", "TABLES"]


def _entries(shelf: Shelf, likely: str = "") -> Iterator[tuple[str, str, Any]]:
    folders = [path.parent.name for path in Path(__file__).parent.glob("*/__init__.py")]
    for folder in sorted(folders, key=lambda name: (not likely.startswith(name), name)):
        package = import_module(f".{folder}", __package__)
        for name, entry in getattr(package, shelf, {}).items():
            yield name, package.__name__, entry


def names(shelf: Shelf) -> list[str]:
    return [name for name, _, _ in _entries(shelf)]


@cache
def find(shelf: Shelf, name: str) -> Any:
    for known, package, entry in _entries(shelf, name):
        if known == name and isinstance(entry, str):
            module, _, attribute = entry.partition(":")
            return getattr(import_module(f"{package}.{module}"), attribute)
        if known == name:
            return entry
    kind = shelf.lower().removesuffix("s")
    raise InputError(f"no {kind} is named {name!r}; choose from {', '.join(names(shelf))}")
