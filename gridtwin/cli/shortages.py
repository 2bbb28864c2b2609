"""Running out of memory or disk, told in a line."""

import errno
import sys

from ..twin.core.errors import InputError

_LEAST_BYTES = 700_000_000  # with less, loading the numerical libraries can hang


def address_limit_bytes() -> int | None:
    if sys.platform == "win32":
        return None
    import resource

    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return None if limit == resource.RLIM_INFINITY else limit


def check_address_limit() -> None:
    if (limit := address_limit_bytes()) and limit < _LEAST_BYTES:
        needed = f"gridtwin needs at least {_LEAST_BYTES / 1e9:g} GB"
        raise InputError(f"`ulimit -v` limits memory to {limit / 1e9:.2f} GB, but {needed}")


def shortage_behind(error: Exception) -> str | None:
    """Return what ran out, if that explains the error."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"{error.filename or 'a file'} cannot be written: {error.strerror}"
    # At the limit, libraries fail to load and threads to start, each with an error of its own.
    limit = address_limit_bytes()
    if limit and isinstance(
        error, MemoryError | ImportError | OSError | RuntimeError | SystemError
    ):
        told = f"{error!r:.200}"
        return f"{told}; memory is limited to {limit / 1e9:.1f} GB, so try a higher `ulimit -v`"
    return "there is not enough memory for this" if isinstance(error, MemoryError) else None
