"""The columns of a table that tell the time, and their seconds."""

import warnings
from typing import NamedTuple

import numpy as np

from .clock_names import unit_of_time
from .layout import STAMP
from .rounding import unrounded
from .tables import DataTable, Values


class Clock(NamedTuple):
    """The columns that together give a row's time."""

    columns: list[int]
    unit_s: float | None  # None for dates and times of day


def find_clock(table: DataTable) -> Clock | None:
    """Return a column of elapsed time, or those of dates and times of day."""
    for k, name in enumerate(table.headings):
        if unit_s := unit_of_time(name):
            return Clock([k], unit_s)
    texts = (k for k in range(len(table.headings)) if not table.is_numeric(k))
    if stamps := [k for k in texts if STAMP.match(table.cell(k, 0))]:
        return Clock(stamps[: 1 if ":" in table.cell(stamps[0], 0) else 2], None)
    return None


def read_clock(table: DataTable, clock: Clock, is_sampled: bool = False) -> Values:
    """Return seconds from the first row, which must rise. Samples' stamps may be rounded."""
    column = clock.columns[0]
    times = table.numbers(column) if clock.unit_s else _dates(table, clock.columns)
    if (is_missing := np.isnan(times)).any():
        k = int(is_missing.argmax())
        raise table.error(f"{table.headings[column]} is {table.cell(column, k)!r}, not a time", k)
    times = unrounded(times) if is_sampled else times
    if (is_early := times[1:] <= times[:-1]).any():
        k = int(is_early.argmax()) + 1
        raise table.error(f"the time {table.cell(column, k)!r} is not one after the row before", k)
    return np.asarray((times - times[0]) * (clock.unit_s or 1.0))


def _dates(table: DataTable, columns: list[int]) -> Values:
    """Read 2/1/2019 both ways, and keep the reading that gives the evenest steps."""
    import pandas as pd

    text = pd.Series(map(" ".join, zip(*map(table.cells, columns), strict=True)))
    # Loggers drop a fraction that is zero, and pandas wants one format throughout.
    text = text.str.replace(r"(:\d\d:\d\d)(?:[.,](\d+))?", r"\1.\g<2>0", n=1, regex=True)
    readings = []
    for is_day_first in (False, True):
        with warnings.catch_warnings(action="ignore"):
            dates = pd.to_datetime(text, dayfirst=is_day_first, utc=True, errors="coerce")
        t_s = ((dates - dates.min()) / pd.Timedelta(seconds=1)).to_numpy(float)
        steps = np.diff(t_s, prepend=t_s[0] - 1)
        readings.append((int(np.sum(~(steps > 0))), float(np.nan_to_num(steps).max()), t_s))
    return np.asarray(min(readings, key=lambda reading: reading[:2])[2])
