"""Where the headings and rows of a CSV file are, judged from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, dropwhile, filterfalse, islice
from typing import NamedTuple
from unicodedata import normalize

from .scopes import Row, ScopeLayout, find_scope, may_be_scope

STAMP = re.compile(
    r"\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}(?!\d)|\d{1,2}:\d\d"
    r"|(\d\d?[- ][^\W\d]{3,9}|[^\W\d]{3,9} \d\d?)[-, ]+\d\d"
)
MISSING = re.compile(r"|-+|#?n/?a|[-+]?(nan|inf)|null|none|\?", re.IGNORECASE)
DOUBTFUL = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"  # its mark may group thousands
# Numbers that show which mark is the decimal one: it is the last, or the other one repeats.
SHOWS_MARK = {
    mark: rf"[-+]?([\d{other} ']*[{mark}]\d*([eE][-+]?\d+)?|\d{{1,3}}([{other}]\d{{3}}){{2,}})"
    for mark, other in (",.", ".,")
}
_COMMENT = re.compile(r"```|#(?!N/A|[A-Z/0]+[!?]$|#{3,}$)")  # but no spreadsheet's error
_LONG_UNIT = re.compile(r"[\[(]|(second|volt|ampere)s?$", re.IGNORECASE)
NUMBER = re.compile(r"[-+]?[.,]?\d[\d., ']*(e[-+]?\d+)?", re.IGNORECASE)

_SAMPLED_ROWS = 8


class CsvLayout(NamedTuple):
    """How a CSV file is laid out."""

    separator: str
    decimal_mark: str | None  # where the first rows leave no doubt
    headings: list[str]
    first_line: int
    numeric: frozenset[int]
    scope: ScopeLayout | None = None


def rows_of(lines: Iterable[str], separator: str) -> Iterator[Row]:
    """Yield the rows that are neither blank nor comments."""
    reader = csv.reader(
        (normalize("NFKC", line).replace("\N{MINUS SIGN}", "-") for line in lines),
        delimiter=separator,
        skipinitialspace=True,
    )
    line = 1
    for row in reader:
        cells = [cell.strip() for cell in row]
        if any(cells) and not _COMMENT.match(cells[0]):
            yield line, cells
        line = reader.line_num + 1


def find_layout(lines: list[str], separator: str | None = None) -> CsvLayout | None:
    """Return None if there is no row of numbers."""
    filled = (x for x in reversed(lines) if x.strip("`,;|\t \r\n") and x[0] not in "#`")
    sample = list(islice(filled, _SAMPLED_ROWS))
    separator = separator or _separator(sample, filled)
    if may_be_scope(lines) and (scope := find_scope(rows := list(rows_of(lines, separator)))):
        return _of_scope(scope, rows, separator)
    last = [cells for _, cells in rows_of(reversed(sample), separator)]
    if not (shapes := Counter(filter(None, map(_shape, last)))):
        return None
    usual, rows, first = shapes.most_common(1)[0][0], list[Row](), None
    for k, row in enumerate(rows_of(lines, separator)):
        rows.append(row)
        if first is None and _is_data(row[1], usual):
            first = k
        if first is not None and k >= first + _SAMPLED_ROWS:
            break
    if first is None:
        return None
    if first == 0 and len(rows) > 1 and _counts_from_zero(rows[0][1]):
        first = 1
    elif first > 1 and _is_spoilt(rows[first - 1][1], rows[first - 2][1], usual):
        first -= 1
    above, body = [cells for _, cells in rows[:first]], [cells for _, cells in rows[first:]]
    if not above and rows[0][0] > 1:  # numpy writes its headings as a comment
        comment = next(csv.reader([lines[rows[0][0] - 2].lstrip("# ")], delimiter=separator), [])
        if len(comment) == len(body[0]) > 1 and not _shape(comment):
            above = [[cell.strip() for cell in comment]]
    headings = _headings(above, max(usual) + 1)
    headings += [""] * (len(body[0]) - len(headings))
    columns = [[cells[k] for cells in body if k < len(cells)] for k in range(len(headings))]
    body += [cells for cells in last if cells not in above]
    numeric = frozenset(k for k, cells in enumerate(columns) if are_numbers(cells))
    return CsvLayout(
        separator,
        _decimal_mark({x[k] for x in body for k in numeric if k < len(x)}),
        [name or f"column {k + 1}" for k, name in enumerate(headings)],
        rows[first][0],
        numeric,
    )


def text_layout(lines: list[str], separator: str | None = None) -> CsvLayout | None:
    """Lay out a list that may hold no numbers, under its first row of several cells."""
    separator = separator or max(",;\t|", key="".join(lines).count)
    rows = list(dropwhile(lambda row: sum(map(bool, row[1])) < 2, rows_of(lines, separator)))
    if len(rows) < 2:
        return None
    return CsvLayout(separator, None, rows[0][1], rows[1][0], frozenset())


def _of_scope(scope: ScopeLayout, rows: list[Row], separator: str) -> CsvLayout:
    numeric = frozenset([*scope.times, *scope.channels])
    body = (cells for line, cells in rows if line >= scope.first_line)
    mark = _decimal_mark({x[k] for x in body for k in numeric if k < len(x)})
    headings = [scope.channels.get(k, ("the time",))[0] for k in range(scope.width)]
    return CsvLayout(separator, mark, headings, scope.first_line, numeric, scope)


def words(heading: str) -> list[str]:
    return re.findall(r"[^\W_]+", heading.casefold())


def _separator(sample: list[str], earlier: Iterable[str]) -> str:
    """Lines come last first. A comma is the last choice, since it may be the decimal mark."""
    for mark in "\t;|":
        if sum(mark in line for line in sample) > len(sample) / 2:
            return mark
    if any(line.count(",") > 1 for line in sample):
        return ","
    above = (line for line in chain(sample, earlier) if not _shape(line.split(",")))
    return "," if "," in next(above, ",") else ";"


def _shape(cells: list[str]) -> frozenset[int]:
    cells = [cell.strip(' "\r\n') for cell in cells]
    return frozenset(k for k, x in enumerate(cells) if NUMBER.fullmatch(x) or STAMP.match(x))


def _is_data(cells: list[str], usual: frozenset[int]) -> bool:
    """A title or an instrument's setting may hold a number too, but not where the rows do."""
    found = _shape(cells) & usual
    missing = {k for k in usual if k < len(cells) and MISSING.fullmatch(cells[k])}
    return (
        bool(found)
        and len(cells) >= min(len(usual), 2)
        and 2 * (len(found) + sum(bool(cells[k]) for k in missing)) >= len(usual)
        and min(usual) in found | missing
    )


def _is_spoilt(cells: list[str], before: list[str], usual: frozenset[int]) -> bool:
    """A row of mostly numbers just under the headings is data, whatever else it holds."""
    is_under_headings = len(before) == len(cells) and not _shape(before)
    return is_under_headings and 2 * len(_shape(cells) & usual) >= len(usual)


def _counts_from_zero(cells: list[str]) -> bool:
    """pandas heads unnamed columns 0, 1, 2."""
    numbers = [cells[k] for k in sorted(_shape(cells))]
    return len(numbers) > 2 and numbers == [str(k) for k in range(len(numbers))]


def _headings(above: list[list[str]], width: int) -> list[str]:
    """Take the last full row above the numbers, with the one before it if it holds units."""
    full = [cells for cells in above if 2 * sum(map(bool, cells)) >= width] or [[]]
    names, last = full[-2:][0], full[-1]
    is_units = all(len(x) <= 4 or _LONG_UNIT.match(x) for x in last)
    if names is last or not (is_units and len(names) == len(last) > 1 and all(names[1:])):
        return list(last)
    return [
        name if words(name)[-1:] == words(unit) or unit == "-" else f"{name} {unit}".strip()
        for name, unit in zip(names, last, strict=True)
    ]


def are_numbers(cells: Iterable[str]) -> bool:
    given = list(filterfalse(MISSING.fullmatch, cells))
    return 2 * len([*filterfalse(STAMP.match, filter(NUMBER.fullmatch, given))]) >= len(given)


def _decimal_mark(cells: set[str]) -> str | None:
    clear = [cell for cell in cells if not re.fullmatch(DOUBTFUL, cell)]
    shown = [mark for mark, form in SHOWS_MARK.items() if any(re.fullmatch(form, x) for x in clear)]
    return shown[0] if len(shown) == 1 else None
