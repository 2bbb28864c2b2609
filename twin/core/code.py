"""Running a user's plug-in files, and allowing FMUs. A scenario alone never runs code."""

import sys
import traceback
from collections.abc import Iterable
from hashlib import blake2b
from os import PathLike
from pathlib import Path
from types import ModuleType

from .errors import InputError
from .guard import reading
from .registry import pass_on

Code = str | PathLike[str] | Iterable[str | PathLike[str]] | None

_sources: dict[str, bytes] = {}  # of each module, as last run
_allowed: set[str] = set()  # the digests of FMUs


def load_code(code: Code) -> None:
    """Run one or more Python files, so that what they register can be used.

    A file that has not changed since it was last loaded is not run again. Naming an .fmu file lets
    this process's scenarios load it, for as long as its content stays the same.
    """
    for path in map(Path, [code] if isinstance(code, str | PathLike) else code or ()):
        if path.suffix.lower() not in (".py", ".fmu"):
            raise InputError(
                f"{path}: a plug-in is a Python file, whose name ends in .py, or an .fmu"
            )
        reading([path])
        try:
            source = path.read_bytes()
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
        name = f"plug_in_{blake2b(bytes(path.resolve()), digest_size=6).hexdigest()}"
        if path.suffix.lower() == ".fmu":
            _allow(native_digest(source))
        elif _sources.get(name) != source:
            _run(path, name, source)
            _sources[name] = source


def native_digest(content: bytes) -> str:
    return blake2b(content, digest_size=32).hexdigest()


def is_allowed(digest: str) -> bool:
    """Say whether the user has named a file of native code with this content."""
    return digest in _allowed


def _allow(digest: str) -> None:
    _allowed.add(digest)
    pass_on("native code", digest, _allow, digest)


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
