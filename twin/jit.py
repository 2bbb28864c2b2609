"""Numba's decorators, with types. Its cache misses edits in other files, so kernels call none."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    return cast(Function, njit(cache=True)(function))


def inlined(function: Function) -> Function:
    """Let compiled functions call this one. It stays a plain function for Python."""
    return cast(Function, register_jitable(function))
