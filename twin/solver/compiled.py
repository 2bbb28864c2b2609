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
from .step import Stages, advance, parts_of_loop

# A compiled copy of `advance`.
TimeLoop = Callable[[Floats, Tape, Integers, int, int], bool]

BATCH_WIDTH = 8
_SIGNATURE = boolean(float64[:, ::1], float64[:, :, :, ::1], int64[::1], int64, int64)
_log = logging.getLogger("gridtwin")
_lock = Lock()


class _Announcer(event.Listener):  # type: ignore[misc]
    has_spoken = False

    def on_start(self, _: Any) -> None:
        if not self.has_spoken:
            _log.warning("Compiling the solver for this kind of plant, which is needed once.")
        self.has_spoken = True

    def on_end(self, _: Any) -> None:
        pass


def compile_time_loop(root: type[Struct], stages: Stages, width: int) -> TimeLoop:
    with _lock, event.install_listener("numba:compile", _Announcer()):
        names = {"_root": root_reader(root, width), **parts_of_loop(stages)}
        loop: TimeLoop = compile_cached(advance, f"{shape_name(root)}_{width}", _SIGNATURE, names)
    return loop
