"""Calling plain Python from a kernel. It is slow, but the function may do anything."""

import ctypes
import math
from collections.abc import Callable
from threading import local
from typing import Any

import numpy as np
from llvmlite import binding
from numba import types

from ..core.arrays import Floats

Callback = Callable[[float, float, Floats], float]

_SYMBOL = "gridtwin_call_python"
_callbacks: dict[float, Callback] = {}
_thread = local()

# call_python(key, first, second, address, count, stride): the last three describe an array.
call_python = types.ExternalFunction(
    _SYMBOL, types.float64(*[types.float64] * 3, *[types.intp] * 3)
)


def offer(key: float, callback: Callback) -> None:
    _callbacks[key] = callback


@ctypes.CFUNCTYPE(ctypes.c_double, *[ctypes.c_double] * 3, *[ctypes.c_ssize_t] * 3)  # type: ignore[untyped-decorator]
def _call(key: float, first: float, second: float, address: int, count: int, stride: int) -> float:
    """No exception can pass through the kernel, so it is kept until that returns."""
    if getattr(_thread, "error", None) is None:
        try:
            memory: Any = (ctypes.c_char * (count * stride)).from_address(address)
            numbers = np.ndarray((count,), float, memory, 0, (stride,))
            return float(_callbacks[key](first, second, numbers))
        except BaseException as error:
            _thread.error = error
    return math.nan


binding.add_symbol(_SYMBOL, ctypes.cast(_call, ctypes.c_void_p).value)


def raising(compiled: Callable[..., Any]) -> Callable[..., Any]:
    """Return a compiled function that raises what a callback raised inside it."""

    def call(*arguments: Any) -> Any:
        result = compiled(*arguments)
        error, _thread.error = getattr(_thread, "error", None), None
        if error is not None:
            raise error
        return result

    return call
