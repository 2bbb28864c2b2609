"""The cells of an Excel workbook. No formula or macro is run."""

import csv
import io
import re
import warnings
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, is_zipfile

from ..core.errors import InputError, suggest
from .foreign import RECORDS, by_content
from .layout import DOUBTFUL, NUMBER
from .limits import Limit, read_as, unpacked_limit
from .series import several_tables

Cells = list[list[Any]]

SUFFIXES = (".xlsx", ".xlsm")
LARGEST_UNPACKED_BYTES = 400_000_000
MOST_CELLS = 8_000_000
_NO_RESULT = re.compile(rb"<f(?:/>| [^<>]*/>|[^<>]*>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>")
_DOUBTFUL = re.compile(DOUBTFUL)
_SETTINGS_ROWS = 20
_FIRST_DAY = datetime(1899, 12, 30)


def read_sheets(
    path: Path, choose: Callable[[list[str]], Iterable[str]], largest_bytes: int
) -> dict[str, Cells]:
    """Return the rows of the sheets that `choose` picks by name, all of one width."""
    import openpyxl

    if not is_zipfile(path) and (cause := by_content(path, RECORDS)):
        raise InputError("is cut short" if "archive" in cause else cause)
    with read_as("an Excel workbook"), warnings.catch_warnings(action="ignore"):
        _check(path, min(largest_bytes, LARGEST_UNPACKED_BYTES))
        with path.open("rb") as file:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
            cells = Limit(MOST_CELLS, "cells")
            names = choose([sheet.title for sheet in book.worksheets])
            return {name: _rows(book[name], cells) for name in names}


def read_table(path: Path, table: str | None, largest_bytes: int) -> bytes:
    """Return, as CSV text, the sheet that is named or else the only one with rows of numbers."""

    def choose(names: list[str]) -> list[str]:
        if table is not None and table not in names:
            raise InputError(f"has no sheet {table!r}{suggest(table, names)}")
        return names if table is None else [table]

    sheets = read_sheets(path, choose, largest_bytes)
    counts = {name: _rows_of_numbers(rows) for name, rows in sheets.items()}
    most = max(counts.values(), default=0)
    # A few settings beside a long table are no table.
    if len(names := [x for x in counts if counts[x] >= min(max(most / 10, 1), _SETTINGS_ROWS)]) > 1:
        raise several_tables(names)
    if not names:
        raise InputError("holds no rows of numbers")
    return _as_csv(sheets[names[0]])


def _rows_of_numbers(rows: Cells) -> int:
    return sum(
        any(isinstance(x, int | float) or (x and NUMBER.fullmatch(str(x))) for x in row)
        for row in rows
    )


def _as_csv(rows: Cells) -> bytes:
    """Return a sheet as text with a line for each row, to be laid out as a CSV file would be."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_spelled, row) for row in rows)
    return text.getvalue().encode(errors="replace")


def _check(path: Path, largest_bytes: int) -> None:
    with ZipFile(path) as archive:
        unpacked_limit(path, largest_bytes).count(sum(x.file_size for x in archive.infolist()))
        cells = Limit(MOST_CELLS, "cells")
        for member in archive.infolist():
            if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):  # others ignore a bound
                raise InputError("is compressed in a way that Excel never writes")
            with archive.open(member) as file:
                text = file.read(member.file_size)
            if "worksheets/" in member.filename:
                cells.count(text.count(b"<c ") + text.count(b"<c>"))
                _refuse_bare_formulas(text)


def _refuse_bare_formulas(sheet: bytes) -> None:
    """A program may write a formula without its result, which would pass for an empty cell."""
    for found in _NO_RESULT.finditer(sheet):
        cell = sheet[sheet.rfind(b"<c", 0, found.start()) : found.start()]
        if b't="str"' not in cell:  # which is the result ""
            place = b"".join(re.findall(rb' r="(\w+)"', cell)).decode()
            raise InputError(
                f"the formula in cell {place} has no saved result; open and save the file in Excel"
            )


def _rows(sheet: Any, cells: Limit) -> Cells:
    sheet.reset_dimensions()  # the stated ones may be too small, or span the whole sheet
    rows, width = list[list[Any]](), 0
    for given in sheet.iter_rows(values_only=True):
        cells.count(max(len(given), width, 1))
        row = list(given)
        while row and row[-1] in (None, ""):
            row.pop()
        cells.count(len(rows) * max(len(row) - width, 0))
        width = max(width, len(row))
        rows.append(row)
    return [row + [None] * (width - len(row)) for row in rows]


def _spelled(cell: Any) -> Any:
    if isinstance(cell, float):  # a stored 1.234 is not in doubt, as a typed one is
        return f"{text}0" if _DOUBTFUL.fullmatch(text := repr(cell)) else text
    if isinstance(cell, str):
        return " ".join(cell.splitlines())
    return _FIRST_DAY + cell if isinstance(cell, timedelta) else cell
