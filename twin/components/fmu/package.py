"""An FMU's file, unpacked, and its native library."""

import _ctypes
import ctypes
import io
import platform
import shutil
import sys
import weakref
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any
from uuid import uuid4
from zipfile import BadZipFile, ZipFile
from zlib import error as BadDeflate

from ...core.code import is_allowed, native_digest
from ...core.errors import InputError, Place, ScenarioError
from .description import read_description

_SYSTEMS = {"darwin": ("darwin", "darwin64", ".dylib"), "win32": ("windows", "win64", ".dll")}
_MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}

# A library's code and files must outlive every instance, so each FMU is unpacked once and kept.
_packages: dict[tuple[str, str], "Package"] = {}
_lock = Lock()


class Package:
    """An unpacked FMU. Its library is loaded when the first instance needs it."""

    def __init__(self, name: str, content: bytes) -> None:
        self.name, self._content = name, content
        self._kept = TemporaryDirectory(prefix="gridtwin-fmu-", ignore_cleanup_errors=True)
        folder = Path(self._kept.name)
        try:
            with ZipFile(io.BytesIO(content)) as archive:
                self.description = read_description(archive.read("modelDescription.xml"))
                archive.extractall(folder)
        except (BadZipFile, BadDeflate, KeyError, NotImplementedError):
            raise ValueError("it is no zip file with a modelDescription.xml") from None
        self.resources = folder / "resources"
        self._binary = _binary(folder / "binaries", self.description.identifier)
        self._shared: ctypes.CDLL | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _package, (self.name, self._content)

    def library(self) -> ctypes.CDLL:
        """Return the library for a new instance: a copy of its own, if it keeps global state."""
        if not self.description.is_single:
            self._shared = self._shared or self._loaded(self._binary)
            return self._shared
        copy = Path(shutil.copy(self._binary, self._binary.with_stem(uuid4().hex)))
        library = self._loaded(copy)
        weakref.finalize(library, _unload, library._handle, copy).atexit = False
        return library

    def _loaded(self, path: Path) -> ctypes.CDLL:
        try:
            return ctypes.CDLL(str(path))
        except OSError as error:
            cause = str(error).removeprefix(f"{path}: ")
            raise InputError(f"{self.name}: its library cannot be loaded: {cause}") from None


def _unload(handle: int, path: Path) -> None:
    getattr(_ctypes, "FreeLibrary" if sys.platform == "win32" else "dlclose")(handle)
    path.unlink(missing_ok=True)


def _binary(folder: Path, identifier: str) -> Path:
    system, fmi2_name, suffix = _SYSTEMS.get(sys.platform, ("linux", "linux64", ".so"))
    machine = platform.machine().lower()
    names = f"{_MACHINES.get(machine, machine)}-{system}", fmi2_name
    for name in names:
        for path in folder.glob(f"{name}/*{suffix}"):
            if path.stem == identifier:
                return path
    has = ", ".join(sorted(path.name for path in folder.glob("*/"))) or "no platform"
    raise ValueError(f"it has no {identifier}{suffix} for {' or '.join(names)}; it is for {has}")


def _package(name: str, content: bytes, path: Path | None = None) -> Package:
    if not is_allowed(digest := native_digest(content)):
        raise InputError(
            f"{name} is native code, so it is loaded only if you name it: "
            f"add --code {path or name}, or code={str(path or name)!r} in Python"
        )
    with _lock:
        if (name, digest) not in _packages:
            _packages[name, digest] = Package(name, content)
        return _packages[name, digest]


def open_package(path: Path, name: str, place: Place) -> Package:
    """Unpack the FMU that a scenario calls `name`, if its user has allowed that very content."""
    try:
        return _package(name, path.read_bytes(), path)
    except InputError as error:
        raise ScenarioError(place, str(error)) from None
    except OSError as error:
        raise ScenarioError(place, f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise ScenarioError(place, f"{name} cannot be used: {error}") from None
