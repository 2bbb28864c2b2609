"""MAT-files of version 7.3, which are HDF5 files."""

from pathlib import Path
from typing import Any

import numpy as np

from ...core.errors import InputError
from ..limits import Limit
from .values import DEEPEST, Opaque

MOST_ARRAYS = 20_000
_NUMBERS = {"", "double", "single", "logical"}
_NUMBERS |= {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
_FILTERS = {1, 2, 3}  # deflate, shuffle and checksum; any other would load a plug-in


def read_hdf5(path: Path, unpacked: Limit) -> dict[str, Any]:
    import h5py

    with h5py.File(path, "r", locking=False) as file:
        return dict(_loaded(_Outline(file, unpacked).of(file, DEEPEST)))


class _Outline:
    """Finds and counts a file's arrays, and leaves their numbers unread."""

    def __init__(self, file: Any, unpacked: Limit) -> None:
        self._file, self._unpacked, self._arrays = file, unpacked, Limit(MOST_ARRAYS, "arrays")

    def of(self, node: Any, depth: int) -> Any:
        import h5py

        if not depth:
            raise InputError(f"holds structures nested more than {DEEPEST} deep")
        kind = _class_of(node)
        if "MATLAB_sparse" in node.attrs:
            return Opaque("sparse")
        if node.attrs.get("MATLAB_empty") or kind == "canonical empty":
            return "" if kind == "char" else np.zeros((0, 0))
        if kind not in (*_NUMBERS, "char", "cell", "struct"):
            return Opaque(kind)
        if isinstance(node, h5py.Group):
            return self._structure(node, depth)
        self._check(node)
        if h5py.check_ref_dtype(node.dtype):
            self._arrays.count(node.size)
            return [self.of(self._file[reference], depth - 1) for reference in node[()].ravel()]
        return node if node.dtype.kind in "biuf" else Opaque("complex")

    def _structure(self, group: Any, depth: int) -> Any:
        import h5py

        self._arrays.count(len(group))
        names = [name for name in group if not name.startswith("#")]
        if not all(isinstance(group.get(x, getlink=True), h5py.HardLink) for x in names):
            raise InputError("links to other data, which MATLAB never does")
        fields = {name: self.of(group[name], depth - 1) for name in names}
        # In an array of structures, each field is a list that has no class of its own.
        if names and all(isinstance(fields[x], list) and not _class_of(group[x]) for x in names):
            rows = [dict(zip(names, x, strict=True)) for x in zip(*fields.values(), strict=True)]
            return rows[0] if len(rows) == 1 else rows
        return fields

    def _check(self, dataset: Any) -> None:
        storage = dataset.id.get_create_plist()
        filters = {storage.get_filter(k)[0] for k in range(storage.get_nfilters())}
        if dataset.is_virtual or dataset.external or filters - _FILTERS:
            raise InputError(f"stores {dataset.name} in a way that MATLAB never does")
        chunk = int(np.prod(dataset.chunks or 0))  # which is unpacked whole
        self._unpacked.count(8 * max(dataset.size, chunk))


def _class_of(node: Any) -> str:
    kind = node.attrs.get("MATLAB_class", "")
    return kind.decode() if isinstance(kind, bytes) else str(kind)


def _loaded(outline: Any) -> Any:
    if isinstance(outline, dict):
        return {name: _loaded(value) for name, value in outline.items()}
    if isinstance(outline, list):
        return list(map(_loaded, outline))
    if isinstance(outline, str | Opaque | np.ndarray):
        return outline
    values = np.atleast_2d(outline[()]).T  # HDF5 lists the dimensions in reverse
    if _class_of(outline) != "char":
        return values
    lines = [row.astype("<u2").tobytes().decode("utf-16-le", "replace").rstrip() for row in values]
    return lines if len(lines) > 1 else "".join(lines)
