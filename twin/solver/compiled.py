"""The compiled time loop for each lane width, cached on disk."""

import logging
from collections.abc import Callable
from functools import cache
from hashlib import blake2b
from pathlib import Path
from threading import Lock
from types import FunctionType
from typing import Any

import numpy as np
from numba import boolean, float64, int64
from numba.core import event
from numpy.typing import NDArray

from ..core.arrays import Floats
from ..simd.jit import cached_jit
from ..simd.rows import root_reader
from ..simd.values import OPTIONS
from .state import State
from .step import FINISHED, advance

Steps = NDArray[np.int64]
Kernel = Callable[[Floats, Floats, Steps, int, int], bool]

BATCH_WIDTH = 8
_KERNEL_FOLDERS = ("simd", "solver", "devices", "cyber")
_SIGNATURE = boolean(float64[:, ::1], float64[:, :, :, ::1], int64[::1], int64, int64)
_log = logging.getLogger("gridtwin")
_lock = Lock()
_kernels: dict[int, Kernel] = {}
_root: Any = None  # each width's copy of `_entry` has its own


def _entry(data: Floats, tape: Floats, steps: Steps, first: int, end: int) -> bool:
    is_cut_short, width = False, len(tape) // len(data)
    for block in range(first, end):
        if steps[block] >= 0:
            steps[block] = advance(_root(data[block]), tape, block * width, steps[block])
            is_cut_short |= steps[block] != FINISHED
    return is_cut_short


@cache
def source_digest() -> str:
    """Identify the kernel's sources. Numba's own check misses edits in other files."""
    digest = blake2b(digest_size=8)
    for folder in _KERNEL_FOLDERS:
        for path in sorted((Path(__file__).parents[1] / folder).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()


class _Announcer(event.Listener):  # type: ignore[misc]
    has_spoken = False

    def on_start(self, _: Any) -> None:
        if not self.has_spoken:
            _log.warning("Compiling the solver. This happens once, and takes up to half a minute.")
        self.has_spoken = True

    def on_end(self, _: Any) -> None:
        pass


def compile_cached(
    function: Any, name: str, signature: Any, names: dict[str, Any], **options: Any
) -> Any:
    """Compile a copy of a function that also sees `names`, or load it from the cache."""
    entry = FunctionType(function.__code__, function.__globals__ | names)
    # Numba names the cache file and the symbols after this.
    entry.__qualname__ = f"{name}_{source_digest()}"
    return cached_jit(entry, signature, nogil=True, **OPTIONS | options)


def kernel_for(width: int) -> Kernel:
    """Return run(data, tape, steps, first, end) for blocks of `width` lanes.

    Each block from `first` to `end` takes its `steps`, unless they are negative, and leaves there
    what `advance` returned. The result is whether any stopped early.
    """
    if width not in _kernels:
        with _lock, event.install_listener("numba:compile", _Announcer()):
            if width not in _kernels:
                names = {"_root": root_reader(State, width)}
                _kernels[width] = compile_cached(
                    _entry, f"advance_{width}", _SIGNATURE, names
                ).get_overload(_SIGNATURE)
    return _kernels[width]
