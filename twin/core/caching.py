"""`functools.cache` for functions of classes, which mypy does not take for hashable."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


def typed_cache(function: Function) -> Function:
    return cast(Function, cache(function))
