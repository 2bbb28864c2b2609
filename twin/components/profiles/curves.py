"""Time series that a load's power or the sun follows."""

import re
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...core.errors import Place, ScenarioError, suggest
from ...io.clock import Clock, find_clock, read_clock
from ...io.layout import words
from ...io.tables import DataTable, Values
from ...io.units import in_si, unclear_unit
from ...network.rows import Element
from .settings import Profile

LARGEST_FILE_BYTES = 200_000_000
_SHORTEST_INTERVAL_S = 1e-3
_IRRADIANCE = re.compile(
    r"(?<![^\W_])([kKmM]?[wW])(?: ?/ ?|[ _.·*]+(?:per_)?)(c?m)\^?-?2?(?![^\W_])"
)
_ENERGY_OR_LIGHT = re.compile(
    r"(?<![^\W_])([km]?(wh|j) ?/ ?c?m\^?2|k?lu?x)(?![^\W_])", re.IGNORECASE
)


class Curve(NamedTuple):
    """Values in W or W/m² from t = 0 to the run's end or just past it, joined by straight lines.

    For a `grid`, they are the sinusoids that its voltage follows from each time on.
    """

    t_s: Values
    values: Values
    peak: float  # the largest magnitude
    grid: Element | None = None


class Sheet(DataTable):
    """A table whose faults are those of the scenario key that names it."""

    def __init__(self, path: Path, place: Place, encoding: str, table: str | None) -> None:
        self.place = place
        refusal = partial(ScenarioError, (*place, "file"))
        super().__init__(path, refusal, LARGEST_FILE_BYTES, encoding, table)


def read_curve(sheet: Sheet, profile: Profile, duration_s: float) -> Curve:
    clock = find_clock(sheet)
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
            f"a gap: {sheet.headings[column]} is {sheet.cell(column, k)!r}, not a number", k
        )
    # Times in seconds may be any corners of a curve; a logger's dates should be even.
    is_logged = clock is not None and not clock.unit_s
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


def _value_column(sheet: Sheet, profile: Profile, clock: Clock | None) -> int:
    columns = {
        name: k
        for k, name in enumerate(sheet.headings)
        if not (clock and k in clock.columns) and not sheet.is_empty(k)
    }
    wanted = profile.column
    found = [k for name, k in columns.items() if wanted is None or words(name) == words(wanted)]
    if not found and wanted:  # it may leave out the unit
        found = [k for name, k in columns.items() if words(name)[:-1] == words(wanted)]
    if len(found) != 1:
        cause = (
            "needs a column to be named" if wanted is None else f"has no single column {wanted!r}"
        )
        message = f"{sheet.path}: {cause}{suggest(wanted, columns)}"
        raise ScenarioError((*sheet.place, "column"), message)
    return found[0]


def _times(sheet: Sheet, profile: Profile, clock: Clock | None) -> Values:
    if clock:
        return read_clock(sheet, clock)
    if profile.interval_s is None:
        raise sheet.error("has no column of dates or of seconds (t_s), so give interval_s")
    return np.arange(len(sheet), dtype=np.float64) * profile.interval_s


def _unit(sheet: Sheet, profile: Profile, column: int) -> float:
    """Return the factor from a column's numbers to W or W/m²."""
    heading = sheet.headings[column]
    if profile.device:
        return _irradiance_unit(sheet, profile, heading)
    units = {word: si[1] for word in re.findall(r"[^\W\d_]+", heading) if (si := _watts(word))}
    stated = list(units)[-1] if units else None  # an earlier W may be a phase
    if stated and unclear_unit(heading):
        _require_scale(sheet, profile, heading, stated)
    if not (si := _watts(profile.unit or stated or "")):
        raise sheet.error(
            f"the heading {heading!r} has no unit of power; give unit: W, kW or MW, "
            "and scale if it needs one"
        )
    if stated and units[stated] != si[1]:
        cause = f"is {profile.unit}, but {sheet.path} heads the column {heading!r}; remove one"
        raise ScenarioError((*sheet.place, "unit"), cause)
    return si[1]


def _watts(word: str) -> tuple[str, float] | None:
    si = in_si(word)
    return si if si and si[0] == "W" else None


def _irradiance_unit(sheet: Sheet, profile: Profile, heading: str) -> float:
    found = _IRRADIANCE.search(heading)
    rest = _IRRADIANCE.sub("W", heading)
    if unclear_unit(rest) or _ENERGY_OR_LIGHT.search(rest):
        _require_scale(sheet, profile, heading, found[0] if found else "W/m²")
    if found and (si := in_si(found[1])):
        return si[1] * (1e4 if found[2] == "cm" else 1.0)
    return 1.0


def _require_scale(sheet: Sheet, profile: Profile, heading: str, unit: str) -> None:
    if "scale" not in profile.model_fields_set:
        raise sheet.error(f"give scale, the factor from the numbers under {heading!r} to {unit}")
