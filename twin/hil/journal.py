"""A run's record: entries that are only ever appended, so that a kill spoils none of them.

After a first line, each entry is a kind, a length and that many bytes. Notes are JSON. The others
are little-endian float64: the run's time, and then values in SI units.
"""

import json
import math
import struct
from array import array
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.errors import InputError
from ..core.spreadsheets import write_frame
from ..core.versions import check_version

if TYPE_CHECKING:
    import pandas as pd

VERSION = 1
# Before its values, RECEIVED holds the peer's time or NaN, and how many packets were skipped.
NOTE, SENT, RECEIVED, COMMANDED = range(1, 5)

_FIRST_LINE = b"gridtwin hil record\n"
_ENTRY = struct.Struct("<II")
_LARGEST_ENTRY_BYTES = 1 << 28


@cache
def _numbers_entry(count: int) -> struct.Struct:
    return struct.Struct(f"<II{count + 1}d")


class Journal:
    """Writes a new file, and never replaces one."""

    def __init__(self, path: str | PathLike[str], about: dict[str, Any]) -> None:
        self.path = Path(path)
        try:
            self._file = self.path.open("xb", buffering=0)
        except OSError as error:
            raise InputError(f"{path}: cannot be written: {error.strerror}") from None
        self._pending = bytearray(_FIRST_LINE)
        self.note({"version": VERSION} | about)
        self.flush()

    def add(self, kind: int, time_s: float, *values: float) -> None:
        entry = _numbers_entry(len(values))
        self._pending += entry.pack(kind, entry.size - _ENTRY.size, time_s, *values)

    def note(self, note: dict[str, Any]) -> None:
        text = json.dumps(note, default=lambda value: value.tolist()).encode()
        self._pending += _ENTRY.pack(NOTE, len(text)) + text

    def flush(self) -> None:
        try:
            while self._pending:
                del self._pending[: self._file.write(self._pending)]
        except OSError as error:
            raise InputError(f"{self.path}: cannot be written: {error.strerror}") from None

    def close(self) -> None:
        with self._file:
            self.flush()


class HilRecord:
    """What a HIL run sent, received and commanded, and its notes. `about` says how it began."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path)
        kind, first = next(self._entries(), (0, None))
        self.about: dict[str, Any] = first or {}
        if kind != NOTE:
            raise InputError(f"{path}: is not the record of a HIL run")
        try:
            check_version("HIL record", self.about.get("version"), VERSION)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        shape = {"role": str, "seed": int, "rate_hz": float, "send": list, "receive": list}
        if not all(isinstance(self.about.get(key), kind) for key, kind in shape.items()):
            raise InputError(f"{path}: its first entry is damaged")

    def __iter__(self) -> Iterator[tuple[int, Any]]:
        """Yield each entry's kind, and its note or its numbers."""
        entries, sent, received = self._entries(), self.about["send"], self.about["receive"]
        next(entries)
        for number, (kind, item) in enumerate(entries, 2):
            if kind == RECEIVED:
                is_sound = len(item) > 3 and received and (len(item) - 3) % len(received) == 0
            else:
                is_sound = kind == NOTE or len(item) == 1 + len(sent if kind == SENT else received)
            if not is_sound:
                raise InputError(f"{self.path}: entry {number} is damaged")
            yield kind, item

    @property
    def notes(self) -> list[dict[str, Any]]:
        """Verdicts, what the watchdog did, what was injected, and last the run's summary."""
        return [note for kind, note in self if kind == NOTE]

    def to_pandas(self, what: str = "received") -> "pd.DataFrame":
        """Return what was `sent`, `received` (before any attack) or `commanded` (after limits)."""
        import pandas as pd

        kinds = {"sent": SENT, "received": RECEIVED, "commanded": COMMANDED}
        if what not in kinds:
            raise InputError(f"a record holds what was {', '.join(kinds)}; not {what!r}")
        names = self.about["send" if what == "sent" else "receive"]
        times, values, interval_s = array("d"), array("d"), 1 / self.about["rate_hz"]
        for kind, item in self:
            if kind == kinds[what]:
                own = item[3 if kind == RECEIVED else 1 :]
                values.extend(own)
                samples = len(own) // len(names) if names else 1
                times.extend(item[0] + k * interval_s for k in range(samples))
        rows = np.reshape(values, (len(times), len(names)))
        return pd.DataFrame({"t_s": np.array(times)} | dict(zip(names, rows.T, strict=True)))

    def save_received(self, path: str | PathLike[str]) -> None:
        """Write what was received as `.csv` or `.parquet`."""
        path = Path(path)
        if path.suffix.lower() not in (".csv", ".parquet"):
            raise InputError(f"{path}: what a peer sent is saved as .csv or .parquet")
        write_frame(self.to_pandas(), path)

    def _entries(self) -> Iterator[tuple[int, Any]]:
        """The record ends at an entry that is cut short, or at the zeros of a power failure."""
        try:
            with self.path.open("rb") as file, suppress(struct.error):
                if file.read(len(_FIRST_LINE)) != _FIRST_LINE:
                    return
                while (head := _ENTRY.unpack(file.read(_ENTRY.size))) != (0, 0):
                    kind, size = head
                    if not NOTE <= kind <= COMMANDED or size > _LARGEST_ENTRY_BYTES:
                        raise ValueError
                    if len(data := file.read(size)) < size:
                        return
                    yield kind, _parsed(kind, data)
        except OSError as error:
            raise InputError(f"{self.path}: {error.strerror}") from None
        except (ValueError, RecursionError):
            raise InputError(f"{self.path}: is damaged") from None


def _parsed(kind: int, data: bytes) -> dict[str, Any] | Sequence[float]:
    if kind != NOTE:
        if len(data) % 8 or not data:
            raise ValueError
        numbers = struct.unpack(f"<{len(data) // 8}d", data)
        if not math.isfinite(numbers[0]):
            raise ValueError
        return numbers
    if not isinstance(note := json.loads(data), dict):
        raise ValueError
    return note
