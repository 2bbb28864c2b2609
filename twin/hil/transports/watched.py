"""A CSV file that a simulator appends to, or rewrites each cycle."""

import os
import time
from collections import deque
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray

from ...core.errors import InputError
from ...io.channels import from_heading, identified
from ...io.clock_names import unit_of_time
from ...io.record import Record
from ...io.tables import DataTable, Values
from ...scenario.hil import WatchedFile
from ..signals import SignalMap, Wire
from .link import LARGEST_VALUE, Frame, Link, MapRow, map_row

_POLL_S = 0.002
_APPENDED_BYTES_A_READ = 1 << 18
_LARGEST_REWRITTEN_BYTES = 1 << 26
_HEAD_LINES = 120
_MARK_BYTES = 256


class _Unreadable(InputError):
    """What is there is no table, or not yet."""


class FileLink(Link):
    """Only whole lines are read, and a rewritten file only once it has all its rows."""

    def __init__(
        self, settings: WatchedFile, signals: SignalMap, folder: Path, f_hz: float
    ) -> None:
        super().__init__()
        self._path = folder / settings.path
        self._wires = signals.received
        self._rate_hz = signals.rate_hz
        self._is_appended = settings.mode == "append"
        self._rows = settings.rows or round(signals.rate_hz / f_hz)
        how = "appended to" if self._is_appended else f"rewritten with {self._rows} rows"
        self.label = f"the file {self._path}, {how}"
        self._frames: deque[Frame] = deque()
        self._seen = self._read = (0, 0, 0)
        self._start_over()

    def rows(self) -> dict[str, list[MapRow]]:
        columns = [map_row(wire, column=wire.spec.column or wire.name) for wire in self._wires]
        return {"send": [], "receive": columns}

    def open(self) -> None:
        if not self._path.parent.is_dir() or (self._path.exists() and not self._path.is_file()):
            raise InputError(f"{self._path}: cannot be watched; it needs a file's name in a folder")
        self._scratch = TemporaryDirectory(prefix="gridtwin")
        self._table(b"t_s,x\n0,1.5\n").numbers(0)  # loads the libraries before any cycle is due

    def close(self) -> None:
        self._scratch.cleanup()

    def receive(self, wait_s: float) -> Frame | None:
        if not self._frames:
            try:
                self._poll_appended() if self._is_appended else self._poll_rewritten()
            except OSError as error:
                self.complaint = f"{self._path}: {error.strerror}"
        if self._frames:
            return self._frames.popleft()
        time.sleep(min(wait_s, _POLL_S))
        return None

    def _start_over(self) -> None:
        # Each new piece is read behind the file's first lines, so that all are read alike.
        self._head, self._head_rows, self._offset, self._mark = b"", 0, 0, b""
        self._count, self._unreadable = 0, b""

    def _poll_appended(self) -> None:
        with self._path.open("rb") as file:
            is_same = file.read(len(self._head)) == self._head
            file.seek(self._offset - len(self._mark))
            if not (is_same and file.read(len(self._mark)) == self._mark):
                self._start_over()
                return
            piece = file.read(_APPENDED_BYTES_A_READ)
        if len(piece) == _APPENDED_BYTES_A_READ and b"\n" not in piece:
            raise InputError(f"{self._path}: has a line of more than {len(piece):,} bytes")
        if piece and b"\n" not in piece and self.health.state != "live":
            self.complaint = f"{self._path}: its last line is not ended by a line feed"
        piece = piece[: piece.rfind(b"\n") + 1]
        if not self._head:
            piece = b"".join(piece.splitlines(keepends=True)[:_HEAD_LINES])
        if not piece or (not self._head and piece == self._unreadable):
            return
        try:
            table = self._table(self._head + piece)
            self._queue(*self._samples(table, self._head_rows))
            if not self._head:
                self._head, self._head_rows = piece, len(table)
        except _Unreadable as error:
            if not self._head:
                self._unreadable, self.complaint = piece, str(error)
                return
            self.drop("invalid", str(error))
            self._count += self._rows
        self._offset, self._mark = self._offset + len(piece), piece[-_MARK_BYTES:]

    def _poll_rewritten(self) -> None:
        with self._path.open("rb") as file:
            seen, self._seen = self._seen, _version(file.fileno())
            if self._seen != seen or seen == self._read:  # it must stand still for one poll
                return
            text = file.read(_LARGEST_REWRITTEN_BYTES)
            if _version(file.fileno()) != seen:
                return
        self._read = seen
        try:
            if not text.endswith(b"\n"):
                raise _Unreadable(f"{self._path}: its last line is not ended")
            if len(table := self._table(text)) != self._rows:
                raise _Unreadable(f"{self._path}: has {len(table)} rows, and not {self._rows}")
            self._count = 0
            samples, values = self._samples(table, 0)
        except _Unreadable as error:
            self.drop("short", str(error))
            return
        if len(_runs(samples, values)) == 1 and _is_sound(samples, values).all():
            self._queue(samples, values)
        else:
            self.drop("invalid", f"{self._path}: a cell is no number, or the times are uneven")

    def _table(self, text: bytes) -> DataTable:
        """A copy is parsed, since the file may change at any moment."""
        copy = Path(self._scratch.name, "watched.csv")
        copy.write_bytes(text)
        return DataTable(copy, lambda cause: _Unreadable(cause.replace(str(copy), str(self._path))))

    def _samples(self, table: DataTable, skipped: int) -> tuple[Values, Values]:
        """Return each row's time in samples, and the values over (row, signal)."""
        columns = [table.numbers(k)[skipped:] for k in range(len(table.headings))]
        channels = identified(list(map(from_heading, table.headings, columns)))
        record = Record(self._path, columns[0], channels)
        is_one_sensor = len({wire.name.partition(".")[0] for wire in self._wires}) == 1

        def column(wire: Wire) -> Values:
            for name in (wire.name, wire.name.partition(".")[2])[: 1 + is_one_sensor]:
                if not (wire.spec.column or wire.spec.unit) and record.has(name):
                    return record.read(name) * wire.factor
            try:
                k = table.find(wire.spec.column or wire.name)
            except _Unreadable as error:
                raise InputError(f"{error}; hil.receive can give each signal's column") from None
            return (columns[k] if wire.spec.unit else channels[k].values) * wire.factor

        values = np.column_stack([column(wire) for wire in self._wires])
        for heading, times in zip(table.headings, columns, strict=True):
            is_bare = heading.lower() in ("t", "time", "tout") and np.isfinite(times).any()
            if unit_s := unit_of_time(heading) or is_bare:
                self._check_rate(np.diff(samples := times * unit_s * self._rate_hz))
                return samples, values
        self._count += len(values)
        return np.arange(self._count - len(values), self._count, dtype=float), values

    def _check_rate(self, steps: Values) -> None:
        if len(steps := steps[steps > 0]) < 3:
            return
        steps = steps[steps < 1.5 * np.median(steps)]
        if abs(steps.mean() - 1) > 0.02 + 0.5 / len(steps):
            raise InputError(
                f"{self._path}: has {self._rate_hz / steps.mean():.4g} rows a second, but the "
                f"sensors' rate_hz is {self._rate_hz:g}"
            )

    def _queue(self, samples: Values, values: Values) -> None:
        for row in np.flatnonzero(~_is_sound(samples, values)):
            names = ["the time", *(wire.name for wire in self._wires)]
            column = np.argmin(np.abs([samples[row], *values[row]]) < LARGEST_VALUE)
            self.drop("invalid", f"{self._path}: in a row, {names[column]} is not a number")
        for rows in _runs(samples, values):
            time_s = float(samples[rows[0]]) / self._rate_hz
            self._frames.append(Frame(values[rows].ravel().tolist(), time_s))


def _version(descriptor: int) -> tuple[int, int, int]:
    status = os.fstat(descriptor)
    return status.st_ino, status.st_size, status.st_mtime_ns


def _is_sound(samples: Values, values: Values) -> NDArray[np.bool_]:
    return np.asarray(np.abs(samples) + np.abs(values).sum(axis=1) < LARGEST_VALUE)


def _runs(samples: Values, values: Values) -> list[NDArray[np.intp]]:
    """Return the stretches of sound rows that follow each other by one sample."""
    rows = np.flatnonzero(_is_sound(samples, values))
    breaks = np.flatnonzero(np.abs(np.diff(samples[rows]) - 1) > 0.5) + 1
    return np.split(rows, breaks) if len(rows) else []
