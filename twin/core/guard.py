"""Keeps what a command writes apart from what it reads.

Loaders say what they are `reading`, and a command what it will be `writing`. Both happen before
the work starts, in either order, and the second mention of a file is refused. Files are compared
by identity, so links and other spellings of a path change nothing.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from .errors import InputError

_Identity = tuple[int, int]


@dataclass
class _Command:
    read: dict[_Identity, Path] = field(default_factory=dict)
    replaced: dict[_Identity, Path] = field(default_factory=dict)
    kinds: dict[str, str] = field(default_factory=dict)  # of each output, by its real path


_commands: list[_Command] = []  # the one that is running, for all of its threads


@contextmanager
def guarding() -> Iterator[None]:
    """Span one command. Outside it, a program may well load a file and then save over it."""
    _commands.append(_Command())
    try:
        yield
    finally:
        _commands.pop()


def is_guarding() -> bool:
    return bool(_commands)


def reading(paths: Iterable[Path]) -> None:
    for command in _commands:
        for path in paths:
            if identity := _identity(path):
                command.read[identity] = path
                if output := _same(identity, command.replaced):
                    raise _refusal(output, path)


def writing(path: Path, kind: str) -> None:
    refuse_if_read(path)
    for command in _commands:
        if (other := command.kinds.setdefault(os.path.realpath(path), kind)) != kind:
            raise InputError(f"{path}: cannot be both a {other} and a {kind}; choose two names")
        if identity := _identity(path):
            command.replaced[identity] = path


def refuse_if_read(path: Path) -> None:
    for command in _commands:
        if (identity := _identity(path)) and (source := _same(identity, command.read)):
            raise _refusal(path, source)


def _identity(path: Path) -> _Identity | None:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


def _same(identity: _Identity, known: dict[_Identity, Path]) -> Path | None:
    """A deleted file's number is given out again, so the known one must still have it."""
    path = known.get(identity)
    return path if path and _identity(path) == identity else None


def _refusal(output: Path, source: Path) -> InputError:
    alias = f" as {source}" * (source != output)
    return InputError(f"{output}: this command reads that file{alias}; choose another output")
