"""Time series from CSV files, as people and loggers save them."""

import csv
import re
import warnings
from collections import Counter
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from ..errors import Place, ScenarioError, suggest
from .supervision import Profile

Values = NDArray[np.float64]

LARGEST_FILE_BYTES = 200_000_000
_SHORTEST_INTERVAL_S = 1e-3
_WATTS = {"w": 1.0, "kw": 1e3, "mw": 1e6}
_UNIT = re.compile(r"(?:^|[\[(_ ])([km]?w)(?=$|[\])_ ])", re.IGNORECASE)
_SECONDS = re.compile(r"(t|time)[ _]*[\[(]?s[\])]?|seconds", re.IGNORECASE)
_STAMP = re.compile(
    r"\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}|\d{1,2}:\d\d"
    r"|(\d\d?[- ][^\W\d]{3,9}|[^\W\d]{3,9} \d\d?)[-, ]+\d\d"
)
_FOOTER = re.compile(r"total|sum|mean|average", re.IGNORECASE)
_GROUPED_BY_COMMAS = r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?"
_NUMBER = re.compile(r"[-+]?[\d.,][\d., ]*(e[-+]?\d+)?", re.IGNORECASE)


class Curve(NamedTuple):
    """Values in W or W/m² from t = 0 to the run's end or just past it, joined by straight lines."""

    t_s: Values
    values: Values
    peak: float  # the largest magnitude


class Sheet:
    """A file's headings and rows of text, with each row's line number."""

    def __init__(self, path: Path, place: Place) -> None:
        self.path, self._place = path, place
        try:
            if path.stat().st_size > LARGEST_FILE_BYTES or not path.is_file():
                raise self.error(f"a profile is a file of at most {LARGEST_FILE_BYTES:,} bytes")
            lines = normalize("NFKC", path.read_text(encoding="utf-8-sig")).splitlines()
            self.separator = _separator(lines)
            rows = list(
                enumerate(csv.reader(lines, delimiter=self.separator, skipinitialspace=True), 1)
            )
        except OSError as error:
            raise self.error(str(error.strerror)) from None
        except (UnicodeDecodeError, csv.Error) as error:
            raise self.error(f"not CSV text in UTF-8: {error}") from None
        rows = [(n, [cell.strip() for cell in row]) for n, row in rows if "".join(row).strip()]
        rows = [(n, row) for n, row in rows if not row[0].startswith(("#", "```"))]
        first = next((k for k, (_, row) in enumerate(rows) if _is_data(row)), None)
        if first is None:
            raise self.error("holds no rows of numbers")
        last = next(k for k in reversed(range(len(rows))) if not _FOOTER.match(rows[k][1][0]))
        self.lines = [n for n, _ in rows[first : last + 1]]
        self.rows = [row for _, row in rows[first : last + 1]]
        above = [row for _, row in rows[max(first - 2, 0) : first]]
        headings = above[-1] if above else []
        if len(above) == 2 and len(above[0]) == len(headings) > 1 and all(map(_is_unit, headings)):
            headings = [
                name if _words(name)[-1:] == _words(unit) else f"{name} {unit}".strip()
                for name, unit in zip(*above, strict=True)
            ]
        headings += [""] * (len(self.rows[0]) - len(headings))
        self.headings = [name or f"column {k + 1}" for k, name in enumerate(headings)]

    def error(self, cause: str, row: int | None = None, key: str = "file") -> ScenarioError:
        line = "" if row is None else f":{self.lines[row]}"
        return ScenarioError((*self._place, key), f"{self.path}{line}: {cause}")

    def cells(self, column: int) -> list[str]:
        return [row[column] if column < len(row) else "" for row in self.rows]

    def numbers(self, column: int) -> Values:
        """Return a column as numbers, with NaN for a cell that is not one."""
        import pandas as pd

        cells = pd.Series(self.cells(column)).str.replace(r"[ ']", "", regex=True)
        commas = cells[cells.str.contains(",")]
        has_decimal_comma = not commas.str.fullmatch(_GROUPED_BY_COMMAS).all()
        if len(commas) and not has_decimal_comma and not cells.str.contains(".", regex=False).any():
            cause = f"{commas.iloc[0]!r} may group thousands or hold a decimal comma"
            raise self.error(cause, int(commas.index[0]))
        if has_decimal_comma:
            cells = cells.str.replace(r"\.(?=\d{3}(\D|$))", "", regex=True)
        cells = cells.str.replace(",", "." if has_decimal_comma else "")
        values = pd.to_numeric(cells, errors="coerce").to_numpy(float)
        return np.where(np.isfinite(values), values, np.nan)


def _separator(lines: list[str]) -> str:
    """A comma is the last choice, since it may be the decimal mark."""
    sample = [line for line in lines[:200] if line.strip("` ") and line[0] not in "#`"]
    for mark in "\t;|":
        if sum(mark in line for line in sample) > len(sample) / 2:
            return mark
    headings = [line for line in sample if not _is_data(line.split(","))]
    return ";" if headings and "," not in headings[-1] else ","


def _is_unit(cell: str) -> bool:
    return len(cell) <= 4 or cell[0] in "[("


def _words(heading: str) -> list[str]:
    return re.findall(r"[^\W_]+", heading.casefold())


def _is_data(row: list[str]) -> bool:
    cells = [cell.strip(' "') for cell in row if cell.strip()]
    matches = Counter(bool(_NUMBER.fullmatch(cell) or _STAMP.match(cell)) for cell in cells)
    return matches[True] >= max(matches[False], 1)


def read_curve(sheet: Sheet, profile: Profile, duration_s: float) -> Curve:
    clock = _time_columns(sheet)
    column = _value_column(sheet, profile, clock)
    t_s, values = _times(sheet, profile, clock) - profile.start_s, sheet.numbers(column)
    needed_s = duration_s * profile.speed
    if t_s[-1] < needed_s - 1e-9:
        span_s, end_s = t_s[-1] + profile.start_s, needed_s + profile.start_s
        cause = f"spans {span_s:g} s, but the run needs {end_s:g} s"
        raise sheet.error(cause)
    first, last = int(np.searchsorted(t_s, 1e-9)) - 1, int(np.searchsorted(t_s, needed_s - 1e-9))
    used, usual_s = slice(first, last + 1), float(np.median(np.diff(t_s)))
    for k in np.flatnonzero(np.isnan(values[used]))[:1] + first:
        raise sheet.error(
            f"a gap: {sheet.headings[column]} is {sheet.cells(column)[k]!r}, not a number", k
        )
    # Times in seconds may be any corners of a curve; a logger's dates should be even.
    is_logged = bool(clock) and not _SECONDS.fullmatch(sheet.headings[clock[0]])
    for k in np.flatnonzero(is_logged & (np.diff(t_s[used]) > 1.5 * usual_s))[:1] + first:
        raise sheet.error(
            f"a gap of {t_s[k + 1] - t_s[k]:g} s, where rows are {usual_s:g} s apart", k + 1
        )
    if np.diff(t_s[used]).min() / profile.speed < _SHORTEST_INTERVAL_S:
        raise sheet.error(
            f"its rows would be less than {_SHORTEST_INTERVAL_S:g} s apart in the run"
        )
    values = values[used] * profile.scale * _unit(sheet, profile, column)
    if profile.device:
        values = values.clip(min=0)  # pyranometers read below zero at night
    times = np.append(0.0, t_s[first + 1 : last + 1])
    values = np.interp(times, t_s[used], values)
    return Curve(times / profile.speed, values, float(np.abs(values).max()))


def _time_columns(sheet: Sheet) -> list[int]:
    """Return a column of seconds, or those of dates and times of day."""
    seconds = [k for k, name in enumerate(sheet.headings) if _SECONDS.fullmatch(name)]
    stamps = [k for k, cell in enumerate(sheet.rows[0]) if _STAMP.match(cell)]
    has_both = bool(stamps) and ":" in sheet.rows[0][stamps[0]]
    return seconds[:1] or stamps[: 1 if has_both else 2]


def _value_column(sheet: Sheet, profile: Profile, clock: list[int]) -> int:
    columns = {
        name: k for k, name in enumerate(sheet.headings) if k not in clock and any(sheet.cells(k))
    }
    wanted = profile.column
    found = [k for name, k in columns.items() if wanted is None or _words(name) == _words(wanted)]
    if not found and wanted:  # it may leave out the unit
        found = [k for name, k in columns.items() if _words(name)[:-1] == _words(wanted)]
    if len(found) != 1:
        cause = (
            "needs a column to be named" if wanted is None else f"has no single column {wanted!r}"
        )
        raise sheet.error(cause + suggest(wanted, columns), key="column")
    return found[0]


def _times(sheet: Sheet, profile: Profile, clock: list[int]) -> Values:
    if not clock:
        if profile.interval_s is None:
            raise sheet.error("has no column of dates or of seconds (t_s), so give interval_s")
        return np.arange(len(sheet.rows), dtype=np.float64) * profile.interval_s
    is_seconds = _SECONDS.fullmatch(sheet.headings[clock[0]])
    t_s = sheet.numbers(clock[0]) if is_seconds else _dates(sheet, clock)
    for k in np.flatnonzero(~(np.diff(t_s, prepend=-np.inf) > 0))[:1]:
        raise sheet.error(
            f"the time {sheet.cells(clock[0])[k]!r} is not one after the row before", k
        )
    return np.asarray(t_s - t_s[0])


def _dates(sheet: Sheet, clock: list[int]) -> Values:
    """Read 2/1/2019 both ways, and keep the reading that gives the evenest steps."""
    import pandas as pd

    text = pd.Series(map(" ".join, zip(*map(sheet.cells, clock), strict=True)))
    readings = []
    for is_day_first in (False, True):
        with warnings.catch_warnings(action="ignore"):
            dates = pd.to_datetime(text, dayfirst=is_day_first, utc=True, errors="coerce")
        t_s = (dates - dates.min()).dt.total_seconds().to_numpy(float)
        steps = np.diff(t_s, prepend=t_s[0] - 1)
        readings.append((int(np.sum(~(steps > 0))), float(np.nan_to_num(steps).max()), t_s))
    return np.asarray(min(readings, key=lambda reading: reading[:2])[2])


def _unit(sheet: Sheet, profile: Profile, column: int) -> float:
    if profile.device:
        return 1e3 if re.search(r"kw ?/ ?m", sheet.headings[column], re.IGNORECASE) else 1.0
    found = _UNIT.search(sheet.headings[column])
    if not (unit := profile.unit or (found and found[1])):
        raise sheet.error(
            f"the heading {sheet.headings[column]!r} has no unit; give unit: W, kW or MW"
        )
    return _WATTS[unit.lower()]
