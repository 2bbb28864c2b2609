"""The compiled time loop for one lane width, cached on disk."""

import logging
from collections.abc import Callable
from threading import Lock
from typing import Any

from numba import boolean, float64, int64
from numba.core import event

from ..core.arrays import Floats, Integers
from ..core.signals import Tape
from ..simd.compiling import compile_cached
from ..simd.layout import Struct, shape_name
from ..simd.rows import root_reader
from .step import FINISHED, Stages, time_loop

# run(data, tape, steps, first, end): each block from `first` to `end` takes its `steps`, unless
# they are negative, and leaves there what `advance` returned. The result is whether any stopped.
TimeLoop = Callable[[Floats, Tape, Integers, int, int], bool]

BATCH_WIDTH = 8
_SIGNATURE = boolean(float64[:, ::1], float64[:, :, :, ::1], int64[::1], int64, int64)
_log = logging.getLogger("gridtwin")
_lock = Lock()
_root: Any = None  # each compiled copy of `_entry` has its own, like the next
_advance: Any = None


def _entry(data: Floats, tape: Tape, steps: Integers, first: int, end: int) -> bool:
    is_cut_short, width = False, len(tape) // len(data)
    for block in range(first, end):
        if steps[block] >= 0:
            steps[block] = _advance(_root(data[block]), tape, block * width, steps[block])
            is_cut_short |= steps[block] != FINISHED
    return is_cut_short


class _Announcer(event.Listener):  # type: ignore[misc]
    has_spoken = False

    def on_start(self, _: Any) -> None:
        if not self.has_spoken:
            _log.warning("Compiling the solver. This happens once, and takes up to half a minute.")
        self.has_spoken = True

    def on_end(self, _: Any) -> None:
        pass


def compile_time_loop(root: type[Struct], stages: Stages, width: int) -> TimeLoop:
    with _lock, event.install_listener("numba:compile", _Announcer()):
        names = {"_root": root_reader(root, width), "_advance": time_loop(stages)}
        loop: TimeLoop = compile_cached(_entry, f"{shape_name(root)}_{width}", _SIGNATURE, names)
    return loop
