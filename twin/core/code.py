"""Running a user's plug-in files. A scenario never names code; only its user does."""

import sys
import traceback
from collections.abc import Iterable
from hashlib import blake2b
from os import PathLike
from pathlib import Path
from types import ModuleType

from .errors import InputError
from .guard import reading

Code = str | PathLike[str] | Iterable[str | PathLike[str]] | None

_sources: dict[str, bytes] = {}  # of each module, as last run


def load_code(code: Code) -> None:
    """Run one or more Python files, so that what they register can be used.

    A file that has not changed since it was last loaded is not run again.
    """
    for path in map(Path, [code] if isinstance(code, str | PathLike) else code or ()):
        if path.suffix != ".py":
            raise InputError(f"{path}: a plug-in is a Python file, whose name ends in .py")
        reading([path])
        try:
            source = path.read_bytes()
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
        name = f"plug_in_{blake2b(bytes(path.resolve()), digest_size=6).hexdigest()}"
        if _sources.get(name) != source:
            _run(path, name, source)
            _sources[name] = source


def _run(path: Path, name: str, source: bytes) -> None:
    """Compile it afresh: Python's own cache can miss an edit within the same second."""
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = file = str(path.resolve())
    sys.path.append(folder := str(path.resolve().parent))  # for the modules beside it
    try:
        exec(compile(source, file, "exec"), vars(module))
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == file]
        line = lines[-1] if lines else getattr(error, "lineno", "")
        raise InputError(f"{path}:{line}: {type(error).__name__}: {error}") from error
    finally:
        sys.path.remove(folder)
