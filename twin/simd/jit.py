"""Numba's decorators, with types.

Numba's cache misses edits in other files, so a `compiled` function calls nothing from one. It is
kept beside the source, or in the user's cache folder if the installation is read-only.
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit
from numba.core.caching import FunctionCache
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])


@cache
def can_cache() -> bool:
    """Say whether numba has a folder to write in. Without one, `cache=True` raises."""
    try:
        njit(cache=True)(lambda: None)
    except RuntimeError:
        logging.getLogger("gridtwin").warning(
            "Neither the installation nor the home folder can be written to, so every run "
            "compiles anew. Set NUMBA_CACHE_DIR to a folder of your own."
        )
        return False
    return True


class _Cache(FunctionCache):  # type: ignore[misc]
    """With a full disk or an outdated cache, the compiled code still runs."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except (AttributeError, ImportError):  # an older release's index names what is now gone
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        try:
            super().save_overload(signature, result)
        except OSError as error:
            with suppress(OSError):  # the index is written first, and may now name older code
                Path(self._cache_file._index_path).unlink()
            _warn_unsaved(error.strerror)


@cache
def _warn_unsaved(cause: str) -> None:
    logging.getLogger("gridtwin").warning(
        f"Compiled code cannot be kept ({cause}), so the next run compiles anew."
    )


def cached_jit(function: Any, signature: Any = None, **options: Any) -> Any:
    """As `njit(signature, cache=True)`, but a cache that cannot be written costs only time."""
    dispatcher = njit(**options)(function)
    if can_cache():
        dispatcher._cache = _Cache(function)
    if signature is not None:
        dispatcher.compile(signature)
        dispatcher.disable_compile()
    return dispatcher


def compiled(function: Function) -> Function:
    """Compile a function at its first call, or load it from the cache."""
    return cast(Function, cached_jit(function))


def lean(function: Function) -> Function:
    """Like `compiled`, for a hot one that makes no array, and so need not count references."""
    return cast(Function, cached_jit(function, _nrt=False, error_model="numpy", forceinline=True))


def inlined(function: Function) -> Function:
    """Let compiled functions call this one. It stays a plain function for Python."""
    return cast(Function, register_jitable(function))
