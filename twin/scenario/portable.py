"""Paths inside stored files, which must move with their folder and not give away the author's."""

import os
from pathlib import Path


def portable(name: str, folder: Path) -> str:
    """Return a whole path as seen from `folder`, or its last part if they share only the root."""
    path, folder = Path(name), folder.resolve()
    if not path.is_absolute():
        return name
    if path.parts[:2] != folder.parts[:2]:
        return f"./{path.name}"
    relative = Path(os.path.relpath(path, folder)).as_posix()
    return relative if relative.startswith("../") else f"./{relative}"


def located_from(name: str, folder: Path) -> str:
    """Undo `portable`. A file that is not there is looked for in the working folder later."""
    is_there = name.startswith(("./", "../")) and os.path.isfile(folder / name)  # noqa: PTH113
    return str((folder / name).resolve()) if is_there else name
