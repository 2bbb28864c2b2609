"""The variables of a MAT-file. SciPy reads versions 4 to 7, once their sizes are checked."""

import io
import math
import struct
import warnings
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from ...core.errors import InputError
from ..limits import Limit, read_as, unpacked_limit
from .hdf5 import read_hdf5
from .values import DEEPEST, Opaque

MOST_ARRAYS = 200_000
_HEADER_BYTES = 128
_MATRIX, _COMPRESSED = 14, 15
_PLAIN_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_CONTAINERS, _SPARSE, _OPAQUE = (1, 2, 3), 5, 17  # classes of array


def read_variables(path: Path, largest_bytes: int) -> dict[str, Any]:
    from scipy.io import matlab

    with path.open("rb") as file:
        head = file.read(_HEADER_BYTES)
    if head.startswith((b"# Created by Octave", b"Octave-1-", b"\x89HDF", b"\x1f\x8b")):
        raise InputError("is not in MATLAB's format; in Octave, save it with `save -v7`")
    if b"\0" not in head and not head.endswith((b"IM", b"MI")):
        raise InputError("is empty or text, not a MAT-file; name a table of text .csv")
    with read_as("a MAT-file"), warnings.catch_warnings(action="ignore"):
        version = matlab.matfile_version(str(path), appendmat=False)[0]
        if version == 2:
            return read_hdf5(path, unpacked_limit(path, largest_bytes))
        content = _unpacked(path, largest_bytes) if version else path.read_bytes()
        found = matlab.loadmat(io.BytesIO(content), struct_as_record=False)
        if isinstance(unnamed := found.get("None"), matlab.MatlabOpaque):  # it holds its own name
            found[unnamed["s0"].item().decode()] = found.pop("None")
        return {name: _plain(x) for name, x in found.items() if not name.startswith("__")}


def _unpacked(path: Path, largest_bytes: int) -> bytes:
    """Return the file without compression, so that what SciPy will read can be checked."""
    content = memoryview(path.read_bytes())
    order = "<" if bytes(content[126:_HEADER_BYTES]) == b"IM" else ">"
    stored, unpacked = [], unpacked_limit(path, largest_bytes)
    for kind, body in _elements(content[_HEADER_BYTES:], order):
        size = len(body)
        if kind == _COMPRESSED:
            size = struct.unpack(f"{order}II", zlib.decompressobj().decompress(body[:1024], 8))[1]
        unpacked.count(size)
        stored.append((kind, body, size))
    parts: list[bytes | memoryview] = [content[:_HEADER_BYTES]]
    limits = unpacked_limit(path, largest_bytes), Limit(MOST_ARRAYS, "arrays")
    for kind, body, size in stored:
        if kind == _COMPRESSED:
            whole = (stream := zlib.decompressobj()).decompress(body, size + 16)
            if len(whole) < size + 8 or stream.unconsumed_tail:
                raise ValueError("a variable does not have its stated size")
            body = memoryview(whole)[8 : size + 8]
        _check_array(body, order, *limits, DEEPEST)
        parts += [struct.pack(f"{order}II", _MATRIX, size), body]
    return b"".join(parts)


def _elements(content: memoryview, order: str) -> list[tuple[int, memoryview]]:
    found, at, arrays = [], 0, Limit(MOST_ARRAYS, "arrays")
    while at + 8 <= len(content):
        kind, size = struct.unpack_from(f"{order}II", content, at)
        if kind >> 16:  # a few bytes share the tag
            kind, size, start, at = kind & 0xFFFF, kind >> 16, at + 4, at + 8
        else:
            start, at = at + 8, at + 8 + size + (-size % 8 if kind != _COMPRESSED else 0)
        if start + size > len(content):
            raise ValueError("it ends within a variable")
        arrays.count(1)
        found.append((kind, content[start : start + size]))
    return found


def _check_array(body: memoryview, order: str, unpacked: Limit, arrays: Limit, depth: int) -> None:
    """SciPy trusts an array's types and dimensions, and crashes on wrong ones."""
    if not (elements := _elements(body, order)):
        return
    if not depth:
        raise InputError(f"holds structures nested more than {DEEPEST} deep")
    flags = struct.unpack_from(f"{order}I", elements[0][1])[0]
    if (array_class := flags & 0xFF) not in (_SPARSE, _OPAQUE):
        size = math.prod(np.frombuffer(elements[1][1], f"{order}u4").tolist())
        (arrays if array_class in _CONTAINERS else unpacked).count(
            size if array_class in _CONTAINERS else 8 * size
        )
    if 4 <= array_class <= 15:  # text or numbers, with a further part if they are complex
        needed = (6 if array_class == _SPARSE else 4) + bool(flags & 0x800)
        if len(elements) < needed or any(kind == _MATRIX for kind, _ in elements):
            raise ValueError("an array lacks its values")
    for kind, inner in elements:
        if kind == _MATRIX:
            arrays.count(1)
            _check_array(inner, order, unpacked, arrays, depth - 1)
        elif kind not in _PLAIN_TYPES:
            raise ValueError(f"an array has the unknown type {kind}")


def _plain(value: Any) -> Any:
    from scipy.io import matlab

    if isinstance(value, matlab.MatlabOpaque):
        name = value.ravel()[0]["_Class" if "_Class" in value.dtype.names else "s2"]
        return Opaque(name.decode() if isinstance(name, bytes) else str(name))
    if isinstance(value, matlab.MatlabObject):
        return Opaque(value.classname)
    if isinstance(value, matlab.MatlabFunction):
        return Opaque("function_handle")
    if isinstance(value, matlab.mat_struct):
        return {name: _plain(getattr(value, name)) for name in value._fieldnames}
    if not isinstance(value, np.ndarray):
        return Opaque("sparse")
    if value.dtype.kind == "U":
        lines = [line.rstrip() for line in value.ravel().tolist()]
        return lines if len(lines) > 1 else "".join(lines)
    if value.dtype.kind == "O":
        items = [_plain(item) for item in value.ravel("F") if item is not None]
        return items[0] if len(items) == 1 and isinstance(items[0], dict) else items
    return value if value.dtype.kind in "biuf" else Opaque("complex")
