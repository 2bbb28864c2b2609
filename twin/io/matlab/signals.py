"""The signals among a MAT-file's variables: vectors, matrices and Simulink's structures."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ...core.errors import InputError
from ..clock_names import is_time
from ..rounding import unrounded
from ..series import MOST_COLUMNS, Columns, Series, joined
from .values import Opaque
from .variables import read_variables

_THREE_PHASES = re.compile("abc", re.IGNORECASE)
_LEAST_TIMES = 4  # fewer numbers may rise by chance
_CONVERSIONS = {
    "timeseries": "t_s = {0}.Time; x = squeeze({0}.Data); save('record.mat', 't_s', 'x')",
    "Dataset": "s = {0}{{1}}.Values; t_s = s.Time; x = squeeze(s.Data); "
    "save('record.mat', 't_s', 'x'), or log with the format Structure With Time",
    "SimulationOutput": "s = {0}.simout; save('record.mat', 's'), for a signal simout that is "
    "logged as Structure With Time",
    "timetable": "writetimetable({0}, 'record.csv')",
    "table": "writetable({0}, 'record.csv')",
}
_CONVERSIONS["Signal"] = _CONVERSIONS["timeseries"].replace("{0}", "{0}.Values")


def read_mat(path: Path, table: str | None, largest_bytes: int) -> Columns:
    leaves = list(_leaves("", read_variables(path, largest_bytes)))
    clocks = [x.ravel() for name, x in leaves if _is_clock(name, x)]
    lengths, notes = set(map(len, clocks)), list[str]()
    found = [series for name, x in leaves for series in _series(name, x, clocks, notes)]
    unread = {name: x.kind for name, x in leaves if isinstance(x, Opaque)}
    is_timed = any(x.clock for x in found)
    has_signals = any(len(x.values) in lengths and not _is_clock(x.name, x.values) for x in found)
    for name, kind in unread.items():
        if (how := _CONVERSIONS.get(kind.rpartition(".")[2])) and (
            table == name or not (table or is_timed or has_signals)
        ):
            raise InputError(
                f"{name} is a MATLAB {kind} object, which only MATLAB can open; "
                f"there, run {how.format(name)}"
            )
    notes += [f"{name} is of the class {kind}, and is left out." for name, kind in unread.items()]
    columns = _without_repeats(joined(found, table))
    return columns._replace(notes=columns.notes + notes[:20])


def _without_repeats(columns: Columns) -> Columns:
    """A variable-step solver logs a time twice at a discontinuity. The later values stand."""
    if not (columns.labels and is_time(columns.labels[0])):
        return columns
    times = columns.arrow.column(0).to_numpy()
    is_last = np.append(times[1:] != times[:-1], True)
    if is_last.all() or times.dtype != float or unrounded(times) is not times:
        return columns
    note = f"{np.sum(~is_last):,} times are repeated, and the last values of each are kept."
    return Columns(columns.arrow.filter(is_last), columns.labels, [*columns.notes, note])


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict) and not _is_log(value):
        for field, inner in value.items():
            yield from _leaves(f"{name}.{field}" if name else field, inner)
    elif isinstance(value, list) and not all(isinstance(item, str) for item in value):
        for k, item in enumerate(value):
            yield from _leaves(f"{name}.{k + 1}", item)
    else:
        yield name, value


def _is_log(fields: dict[str, Any]) -> bool:
    return "time" in fields and isinstance(fields.get("signals"), dict | list)


def _is_clock(name: str, value: Any) -> bool:
    is_vector = isinstance(value, np.ndarray) and value.size == max(value.shape) > 1
    return is_vector and is_time(name.rpartition(".")[2])


def _series(name: str, value: Any, clocks: list[Any], notes: list[str]) -> list[Series]:
    lengths = set(map(len, clocks))
    if isinstance(value, dict):
        return _logged(name, value, lengths, notes)
    if isinstance(value, list) and len(value) > 1:
        return [Series(name, np.array(value, object))]
    if not isinstance(value, np.ndarray) or value.size < 2:
        return []
    if (matrix := _by_time(value, lengths)) is None:
        notes.append(f"{name} has too many dimensions or columns, and is left out.")
        return []
    first = matrix[:, 0]
    if name.rpartition(".")[2] == "tout" and matrix.shape[1] == 1:  # Simulink's, in seconds
        return [Series(name.removesuffix("tout") + "t_s", first)]
    if matrix.shape[1] > 1 and _are_times(first, clocks):
        # Simulink's To File block and its scopes put the time first.
        clock = Series("time", first.astype(float))
        return [x._replace(clock=clock) for x in _split(name, matrix[:, 1:], 2)]
    return _split(name, matrix)


def _are_times(values: Any, clocks: list[Any]) -> bool:
    if alike := [clock for clock in clocks if len(clock) == len(values)]:
        return any(np.array_equal(clock, values) for clock in alike)
    is_rising = np.all(values[1:] >= values[:-1]) and np.mean(values[1:] > values[:-1]) > 0.5
    return bool(is_rising) and len(values) >= _LEAST_TIMES


def _by_time(value: Any, lengths: set[int]) -> Any:
    """Return a matrix with a row for each sample, or None."""
    value = value.astype(value.dtype.newbyteorder("="), copy=False)
    shape = [size for size in value.shape if size > 1]
    if len(shape) > 2:
        return None
    matrix = value.reshape([*shape, 1, 1][:2])
    rows, columns = matrix.shape
    is_turned = rows not in lengths and (columns in lengths or columns > rows)
    is_turned |= value.ndim > 2 and value.shape[-1] == columns > 1  # Simulink's time is then last
    matrix = matrix.T if is_turned else matrix
    return matrix if matrix.shape[1] <= MOST_COLUMNS else None


def _split(name: str, matrix: Any, first: int = 1) -> list[Series]:
    owner, dot, leaf = name.rpartition(".")
    width = matrix.shape[1]
    matrix = matrix.astype(np.uint8) if matrix.dtype == bool else matrix
    if width == 3 and (found := _THREE_PHASES.search(leaf)):
        names = [owner + dot + leaf.replace(found[0], phase, 1) for phase in found[0]]
    else:
        names = [name] if width == 1 else [f"{name}.{k + first}" for k in range(width)]
    return [
        Series(column, values, source=name) for column, values in zip(names, matrix.T, strict=True)
    ]


def _logged(name: str, log: dict[str, Any], lengths: set[int], notes: list[str]) -> list[Series]:
    """Read Simulink's Structure With Time, or its Structure, whose time is empty."""
    signals = log["signals"] if isinstance(log["signals"], list) else [log["signals"]]
    t_s = np.ravel(log["time"]) if isinstance(log["time"], np.ndarray) else np.zeros(0)
    found, clock = [], Series("t_s", t_s.astype(float)) if len(t_s) else None
    for k, signal in enumerate(signals):
        values, matrix = signal.get("values") if isinstance(signal, dict) else None, None
        if isinstance(values, np.ndarray) and values.size > 1:
            matrix = _by_time(values, {len(t_s)} if len(t_s) else lengths)
        if matrix is None or len(t_s) not in (0, len(matrix)):
            notes.append(f"Signal {k + 1} of {name} does not fit its times, and is left out.")
            continue
        label = signal.get("label")
        label = label.strip("<> ").replace(".", " ") if isinstance(label, str) else ""
        own = f"{name}.{label or k + 1}" if label or len(signals) > 1 else name
        found += [x._replace(clock=clock) for x in _split(own.lstrip("."), matrix)]
    return found
