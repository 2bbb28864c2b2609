"""Recordings from COMTRADE files, and from tables in any format."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from ..core.errors import InputError, suggest
from ..core.versions import check_version
from .channels import CHOSEN, SIGNALS, FileChannel, from_heading, identified
from .clock import Clock, find_clock, read_clock
from .clock_names import BARE_TIME, unit_of_time
from .comtrade import read_comtrade
from .layout import words
from .record import RECORDING_VERSION, TRUTH_PREFIX, Record
from .tables import DataTable
from .units import in_si

Choice = str | Sequence[str] | Mapping[str, str] | None

COMTRADE_SUFFIXES = (".cfg", ".cff", ".dat")
_SCALED = re.compile(r"(-?)(?:((?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?) *\* *)?(.*)", re.DOTALL)
_LONGEST_UNNAMED_STEP_S = 0.01
_SPREADSHEET_DAYS = (30_000, 70_000)  # dates, as days since 1900


def read_recording(
    path: str | PathLike[str],
    channels: Choice = None,
    *,
    rate_hz: float | None = None,
    encoding: str = "utf-8",
    table: str | None = None,
) -> Record:
    """Read primary values in SI units, on a time axis that starts at zero.

    Parameters
    ----------
    path
        A COMTRADE `.cfg`, `.dat` or `.cff` file; a `.parquet`, `.mat`, `.tdms` or `.xlsx` file;
        or a CSV file.
    channels
        Says which channel is which signal, where names, phases and units leave a doubt:
        `{"ia_a": "CH1"}` or `"ia_a=CH1,ib_a=CH2"`, a list of channels, or a sensor's name.
        A probe's scale goes before its channel, as in `ia_a=10*CH1`.
    rate_hz
        The sample rate of a table, in place of a column of times.
    encoding
        Of a CSV file, or of the names in a COMTRADE file.
    table
        The sheet, TDMS group or MATLAB variables to read, if the file holds several tables.
    """
    path = Path(path)
    if path.suffix.lower() not in COMTRADE_SUFFIXES:
        return record_of(DataTable(path, encoding=encoding, table=table), channels, rate_hz)
    _check_rate(rate_hz)
    return _named(read_comtrade(path, encoding), _pairs(channels))


def record_of(table: DataTable, channels: Choice, rate_hz: float | None) -> Record:
    """Do as `read_recording`, on a table that is open already."""
    _check_rate(rate_hz)
    pairs = _pairs(channels)
    return _named(_read_table(table, [x for x in pairs if unit_of_time(x[0])], rate_hz), pairs)


def _check_rate(rate_hz: float | None) -> None:
    if rate_hz is not None and not 0 < rate_hz < np.inf:
        raise InputError(f"rate_hz is {rate_hz}, but should be a positive number")


def _named(record: Record, pairs: list[tuple[str, str]]) -> Record:
    if len(record.t_s) < 2:
        raise InputError(f"{record.path}: holds fewer than two samples")
    truth = {
        channel.label.removeprefix(TRUTH_PREFIX): channel.values
        for channel in record.channels
        if channel.label.startswith(TRUTH_PREFIX)
    }
    received = [x for x in record.channels if not x.label.startswith(TRUTH_PREFIX)]
    record = replace(record, channels=identified(received), truth=truth)
    return _chosen(record, [pair for pair in pairs if not unit_of_time(pair[0])])


def _pairs(channels: Choice) -> list[tuple[str, str]]:
    """Return each signal, or "" where none is named, with its channel."""
    if isinstance(channels, Mapping):
        return [(signal.strip(), str(name).strip()) for signal, name in channels.items()]
    entries = [channels] if isinstance(channels, str) else channels or ()
    parts = [x.rpartition("=") for entry in entries for x in entry.split(",") if x.strip()]
    return [(signal.strip(), name.strip()) for signal, _, name in parts]


def _chosen(record: Record, pairs: list[tuple[str, str]]) -> Record:
    channels, listed, taken = list(record.channels), [], set[int]()
    for key, name in pairs:
        if not key and (own := [x for x in channels if x.label.startswith(f"{name}.")]):
            channels = [
                x._replace(rank=CHOSEN) if any(x is y for y in own) else x for x in channels
            ]
            continue
        sign, scale, name = _SCALED.findall(name)[0]
        k = _position(record, name)
        if k in taken:
            raise InputError(f"{record.path}: channels names {channels[k].label!r} twice")
        taken.add(k)
        channel = channels[k]._replace(rank=CHOSEN)
        if sign or scale:
            channel = channel._replace(values=channel.values * float(sign + (scale or "1")))
        if key := key or channel.unscaled or "":
            channel = _as_signal(record, channel, key, is_scaled=bool(scale))
        channels[k] = channel
        listed += [] if channel.signal else [channel]
    return replace(record, channels=channels, listed=listed)


def _position(record: Record, name: str) -> int:
    """Find a channel by its name, its label in any case, or its number from 1."""
    rows = list(enumerate(record.channels))
    found = (
        [k for k, channel in rows if channel.label == name]
        or [k for k, signal in enumerate(record.signals) if signal == name]
        or [k for k, x in rows if words(name) in (words(x.label), words(x.stem))]
        or [k for k, channel in rows if name == str(channel.number)]
    )
    if len(found) != 1:
        known = [record.signals[k] for k in found] or [x.label for x in record.channels]
        hint = suggest(None if found else name, known)
        raise InputError(f"{record.path}: has no single channel {name!r}{hint}")
    return found[0]


def _as_signal(record: Record, channel: FileChannel, key: str, is_scaled: bool) -> FileChannel:
    """Take a channel as `ia_a`, as `ia`, or, if the file gives no unit, as `ia_ka`."""
    stem, _, suffix = key.partition("_")
    stem = stem.lower()
    signal = next((x for x in SIGNALS if x.partition("_")[0] == stem), "")
    unit, factor = in_si(suffix or signal.partition("_")[2]) or ("", 1.0)
    if signal != f"{stem}_{unit.lower()}":
        raise InputError(f"channels: {key!r} is not a signal{suggest(key, SIGNALS)}")
    if channel.unit == unit:
        if factor not in (1, channel.factor):
            raise InputError(f"{record.path}: {channel.label!r} has another unit than {key} says")
        return channel._replace(signal=signal, unscaled=None)
    # An oscilloscope heads a channel with volts even when it has applied the probe's scale.
    is_scope = (channel.unit, channel.factor) == ("V", 1) and not channel.unscaled
    if channel.unit and not (is_scaled or is_scope):
        raise record.scale_request(channel, signal)
    values = channel.values * (factor / channel.factor)
    return channel._replace(signal=signal, unscaled=None, unit=unit, values=values, factor=1.0)


def _read_table(table: DataTable, named: list[tuple[str, str]], rate_hz: float | None) -> Record:
    _check_version(table)
    notes = list(table.notes)
    clock = Clock([table.find(named[0][1])], unit_of_time(named[0][0])) if named else None
    clock = clock or find_clock(table) or _unnamed_clock(table, notes, is_needed=not rate_hz)
    if rate_hz:
        t_s = np.arange(len(table), dtype=np.float64) / rate_hz
    elif clock:
        t_s = read_clock(table, clock, is_sampled=True)
    else:
        raise table.error(
            "has no column of times; name it with channels, as t_s=NAME, or give rate_hz"
            + suggest(None, table.headings)
        )
    channels = []
    for k, heading in enumerate(table.headings):
        if (clock and k in clock.columns) or table.is_empty(k):
            continue
        if table.is_numeric(k):
            values = table.checked_numbers(k, allow_missing=True)
            channels.append(
                from_heading(heading, values)._replace(label=table.labels[k], number=k + 1)
            )
        else:
            notes.append(f"The column {heading!r} is not numbers, and is left out.")
    begins_at = _first_time(table, clock) if clock else ""
    return Record(table.path, t_s, channels, notes=tuple(notes), begins_at=begins_at)


def _first_time(table: DataTable, clock: Clock) -> str:
    if not len(table) or not clock.unit_s:
        return " ".join(table.cell(k, 0) for k in clock.columns if len(table))
    first_s = table.numbers(clock.columns[0])[0] * clock.unit_s
    return f"{first_s:.15g} s" if first_s else ""


def _unnamed_clock(table: DataTable, notes: list[str], is_needed: bool) -> Clock | None:
    """Take `Time` without a unit as seconds, if that makes it a waveform's."""
    for k, heading in enumerate(table.headings):
        if BARE_TIME.fullmatch(heading) and table.is_numeric(k):
            times = table.numbers(k)[:100]
            may_be_days = _SPREADSHEET_DAYS[0] < times[0] < _SPREADSHEET_DAYS[1]
            if is_needed and (may_be_days or np.any(np.diff(times) > _LONGEST_UNNAMED_STEP_S)):
                raise table.error(
                    f"{heading} has no unit; give it with channels, as t_s={heading} "
                    f"or t_ms={heading}"
                )
            notes += [f"{heading} has no unit, and is taken as seconds."] * is_needed
            return Clock([k], 1.0)
    return None


def _check_version(table: DataTable) -> None:
    if about := table.metadata.get(b"gridtwin"):
        try:
            check_version("recording", json.loads(about)["version"], RECORDING_VERSION)
        except InputError as error:
            raise table.error(str(error)) from None
        except (ValueError, KeyError, TypeError):
            raise table.error("its gridtwin metadata is damaged") from None
