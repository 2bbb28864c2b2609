"""The files that a scenario names, and copies that stand in for them on another machine."""

import os
import re
from collections.abc import Iterable, Iterator, Set
from hashlib import blake2b
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, Protocol, cast

from ..core.errors import Place
from ..core.guard import is_guarding, reading
from ..io.dss_script import script_files
from .agents import Agents
from .trees import Origin, key_words


class Written(Protocol):
    """A scenario as it was written."""

    @property
    def tree(self) -> dict[str, Any]: ...

    def origin_of(self, place: Place) -> Origin: ...


# The first and last key on the way to each value that can name a file.
FILE_KEYS = {
    ("network", "network"),
    ("profiles", "file"),
    ("grids", "recording"),
    ("episode", "file"),
    ("fmus", "file"),
    ("observers", "observers"),
    ("observers", "model"),
    ("expect", "matches"),
    *(("agents", role) for role in Agents.model_fields),
}
_STORED = ("expect", "matches")
_WATCHED = ("hil", "path")  # which no cluster reads


def note_inputs(document: Written) -> None:
    """Tell the guard what a scenario reads, but for the recordings that `test --update` writes."""
    if is_guarding():
        reading(named_files(document, FILE_KEYS - {_STORED} | {_WATCHED}))


def note_stored(document: Written) -> None:
    reading(named_files(document, {_STORED}))


def named_files(document: Written, wanted: Set[tuple[str, str]] = FILE_KEYS) -> set[Path]:
    """Return each readable file that any seed or any point of the matrix may read."""
    named = set()
    for place, name in _texts(document.tree, ()):
        words = [word for key in place for word in key_words(str(key))]
        keys = [word for word in words if not word.isdigit() and word not in ("matrix", "choice")]
        if keys and (keys[0], keys[-1]) in wanted and "\0" not in str(name):
            named.add((document.origin_of(place).folder / name, keys[-1]))
    paths = {path for first, key in named for path in (first, *_companions(first, key))}
    return {path for path in paths if os.access(path, os.R_OK) and path.is_file()}


def _texts(value: Any, place: Place) -> Iterator[tuple[Place, str | PathLike[str]]]:
    if isinstance(value, str | PathLike):
        yield place, value
    elif type(value) in (dict, list):
        for key, item in value.items() if type(value) is dict else enumerate(value):
            yield from _texts(item, (*place, key))


def record_files(path: Path) -> list[Path]:
    return [path, *_companions(path, "recording")]


def _companions(path: Path, key: str) -> list[Path]:
    """Feeders and COMTRADE records are several files, and each seed has its stored recording."""
    if key == "network" and path.suffix.lower() == ".dss":
        return script_files(path)
    endings = {
        "recording": r"(?i:\.cfg|\.dat)",
        "matches": r"(-[0-9a-f]{8})?(-seed\d+)?" + re.escape(path.suffix),
    }
    if key not in endings:
        return []
    pattern = re.compile(re.escape(path.stem) + endings[key])
    return [other for other in path.parent.glob("*") if pattern.fullmatch(other.name)]


class Copies:
    """Holds files in a temporary folder, each with its own name and beside its neighbours."""

    def __init__(self, files: Iterable[tuple[Path, Path, bytes]]) -> None:
        """Take each file's path as the user wrote it, its whole path, and its content."""
        self._kept = TemporaryDirectory(prefix="gridtwin-")  # it goes when this does
        self.root = str(Path(self._kept.name).resolve())
        self._folders: dict[str, Path] = {}
        self._whole: dict[str, str] = {}
        for path, whole, content in files:
            (copy := self.copy_of(path)).parent.mkdir(exist_ok=True)
            copy.write_bytes(content)
            self._whole[str(copy)] = str(whole)

    def copy_of(self, path: Path) -> Path:
        """Return where a file's copy is, or would be. No path leads out of the temporary folder."""
        if str(path.parent.parent) == self.root and path.parent.name in self._folders:
            return path  # an observer keeps its model's whole path, and each draw looks it up again
        name = blake2b(os.fsencode(path.parent), digest_size=8).hexdigest()
        self._folders[name] = path.parent
        return Path(self.root, name, path.name)

    def folder(self, original: Path) -> Path:
        """Return a stand-in for a folder, which is good for `folder / name` and nothing else."""
        return cast(Path, _Folder(self, original))

    def as_the_users(self, text: str) -> str:
        """Put the user's paths in place of the copies'. One that stands alone becomes whole."""
        pattern = re.escape(self.root) + r"[/\\](\w+)[/\\]"
        return self._whole.get(text) or re.sub(
            pattern, lambda found: str(self._folders[found[1]] / "_")[:-1], text
        )


class _Folder(NamedTuple):
    copies: Copies
    original: Path

    def __truediv__(self, name: str | PathLike[str]) -> Path:
        return self.copies.copy_of(self.original / name)
