"""Commands that are printed for the user to run."""

import shlex
from collections.abc import Iterable
from pathlib import Path


def command_line(words: Iterable[str], code: Iterable[Path]) -> str:
    """Return a `gridtwin` command, quoted for a shell, that loads these plug-in files."""
    options = (word for path in code for word in ("--code", str(path)))
    return shlex.join(["gridtwin", *words, *options])
