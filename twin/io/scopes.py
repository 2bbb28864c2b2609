"""The CSV files of oscilloscopes that put their settings beside the samples."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..core.errors import InputError

Row = tuple[int, list[str]]  # a line's number and its cells

_MARKS = re.compile("Increment|tInc|Record Length", re.IGNORECASE)
_RIGOL_SETTING = re.compile(r"(t0|tInc) ?= ?(.*)", re.IGNORECASE)
_RIGOL_CHANNEL = re.compile(r"(CH\d|MATH\d?)\(?([VAW])\)?", re.IGNORECASE)
_TEK_TIME, _TEK_VALUE = 3, 4  # columns, counted from a channel's first


class ScopeLayout(NamedTuple):
    """Where an oscilloscope put its samples."""

    first_line: int
    width: int
    channels: dict[int, tuple[str, str]]  # each column's name and unit
    times: list[int]  # columns, which must agree; without any, the rows are counted
    unit_s: float  # of those times or counts
    announced: int = 0  # samples


def may_be_scope(lines: Sequence[str]) -> bool:
    return bool(_MARKS.search("".join(lines)))


def find_scope(rows: Sequence[Row]) -> ScopeLayout | None:
    for k, (_, cells) in enumerate(rows[:-1]):
        names = [cell.lower() for cell in cells]
        if names[0] == "x" and "increment" in names and "start" in names:
            return _rigol(rows[k:], names.index("start"), names.index("increment"))
        if any(name.startswith("tinc") and "=" in name for name in names):
            return _rigol_in_one_row(rows[k:])
        if names[0] == "record length" and _are_numbers(cells[_TEK_TIME : _TEK_VALUE + 1]):
            return _tektronix(rows[k:])
    return None


def _are_numbers(cells: list[str]) -> bool:
    return len(cells) == 2 and all(re.match(r"[-+]?[.,]?\d", cell) for cell in cells)


def _setting(text: str, name: str, line: int) -> float:
    if not re.fullmatch(r"\+?\d*[.,]?\d+([eE][-+]?\d\d?)?", text) or not (
        value := float(text.replace(",", "."))
    ):
        raise InputError(f"line {line}: the {name} is {text!r}, not a number above zero")
    return value


def _rigol(rows: Sequence[Row], start: int, increment: int) -> ScopeLayout | None:
    """The first column counts the samples, and the row of units holds the step."""
    if len(rows) < 3:
        return None
    (_, names), (line, units), (first_line, first) = rows[:3]
    step_s = _setting("".join(units[increment : increment + 1]), "Increment", line)
    channels = {k: (names[k], units[k]) for k in range(1, min(start, increment)) if names[k]}
    is_counted = bool(first[0])
    unit_s = 1.0 if units[0].lower().startswith("second") else step_s
    width = max(len(first), min(start, increment))
    return ScopeLayout(
        first_line, width, channels, [0] * is_counted, unit_s if is_counted else step_s
    )


def _rigol_in_one_row(rows: Sequence[Row]) -> ScopeLayout:
    """Newer models write `CH1V,CH2V,t0 =-6e-3, tInc = 1e-6` above the bare values."""
    (line, names), (first_line, first) = rows[:2]
    settings = {x[1].lower(): x[2] for x in map(_RIGOL_SETTING.fullmatch, names) if x}
    channels = {
        k: (found[1], found[2]) if (found := _RIGOL_CHANNEL.fullmatch(name)) else (name, "")
        for k, name in enumerate(names)
        if name and "=" not in name
    }
    step_s = _setting(settings.get("tinc", ""), "tInc", line)
    return ScopeLayout(
        first_line, max(len(first), max(channels, default=0) + 1), channels, [], step_s
    )


def _tektronix(rows: Sequence[Row]) -> ScopeLayout:
    """Each channel has two columns of settings, one of their units, its times and its values."""
    line, first = rows[0]
    channels, times = dict[int, tuple[str, str]](), []
    for at in (k for k, cell in enumerate(first) if cell.lower() == "record length"):
        settings = {x[at].lower(): x[at + 1] for _, x in reversed(rows) if len(x) > at + 1}
        if (along := settings.get("horizontal units", "s")).lower() not in ("s", "seconds"):
            raise InputError(f"its Horizontal Units are {along!r}, so it holds no waveform")
        name = settings.get("source") or f"CH{len(channels) + 1}"
        channels[at + _TEK_VALUE] = name, settings.get("vertical units", "")
        times.append(at + _TEK_TIME)
    announced = round(_setting(first[1], "Record Length", line))
    return ScopeLayout(line, max(len(first), max(channels) + 1), channels, times, 1.0, announced)
