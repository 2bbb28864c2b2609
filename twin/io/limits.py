"""How much a packed file may hold, counted before any of it is unpacked."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..core.archives import allowed_table_bytes
from ..core.errors import InputError


class Limit:
    """Counts one thing, such as bytes or cells, and refuses the file at too many."""

    def __init__(self, most: int, things: str) -> None:
        self._most, self._left, self._things = most, most, things

    def count(self, more: int) -> None:
        self._left -= more
        if self._left < 0:
            raise InputError(f"holds more than {self._most:,} {self._things}; save a part of it")


def unpacked_limit(path: Path, largest_bytes: int) -> Limit:
    most = min(largest_bytes, allowed_table_bytes(path.stat().st_size))
    return Limit(most, "bytes when unpacked")


@contextmanager
def read_as(kind: str) -> Iterator[None]:
    """Refuse a file on which a library fails. Libraries raise every kind of error for that."""
    try:
        yield
    except (InputError, ImportError, MemoryError):
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {error!s:.120}"
        raise InputError(f"is damaged, or is not {kind} ({cause})") from None
