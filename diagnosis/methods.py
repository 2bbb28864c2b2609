"""Finding a method, a trainer or a feature table by its name.

Each package in this folder may export METHODS, TRAINERS and TABLES, which map names to objects,
or to "module:object" within the package so that nothing is imported before it is needed.
ADVERSARIAL_TRAINERS are those trainers under which a model meets forged and stale samples.
"""

from collections.abc import Iterator
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

from ..twin.core.errors import InputError

Listing = Literal["METHODS", "TRAINERS", "ADVERSARIAL_TRAINERS", "TABLES"]


def _entries(listing: Listing, likely: str = "") -> Iterator[tuple[str, str, Any]]:
    folders = [path.parent.name for path in Path(__file__).parent.glob("*/__init__.py")]
    for folder in sorted(folders, key=lambda name: (not likely.startswith(name), name)):
        package = import_module(f".{folder}", __package__)
        for name, entry in getattr(package, listing, {}).items():
            yield name, package.__name__, entry


def names(listing: Listing) -> list[str]:
    return [name for name, _, _ in _entries(listing)]


@cache
def find(listing: Listing, name: str) -> Any:
    for known, package, entry in _entries(listing, name):
        if known == name and isinstance(entry, str):
            module, _, attribute = entry.partition(":")
            return getattr(import_module(f"{package}.{module}"), attribute)
        if known == name:
            return entry
    kind = listing.lower().removesuffix("s")
    advice = " (if it is your own, pass its file with --code, or import it)" * (kind == "method")
    raise InputError(
        f"no {kind} is named {name!r}{advice}; choose from {', '.join(names(listing))}"
    )
