"""Reading COMTRADE. The `comtrade` package reads the configuration; its samples take too long."""

import io
import math
import re
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..core.errors import InputError
from .channels import FileChannel
from .record import Record
from .rounding import unrounded
from .tables import LARGEST_FILE_BYTES, Values, file_size
from .units import in_si

_TYPES = {"BINARY": "<i2", "BINARY32": "<i4", "FLOAT32": "<f4"}
# The marks of a missing sample. In 2013, ASCII has only the blank field. The binary mark of 1991
# is a count of -1, which every zero crossing may hit.
_MISSING = {("1991", "ASCII"): 999999, ("1999", "ASCII"): 99999} | {
    (year, kind): -(2**bits)
    for year in ("1999", "2013")
    for kind, bits in (("BINARY", 15), ("BINARY32", 31))
}
_SECTION = re.compile(rb"-- *file type[: ]+([a-z]+)[^\r\n]*--[ \t]*\r?\n", re.IGNORECASE)
_WHOLE_SECOND = re.compile(r"^([\d/. -]+, *\d+:\d+:\d+)\.?$")
_NO_STAMP = 0xFFFFFFFF
_GAP_STEPS = 1.5


class _Fault(Exception):
    """What is wrong with the record, still without its name."""


class _Samples(NamedTuple):
    stamps: Values
    analog: Any  # as stored, over (sample, channel)
    status: Any
    found: int  # rows in the file, of which the last may be left out


def read_comtrade(path: Path, encoding: str) -> Record:
    import comtrade

    try:
        is_one_file = path.suffix.lower() == ".cff"
        head, data = _sections(path) if is_one_file else _pair(path)
        cfg = _configuration(_standard(head.decode(encoding, errors="replace")))
        stamps, analog, states, found = (
            _ascii(cfg, data, is_one_file) if cfg.ft.upper() == "ASCII" else _binary(cfg, data)
        )
        t_s, notes = _times(cfg, stamps * cfg.time_base * cfg.timemult)
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from None
    except (_Fault, LookupError, ValueError, OverflowError, comtrade.ComtradeError) as error:
        raise InputError(f"{path}: {error}") from None
    channels = [_analog(cfg, *x) for x in zip(cfg.analog_channels, analog.T, strict=True)]
    channels += [
        FileChannel(status.name, status.name, "status", values.astype(np.int32))
        for status, values in zip(cfg.status_channels, states.T, strict=True)
    ]
    if found != _announced(cfg):
        read = "All" if len(t_s) == found else f"The first {len(t_s):,}"
        notes += [
            f"It announces {_announced(cfg):,} samples, but holds {found:,}. {read} are read."
        ]
    notes += [
        f"{x.name} is marked secondary but has no ratio, so it is left as it is."
        for x in cfg.analog_channels
        if x.pors.upper() == "S" and not _has_ratio(x)
    ]
    return Record(
        path,
        t_s,
        [channel._replace(number=k) for k, channel in enumerate(channels, 1)],
        f_hz=cfg.frequency or None,
        trigger_s=(cfg.trigger_timestamp - cfg.start_timestamp).total_seconds(),
        notes=tuple(notes),
        begins_at=str(cfg.start_timestamp),
    )


def _contents(path: Path) -> bytes:
    if file_size(path) > LARGEST_FILE_BYTES:
        raise _Fault(f"{path.name} should be a file of at most {LARGEST_FILE_BYTES:,} bytes")
    return path.read_bytes()


def _pair(path: Path) -> tuple[bytes, bytes]:
    path.stat()
    found = []
    for suffix in (".cfg", ".dat"):
        names = [path.with_suffix(spelt) for spelt in (suffix, suffix.upper(), suffix.title())]
        names = [path] if path.suffix.lower() == suffix else names
        if not (existing := [name for name in names if name.exists()]):
            raise _Fault(f"a COMTRADE record needs {names[0].name} beside it")
        found.append(_contents(existing[0]))
    return found[0], found[1]


def _sections(path: Path) -> tuple[bytes, bytes]:
    contents = _contents(path)
    marks = _SECTION.finditer(contents)
    start = end = None
    for mark in marks:
        end = end or (start and max(contents.rfind(b"\n", 0, mark.start()), start))
        if mark[1].upper() == b"CFG":
            start = mark.end()
        elif mark[1].upper() == b"DAT" and start:
            return contents[start:end], contents[mark.end() :]
    first = contents[:40].splitlines()[0].decode(errors="replace") if contents else ""
    raise _Fault(
        "malformed: has no section header '--- file type: DAT ... ---'"
        if start
        else f"malformed: has no section header '--- file type: CFG ---'; it starts {first!r}"
    )


def _standard(text: str) -> str:
    """Mend what recorders write: years such as 1997, closing commas and whole seconds."""
    first, *rest = re.split(r"\r\n?|\n", text.strip("\ufeff\x1a\r\n"))
    station, device, year = [*first.split(","), "", ""][:3]
    year = year.strip() or "1991"
    rest = [_WHOLE_SECOND.sub(r"\1.0", line.rstrip(", \t")) for line in rest]
    return "\n".join([f"{station},{device},{year if year in ('1991', '2013') else 1999}", *rest])


def _configuration(text: str) -> Any:
    import comtrade

    # The package makes room for every channel that is announced.
    counts = re.match(r".*\n.*, *(\d+) *A *, *(\d+) *D", text, re.IGNORECASE)
    if not counts or int(counts[1]) + int(counts[2]) > text.count("\n"):
        raise _Fault("line 2 should count the channels that follow, as in 8,4A,4D")
    cfg, lines = comtrade.Cfg(ignore_warnings=True), io.StringIO(text)
    try:
        cfg.read(lines)
        if not cfg.sample_rates[-1][1] >= 2:
            raise _Fault("its configuration announces fewer than two samples")
    except (ValueError, TypeError, IndexError):
        read = text[: lines.tell()].splitlines()
        cause = "is not what COMTRADE has at that place"
        raise _Fault(f"line {len(read)} of its configuration, {read[-1]!r}, {cause}") from None
    if cfg.ft.upper() not in ("ASCII", *_TYPES):
        raise _Fault(f"the data's type is {cfg.ft!r}, not ASCII or {', '.join(_TYPES)}")
    return cfg


def _announced(cfg: Any) -> int:
    return int(cfg.sample_rates[-1][1])


def _refuse_if_short(cfg: Any, found: int) -> None:
    if found < (announced := _announced(cfg)):
        raise _Fault(f"truncated: holds {found:,} of the {announced:,} samples that it announces")


def _length(cfg: Any, numbers: Any) -> int:
    """Count the announced rows, and any more whose numbers carry on. The rest is padding."""
    carries_on = np.diff(numbers[_announced(cfg) - 1 :]) == 1
    return min(_announced(cfg), len(numbers)) + int(np.append(carries_on, False).argmin())


def _binary(cfg: Any, data: bytes) -> _Samples:
    analog = "analog", _TYPES[cfg.ft.upper()], (cfg.analog_count,)
    status = "status", "u1", (2 * math.ceil(cfg.status_count / 16),)
    row = np.dtype([("number", "<u4"), ("stamp", "<u4"), analog, status])
    _refuse_if_short(cfg, found := len(data) // row.itemsize)
    rows = np.frombuffer(data, row, found)
    rows = rows[: _length(cfg, rows["number"])]
    # Some recorders count in 16 bits, or not at all. Misplaced rows give wild numbers.
    if np.mean(np.diff(rows["number"]) > 1) > 0.5:
        raise _Fault("its data does not have the channels that its configuration lists")
    stamps = np.where(rows["stamp"] == _NO_STAMP, np.nan, rows["stamp"])
    bits = np.unpackbits(rows["status"], axis=1, count=cfg.status_count, bitorder="little")
    return _Samples(stamps, rows["analog"], bits, found)


def _ascii(cfg: Any, data: bytes, is_one_file: bool) -> _Samples:
    lines = data.removeprefix(b"\xef\xbb\xbf").translate(None, b" \t\x1a\0").split()
    commas = 1 + cfg.analog_count + cfg.status_count
    if data.count(b",") != commas * len(lines):
        lines = [x.removesuffix(b",") if x.count(b",") > commas else x for x in lines]
    found = len(lines) - (bool(lines) and lines[-1].count(b",") < commas)
    # Data in its configuration's own file belongs to it, so whole rows of it are an excerpt.
    is_whole = found == len(lines) > 1 and (cfg.status_count or data.endswith(b"\n"))
    if not (is_one_file and is_whole):
        _refuse_if_short(cfg, found)
    more = takewhile(
        lambda x: x[:1].isdigit() and x.count(b",") == commas, lines[_announced(cfg) :]
    )
    lines = [*lines[: _announced(cfg)], *more]
    if (data := b"\n".join([*lines, b""])).count(b",") != commas * len(lines):
        k, own = next((k, n) for k, x in enumerate(lines, 1) if (n := x.count(b",")) != commas)
        raise _Fault(f"sample {k} has {own + 1} fields, not {commas + 1}")
    filled = data.replace(b",,", b",nan,").replace(b",,", b",nan,").replace(b",\n", b",nan\n")
    rows = np.loadtxt(io.StringIO(filled.decode()), delimiter=",", comments=None)
    rows = rows[: _length(cfg, rows[:, 0])]
    analog, status = np.hsplit(rows[:, 2:], [cfg.analog_count])
    for k in np.flatnonzero(~np.isfinite(status).all(axis=1))[:1]:
        raise _Fault(f"sample {k + 1} lacks a status")
    return _Samples(rows[:, 1], analog, status, found)


def _times(cfg: Any, stamps_s: Values) -> tuple[Values, list[str]]:
    """Follow the rates, which are more exact than the stamps, but for pauses that those show."""
    rates, ends = np.array(cfg.sample_rates).T
    ends = np.append(ends[:-1].clip(max=len(stamps_s)), len(stamps_s))
    stamped, counts = np.diff(stamps_s), np.diff(ends, prepend=1).astype(int)
    if cfg.timestamp_critical or not np.all(rates > 0):
        for k in np.flatnonzero(~(stamped > 0))[:1]:
            raise _Fault(f"has no sample rate, and the time stamp of sample {k + 2} does not rise")
        return unrounded(stamps_s - stamps_s[0]), []
    if np.any(counts < 0):
        raise _Fault("the last samples of its rates do not rise")
    steps = np.repeat(1 / rates, counts)
    agree = np.mean(np.abs(stamped - steps) < 0.1 * steps) > 0.5
    pauses = np.flatnonzero(agree & (stamped > _GAP_STEPS * steps))
    if len(rates) == 1 and not len(pauses):
        return np.arange(len(stamps_s)) / rates[0], []
    steps[pauses] = stamped[pauses]
    t_s = np.append(0.0, np.cumsum(steps))
    notes = [f"Recording pauses {len(pauses)} times, first at {t_s[k]:g} s." for k in pauses[:1]]
    return t_s, notes


def _has_ratio(channel: Any) -> bool:
    return bool(channel.primary > 0 and channel.secondary > 0)


def _analog(cfg: Any, channel: Any, stored: Any) -> FileChannel:
    unit, factor = in_si(channel.uu) or (channel.uu, 1.0)
    values = stored.astype(float)
    values[values == _MISSING.get((cfg.rev_year, cfg.ft.upper()), math.nan)] = math.nan
    if channel.pors.upper() == "S" and _has_ratio(channel):
        factor *= channel.primary / channel.secondary
    values *= channel.a
    values += channel.b
    values *= factor
    return FileChannel(channel.name, channel.name, unit, values, channel.ph)
