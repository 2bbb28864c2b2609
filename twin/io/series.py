"""Separate arrays, as MAT and TDMS files hold them, joined into one table."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.errors import InputError, suggest
from .clock_names import is_time, unit_of_time

MOST_COLUMNS = 10_000
_LEAST_ROWS = 16  # beside longer arrays, a shorter one is taken for settings
_SAME_TIME = 0.1  # of a step


class Series(NamedTuple):
    """One array of a file."""

    name: str  # after those of the structures or the group that hold it, joined by dots
    values: NDArray[Any]
    unit: str = ""
    clock: "Series | None" = None  # if it carries its own times
    source: str = ""  # the matrix that it is a column of


class Columns(NamedTuple):
    """An Arrow table, whose headings are these labels with any units."""

    arrow: Any
    labels: list[str]
    notes: list[str]


def heading(label: str, unit: str) -> str:
    return f"{label} [{unit}]" if unit and not label.endswith((f"[{unit}]", f"({unit})")) else label


def several_tables(names: Sequence[str]) -> InputError:
    return InputError(f"holds several tables; name one as its `table`{suggest(None, names)}")


def joined(found: Sequence[Series], table: str | None) -> Columns:
    """Return the series that share one time axis, of all or of those that `table` names."""
    import pyarrow as pa

    if len(found) > MOST_COLUMNS:
        raise InputError(f"holds more than {MOST_COLUMNS:,} channels; save a part of it")
    clocks = [x for x in found if is_time(_leaf(x))]
    chosen = _named(found, table) if table else found
    axes: list[tuple[Series | None, list[Series]]] = []
    for series in (x for x in chosen if not is_time(_leaf(x))):
        clock = _clock_of(series, clocks)
        for other, members in axes:
            if len(members[0].values) == len(series.values) and _are_same(clock, other):
                members.append(series)
                break
        else:
            axes.append((clock, [series]))
    long = [axis for axis in axes if axis[0] or len(axis[1][0].values) >= _LEAST_ROWS] or axes
    if len(usable := [axis for axis in long if axis[0]] or long) > 1:
        raise several_tables([_name_of(members, found) for _, members in usable])
    if not usable:
        return Columns(pa.table({}), [], [])
    clock, members = usable[0]
    others = [x.name for _, series in axes if series is not members for x in series]
    notes = [f"Arrays of another length are left out: {', '.join(others):.200}."] * bool(others)
    owner = _owner(members)
    members = [x._replace(name=x.name.removeprefix(owner)) for x in members]
    members = [clock._replace(name=_leaf(clock)), *members] if clock else members
    arrow = pa.table([x.values for x in members], [heading(x.name, x.unit) for x in members])
    return Columns(arrow, [x.name for x in members], notes)


def _leaf(series: Series) -> str:
    return series.name.rpartition(".")[2]


def _top(series: Series) -> str:
    return (series.source or series.name).partition(".")[0]


def _is_under(series: Series, name: str) -> bool:
    return series.source == name or f"{series.name}.".startswith(f"{name}.")


def _named(found: Sequence[Series], table: str) -> list[Series]:
    is_whole = any(_is_under(x, table) for x in found)
    names = [table] if is_whole else [name.strip() for name in table.split(",")]
    for name in names:
        if not any(_is_under(x, name) for x in found):
            known = dict.fromkeys(map(_top, found))
            raise InputError(f"holds no table {name!r}{suggest(name, known)}")
    return [x for x in found if any(_is_under(x, name) for name in names)]


def _clock_of(series: Series, clocks: Sequence[Series]) -> Series | None:
    """Return the times of its length that are nearest to it, which may be its own."""
    scopes: dict[str, list[Series]] = {}
    for clock in clocks:
        scope = clock.name.removesuffix(_leaf(clock))
        if len(clock.values) == len(series.values) and series.name.startswith(scope):
            scopes.setdefault(scope, []).append(clock)
    own = series.name.removesuffix(_leaf(series))
    if series.clock and not (own and own in scopes):
        return series.clock
    if not scopes:
        return None
    nearest = scopes[max(scopes, key=len)]
    return next((x for x in nearest if unit_of_time(heading(_leaf(x), x.unit))), nearest[0])


def _are_same(a: Series | None, b: Series | None) -> bool:
    if a is None or b is None or a.values is b.values:
        return (a is None) == (b is None)
    if a.values.dtype.kind != "f" or b.values.dtype.kind != "f":
        return np.array_equal(a.values, b.values)
    step = abs(a.values[-1] - a.values[0]) / len(a.values)
    return bool(np.abs(a.values - b.values).max() <= _SAME_TIME * step)


def _owner(members: Sequence[Series]) -> str:
    """Return the structures or group, with a closing dot, that all of them are in."""
    owner = ""
    for parts in zip(*(x.name.split(".")[:-1] for x in members), strict=False):
        if len(set(parts)) > 1:
            break
        owner += f"{parts[0]}."
    is_matrix = all(x.name.removeprefix(owner).isdecimal() for x in members)
    return owner[: owner[:-1].rfind(".") + 1] if is_matrix else owner


def _name_of(members: Sequence[Series], found: Sequence[Series]) -> str:
    """Return what `table` has to be for these."""
    own = {x.name for x in members}
    others = {_top(x) for x in found if not (x.name in own or is_time(_leaf(x)))}
    names = dict.fromkeys(x.source or x.name if _top(x) in others else _top(x) for x in members)
    return repr(",".join(names))
