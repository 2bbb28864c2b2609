"""Tables in CSV, Excel, Parquet, MAT and TDMS files, as people and instruments save them."""

import codecs
import csv
import io
import math
import re
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import islice, zip_longest
from os import PathLike
from pathlib import Path
from stat import S_ISREG
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..core.errors import InputError, suggest
from ..core.spreadsheets import as_written
from . import foreign, workbook
from .delimited import read_regular, without_footer
from .layout import (
    DOUBTFUL,
    MISSING,
    CsvLayout,
    are_numbers,
    find_layout,
    rows_of,
    text_layout,
    words,
)
from .matlab.signals import read_mat
from .numerals import marks_shown, parsed
from .scopes import Row, ScopeLayout
from .series import heading as with_unit
from .tdms import read_tdms

if TYPE_CHECKING:
    import pandas as pd

Values = NDArray[np.float64]

LARGEST_FILE_BYTES = 2_000_000_000
_ARRAY_READERS = {".mat": read_mat, ".tdms": read_tdms}
_PARQUET_SUFFIXES = (".parquet", ".pq")
BINARY_SUFFIXES = (*_PARQUET_SUFFIXES, *_ARRAY_READERS, *workbook.SUFFIXES)
_SAMPLED_LINES, _SAMPLED_CELLS = 100, 1000
_THREADED_BYTES = 1 << 20  # a smaller file is one block, and threads only delay it


class _RowError(Exception):
    """A cause, and the row that it is in."""


class DataTable:
    """A file's `headings` and its columns, which the methods take by position.

    Every fault is raised as `refusal(message)`, where the message names the file and the line.
    `table` chooses among several in one file, and `is_text` says that rows need no numbers.
    """

    def __init__(
        self,
        path: str | PathLike[str],
        refusal: Callable[[str], InputError] = InputError,
        largest_bytes: int = LARGEST_FILE_BYTES,
        encoding: str = "utf-8",
        table: str | None = None,
        is_text: bool = False,
    ) -> None:
        import pyarrow as pa

        self.path, self._refusal = Path(path), refusal
        self._layout: CsvLayout | None = None
        self._content: bytes | None = None  # the text, if it is small or was a sheet
        self._find_layout = text_layout if is_text else find_layout
        self.labels: list[str] = []  # the headings, without any unit that was given apart
        self.notes: list[str] = []
        self.metadata: dict[bytes, bytes] = {}  # a Parquet file's
        try:
            "".encode(encoding)
        except (LookupError, ValueError):
            raise self.error(f"{encoding!r} is not an encoding, such as cp1252 or utf-16") from None
        self._encoding = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
        try:
            self._columns = self._read(largest_bytes, table)
        except _RowError as error:
            raise self.error(*error.args) from None
        except InputError as error:
            raise self.error(str(error)) from None
        except UnicodeError:
            cause = f"not CSV text in {encoding.upper()}; save it so, or give its encoding"
            raise self.error(foreign.by_content(self.path, foreign.RECORDS) or cause) from None
        except csv.Error as error:
            raise self.error(f"not CSV text: {error}") from None
        except (OSError, pa.ArrowException) as error:
            raise self.error(str(getattr(error, "strerror", None) or error)) from None
        self.headings: list[str] = list(map(as_written, self._columns.column_names))
        if not len(self):
            raise self.error(". ".join(["holds no rows of numbers", *self.notes[:1]]))
        if self._layout and self._layout.scope:
            self._keep_samples(self._layout.scope)
        self.labels = self.labels or self.headings

    def __len__(self) -> int:
        return int(self._columns.num_rows)

    def error(self, cause: str, row: int | None = None) -> InputError:
        return self._refusal(f"{self.path}{'' if row is None else self._place_of(row)}: {cause}")

    def find(self, heading: str) -> int:
        """Return the column with this heading, in any case and unit, or this number from 1."""
        wanted, spelled = words(heading), list(map(words, self.headings))
        found = (
            [k for k, name in enumerate(self.headings) if name == heading]
            or [k for k, name in enumerate(spelled) if name == wanted]
            or [k for k, name in enumerate(spelled) if name[:-1] == wanted]
            or [k for k in range(len(spelled)) if heading == str(k + 1)]
        )
        if len(found) > 1:
            numbers = " and ".join(str(k + 1) for k in found[:2])
            raise self.error(f"{heading!r} heads more than one column, such as {numbers}")
        if not found:
            raise self.error(f"has no single column {heading!r}{suggest(heading, self.headings)}")
        return found[0]

    def is_numeric(self, column: int) -> bool:
        """Say whether a column holds mostly numbers, rather than labels or dates."""
        import pyarrow as pa

        if self._layout:
            return column in self._layout.numeric
        kind = self._columns.field(column).type
        return any(
            f(kind) for f in (pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal)
        )

    def is_empty(self, column: int) -> bool:
        cells = self._columns.column(column)
        return not any(self.cells(column)) if cells.type == "string" else not len(cells.drop_null())

    def cells(self, column: int, rows: slice = slice(None)) -> list[str]:
        """Return a column as text, with "" for an empty cell."""
        return list(self._text(column, rows).to_pylist())

    def cell(self, column: int, row: int) -> str:
        return self.cells(column, slice(row, row + 1))[0]

    def numbers(self, column: int) -> Values:
        """Return a column as read-only numbers, with NaN for a cell that is not a finite one."""
        cells = self._columns.column(column)
        if cells.type != "string" and self.is_numeric(column):
            values = (cells if cells.type == "double" else cells.cast("double", False)).to_numpy()
        else:
            values = self._parsed(column)
        is_finite = np.isfinite(values)
        return np.asarray(values if is_finite.all() else np.where(is_finite, values, np.nan))

    def checked_numbers(self, column: int, allow_missing: bool = False) -> Values:
        """Return a column as numbers, or refuse the first cell that is not one."""
        values = self.numbers(column)
        if len(gaps := np.isnan(values).nonzero()[0]):
            for row, cell in zip(
                gaps.tolist(), self._text(column).take(gaps).to_pylist(), strict=True
            ):
                if not (allow_missing and MISSING.fullmatch(cell)):
                    raise self.error(f"{self.headings[column]} is {cell!r}, not a number", row)
        return values

    def to_pandas(self) -> "pd.DataFrame":
        """Return numeric columns as floats, with NaN where one is missing, and others as text."""
        import pandas as pd

        columns = {
            k: self.checked_numbers(k, True) if self.is_numeric(k) else self._text(k).to_pandas()
            for k in range(len(self.headings))
        }
        return pd.DataFrame(columns).set_axis(self.headings, axis=1)

    def _text(self, column: int, rows: slice = slice(None)) -> Any:
        import pyarrow as pa
        import pyarrow.compute as pc

        try:
            cells = self._columns.column(column)[rows].cast("string")
        except pa.ArrowException:
            raise self.error(f"{self.headings[column]} holds neither numbers nor text") from None
        return pc.utf8_trim(cells.fill_null(""), ' \t"\N{NO-BREAK SPACE}')

    def _parsed(self, column: int) -> Values:

        cells = self._digits(column)
        marks = marks_shown(cells)
        doubtful = cells[cells.str.fullmatch(DOUBTFUL)]
        if len(doubtful):
            marks = marks or self._marks
        if not marks and not (self._layout and self._layout.separator != ","):
            doubtful = doubtful[doubtful.str.contains(",")]  # between commas, a point is decimal
        if len(marks) != 1 and len(doubtful):
            cell = doubtful.iloc[0]
            raise self.error(
                f"{cell!r} may group thousands or hold a decimal "
                f"{'comma' if ',' in cell else 'point'}; write it as "
                f"{re.sub('[.,]', '', cell)} or {cell}0",
                int(doubtful.index[0]),
            )
        return parsed(cells, has_decimal_comma="," in marks)

    def _digits(self, column: int) -> "pd.Series[str]":
        cells: pd.Series[str] = self._text(column).to_pandas()
        return cells.str.replace(r"[ ']", "", regex=True)

    @cached_property
    def _marks(self) -> set[str]:
        """The decimal marks that any column shows."""
        if self._layout and self._layout.decimal_mark:
            return {self._layout.decimal_mark}
        columns = filter(self.is_numeric, range(len(self.headings)))
        return set().union(*(marks_shown(self._digits(k)) for k in columns))

    def _read(self, largest_bytes: int, table: str | None) -> Any:
        suffix, size = self.path.suffix.lower(), file_size(self.path)
        if cause := foreign.by_suffix(self.path, foreign.RECORDS):
            raise InputError(cause)
        if size > largest_bytes:
            raise InputError(f"should be a file of at most {largest_bytes:,} bytes")
        if suffix in _ARRAY_READERS:
            columns, self.labels, self.notes = _ARRAY_READERS[suffix](
                self.path, table, largest_bytes
            )
            return columns
        if suffix in workbook.SUFFIXES:
            self._content = workbook.read_table(self.path, table, largest_bytes)
            self._encoding = "utf-8"
            return self._read_csv(",")
        if suffix in _PARQUET_SUFFIXES:
            return self._read_parquet(largest_bytes)
        self._content = self.path.read_bytes() if size < _THREADED_BYTES else None
        return self._read_csv()

    def _keep_samples(self, scope: ScopeLayout) -> None:
        """Leave an oscilloscope's channels, after one column of seconds."""
        import pyarrow as pa

        times = [self.checked_numbers(k) for k in scope.times] or [np.arange(float(len(self)))]
        if not all(np.array_equal(times[0], other) for other in times[1:]):
            raise self.error("its channels have different times; save each by itself")
        values = [self.checked_numbers(k, allow_missing=True) for k in scope.channels]
        named = [("t_s", ""), *scope.channels.values()]
        self.labels, self.headings = [x[0] for x in named], [with_unit(*x) for x in named]
        self._columns = pa.table([times[0] * scope.unit_s, *values], self.headings)
        assert self._layout
        self._layout = self._layout._replace(numeric=frozenset(range(len(named))))
        if scope.announced not in (0, len(self)):
            self.notes.append(f"It holds {len(self):,} of its {scope.announced:,} samples.")

    def _read_parquet(self, largest_bytes: int) -> Any:
        from pyarrow import parquet

        with parquet.ParquetFile(self.path) as file:
            if file.metadata.num_rows * file.metadata.num_columns > largest_bytes / 4:
                raise InputError(f"holds more than {largest_bytes // 4:,} values")
            self.metadata = file.metadata.metadata or {}
            table = file.read()
        return table.drop_columns(  # pandas's row numbers
            [x.name for x in table.schema if x.name == "__index_level_0__" and x.type == "int64"]
        )

    def _lines(self) -> io.TextIOWrapper:
        file = self.path.open("rb") if self._content is None else io.BytesIO(self._content)
        return io.TextIOWrapper(file, self._encoding, newline="")

    def _read_csv(self, separator: str | None = None) -> Any:
        import pyarrow as pa

        with self._lines() as lines:
            self._layout = layout = self._find_layout([*islice(lines, _SAMPLED_LINES)], separator)
        if layout is None:
            cause = foreign.by_content(self.path, foreign.RECORDS)
            raise InputError(cause or "holds no rows of numbers")
        try:
            source = self.path if self._content is None else pa.py_buffer(self._content)
            table = read_regular(source, layout, self._encoding)
        except pa.ArrowInvalid:  # ragged rows, comments, or numbers that need cleaning
            width = len(layout.headings)
            columns = list(zip_longest(*(cells for _, cells in self._rows()), fillvalue=""))
            columns += [("",) * len(columns[0])] * (width - len(columns))
            for row, cell in enumerate(map("".join, zip(*columns[width:], strict=True))):
                if cell:
                    raise _RowError(
                        f"has more than the {width} cells of the first row", row
                    ) from None
            sampled = (islice(filter(None, x), _SAMPLED_CELLS) for x in columns[:width])
            numeric = frozenset(k for k, cells in enumerate(sampled) if are_numbers(cells))
            self._layout = layout._replace(numeric=numeric)
            table = pa.table([pa.array(x, "string") for x in columns[:width]], layout.headings)
        return without_footer(table)

    def _rows(self) -> Iterator[Row]:
        assert self._layout
        with self._lines() as file:
            for row in rows_of(file, self._layout.separator):
                if row[0] >= self._layout.first_line:
                    yield row

    def _place_of(self, row: int) -> str:
        if not self._layout:
            return f", row {row + 1}"
        return "".join(f":{line}" for line, _ in islice(self._rows(), row, row + 1))


def file_size(path: Path) -> float:
    """A folder, a pipe or a device has no end."""
    status = path.stat()
    return status.st_size if S_ISREG(status.st_mode) else math.inf
