"""Users' labelled records as a dataset, in which a record is never both trained and tested on."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...twin.core.errors import InputError
from ...twin.core.guard import reading
from ...twin.core.progress import Progress
from ...twin.core.signals import CHANNELS
from ...twin.io.clock import find_clock
from ...twin.io.clock_names import is_time
from ...twin.io.layout import words
from ...twin.io.reading import COMTRADE_SUFFIXES, Choice, read_recording, record_of
from ...twin.io.record import Record
from ...twin.io.tables import DataTable
from ...twin.scenario.files import record_files
from ...twin.scenario.validation import validate
from .channels import quantity_of
from .classes import HEALTHY, MOST_CLASSES
from .dataset import DEAL, Dataset, refuse_past_memory
from .even_times import even_times, resampled
from .labelled import feature_names, feature_rows, folded, label_columns, labels_in
from .record_files import RecordFile, find_records
from .spec import Floats32, Spec

_LEAST_RATE_HZ = 400.0  # eight samples a cycle; slower records are rows of features
_MOST_SAMPLES_A_CYCLE = 200
_MOST_WINDOWS, _MOST_OVERLAP = 20_000, 8
_LEAST_SAMPLES = 8
_LEAST_RECORDS = 3  # for one in each split
_IN_TIME = (("train", 0.7), ("validation", 0.8), ("test", 1.0))
_MOSTLY_TRAINING = (("train", 0.85), ("validation", 1.0))

Plan = Sequence[tuple[str, float]]  # each split, and the share of a stretch at which it ends


class RecordOptions(NamedTuple):
    """How a user's files are to be read."""

    label: str | None = None
    ignore: Sequence[str] = ()
    encoding: str = "utf-8"
    table: str | None = None
    channels: Choice = None
    rate_hz: float | None = None
    window_s: float | None = None
    f_hz: float | None = None


@dataclass
class _Loaded:
    """One record's columns, and its stretches of one class as (class, first, last + 1)."""

    file: RecordFile
    columns: dict[str, Floats32]
    stretches: list[tuple[str, int, int]]
    rate_hz: float = 0.0  # zero for rows of features
    f_hz: float | None = None
    notes: list[str] = field(default_factory=list)


def read_records(
    paths: Sequence[Path],
    options: RecordOptions,
    spec: Spec | None = None,
    progress: Progress | None = None,
) -> tuple[Dataset, list[str]]:
    """Return windows of waveforms, or rows of slower records, and notes. They fit any `spec`."""
    for name in ("window_s", "f_hz"):
        if (value := getattr(options, name)) is not None and not 0 < value < 1000:
            raise InputError(f"{name} is {value}, but should be above 0 and below 1000")
    files, notes = find_records(paths, options.encoding)
    reading(x for file in files for x in _files_of(file.path))
    records: list[_Loaded] = []
    features, size_bytes = spec.features if spec and not spec.channels else None, 0
    for file in files:
        records.append(record := _load(file, options, features))
        if bool(record.rate_hz) != bool(records[0].rate_hz or (spec and spec.channels)):
            raise InputError(
                f"{file.path}: {'is' if record.rate_hz else 'is not'} a waveform with times and "
                f"at least {_LEAST_RATE_HZ:g} samples a second, unlike the other data"
            )
        features = None if record.rate_hz else tuple(record.columns)
        size_bytes += sum(x.nbytes for x in record.columns.values())
        refuse_past_memory(size_bytes, "give fewer or shorter records")
        if progress:
            progress(len(records) / len(files))
    classes = _classes(records)
    if spec is None:
        spec = validate(Spec, {"classes": classes} | _form(records, options, notes))
    notes += list(dict.fromkeys(note for record in records for note in record.notes))[:10]
    return _dataset(records, spec.model_copy(update={"classes": classes}), notes), notes


def _files_of(path: Path) -> list[Path]:
    return record_files(path) if path.suffix.lower() == ".cfg" else [path]


def _load(file: RecordFile, options: RecordOptions, features: Sequence[str] | None) -> _Loaded:
    if file.path.suffix.lower() in COMTRADE_SUFFIXES:
        comtrade = read_recording(file.path, options.channels, encoding=options.encoding)
        return _waveform(file, comtrade, np.array([file.label]), options.ignore)
    table = DataTable(file.path, encoding=options.encoding, table=options.table)
    left_out = set(map(table.find, options.ignore))
    holders = [k for k in label_columns(table, options.label) if k not in left_out]
    labels = np.array([file.label])
    if options.label or (file.is_by_name and len(holders) == 1):
        labels = labels_in(table, holders[0])
    clock = find_clock(table)
    times = {k for k, name in enumerate(table.headings) if is_time(name)}
    times = {*times, *(clock.columns if clock else ())} - left_out
    is_timed = times or options.rate_hz or options.channels
    record = record_of(table, options.channels, options.rate_hz) if is_timed else None
    if not record:
        _refuse_unnamed_times(table, left_out)
    left_out.update(holders)
    if record and features is None and record.rate_hz >= 0.999 * _LEAST_RATE_HZ:
        return _waveform(file, record, labels, [table.labels[k] for k in left_out])
    labels = np.broadcast_to(labels, len(table))
    names = features or feature_names(table, labels, left_out)
    if not record and (file.start_s is not None or file.end_s is not None):
        raise table.error("has no times, so it cannot be cut at start_s or end_s")
    t_s = record.t_s if record else np.zeros(len(table))
    columns = dict(zip(names, feature_rows(table, names).T, strict=True))
    return _Loaded(file, columns, _stretches(file, t_s, labels), notes=table.notes)


def _refuse_unnamed_times(table: DataTable, left_out: set[int]) -> None:
    """A waveform's samples would otherwise be taken one by one, as rows of features."""
    for k, name in enumerate(table.headings):
        may_be_time = k not in left_out and "time" in words(name) and table.is_numeric(k)
        if may_be_time and np.all(np.diff(table.numbers(k)) > 0):
            raise table.error(
                f"{name!r} may be its times; give their unit, as in --channels 't_s={name}', "
                "or --ignore that column"
            )


def _waveform(
    file: RecordFile, record: Record, labels: NDArray[np.str_], ignore: Sequence[str]
) -> _Loaded:
    others = [x for x, label in record.labels.items() if x not in ignore and label not in ignore]
    is_kept = {x: x in others or x not in record.signals for x in CHANNELS}
    names, notes = [x for x in CHANNELS if record.has(x) and is_kept[x]], list(record.notes)
    if not names:
        names = [x for x in others if record.units[x] != "status"]
    elif unused := [x for x in others if quantity_of(x) not in names]:
        notes.append(f"These are no sensor's signals, and are left out: {', '.join(unused):.200}.")
    t_s, rate_hz = even_times(record)
    columns = {x: resampled(record.t_s, record.read(x), t_s).astype(np.float32) for x in names}
    if len(labels) > 1:
        labels = labels[(np.searchsorted(record.t_s, t_s + 0.5 / rate_hz) - 1).clip(0)]
    elif file.start_s is None and folded(file.label) != HEALTHY:
        is_inside = 0 < (record.trigger_s or 0) < record.duration_s
        notes += ["A fault's record is taken from its trigger on."] * is_inside
        file = file._replace(start_s=record.trigger_s if is_inside else None)
    stretches = _stretches(file, t_s, np.broadcast_to(labels, len(t_s)))
    return _Loaded(file, columns, stretches, rate_hz, record.f_hz, notes)


def _stretches(file: RecordFile, t_s: Any, labels: NDArray[np.str_]) -> list[tuple[str, int, int]]:
    first = int(np.searchsorted(t_s, (file.start_s or 0) - 1e-9))
    end = len(t_s) if file.end_s is None else int(np.searchsorted(t_s, file.end_s + 1e-9))
    if first >= end:
        raise InputError(f"{file.path}: has no samples between its start_s and end_s")
    changes = first + 1 + np.flatnonzero(labels[first + 1 : end] != labels[first : end - 1])
    return [(str(labels[a]), a, b) for a, b in pairwise([first, *changes.tolist(), end])]


def _classes(records: list[_Loaded]) -> tuple[str, ...]:
    """Spell names that differ only in letter case alike, and return them."""
    spelling = {HEALTHY: HEALTHY}
    for record in records:
        record.stretches = [
            (spelling.setdefault(folded(name), name), a, b) for name, a, b in record.stretches
        ]
    names = {name for record in records for name, _, _ in record.stretches}
    if len(names) > MOST_CLASSES:
        raise InputError(f"the records have {len(names):,} classes, above {MOST_CLASSES:,}")
    return tuple(sorted(names, key=lambda name: (name != HEALTHY, name)))


def _form(records: list[_Loaded], options: RecordOptions, notes: list[str]) -> dict[str, Any]:
    first = records[0]
    if not first.rate_hz:
        notes.append(
            f"Each row is one example, as the files have no times or under {_LEAST_RATE_HZ:g} "
            "samples a second. For waveforms without times, give --rate-hz."
        )
        return {"features": list(first.columns)}
    channels = list(dict.fromkeys(x for record in records for x in record.columns))
    live = {name for record in records for name, x in record.columns.items() if np.ptp(x) != 0}
    if live and (dead := [name for name in channels if name not in live]):
        notes.append(f"These never change within a record, and are left out: {', '.join(dead)}.")
        channels = [name for name in channels if name in live]
    if not set(channels) <= set(CHANNELS):
        notes.append("`diagnose` needs a model of known signals; name them with --channels.")
    f_hz = options.f_hz or first.f_hz
    if not f_hz:
        f_hz = max((50.0, 60.0), key=lambda f: sum(_share_at(x, f) for x in records[:100]))
        notes.append(f"The nominal frequency is taken as {f_hz:g} Hz; --f-hz changes that.")
    rate_hz = float(f"{min(*(x.rate_hz for x in records), _MOST_SAMPLES_A_CYCLE * f_hz):.9g}")
    window = max(round((options.window_s or 2 / f_hz) * rate_hz), _LEAST_SAMPLES)
    return {"channels": channels, "rate_hz": rate_hz, "window": window, "f_hz": f_hz}


def _share_at(record: _Loaded, f_hz: float) -> float:
    """Return how much of the first tenth of a second is a wave of this frequency."""
    x = np.nan_to_num([values[: round(record.rate_hz / 10)] for values in record.columns.values()])
    x = x - x.mean(axis=1, keepdims=True)
    turn = np.exp(2j * np.pi * f_hz / record.rate_hz * np.arange(x.shape[1]))
    return float(np.sum(np.abs(x @ turn) / (np.abs(x).sum(axis=1) + 1e-30)))


def _dataset(records: list[_Loaded], spec: Spec, notes: list[str]) -> Dataset:
    rng, x, rows, used = np.random.default_rng(0), [], [], set[Path]()
    total = sum((b - a) / (r.rate_hz or 1) for r in records for _, a, b in r.stretches)
    # Windows start at random, so that the model meets every phase, as an observer will.
    spacing = max(spec.window / _MOST_OVERLAP, total * (spec.rate_hz or 0) / _MOST_WINDOWS, 1)
    count = total * (spec.rate_hz or 1) / spacing if spec.window else total
    refuse_past_memory(4 * count * math.prod(spec.shape), "give a shorter --window-s")
    for record, (number, plan) in zip(records, _plans(records, notes), strict=True):
        signals, stride = _signals(record, spec)
        for label, split, first, end in _pieces(record, plan, stride, spec.window):
            if spec.window:
                room = end - first - spec.window + 1
                starts = first + rng.choice(room, max(round(room / spacing), 1), replace=False)
                found = signals[:, starts[:, None] + np.arange(spec.window)].swapaxes(0, 1)
                found = found[np.isfinite(found).all(axis=(1, 2))]
            else:
                found = signals[:, first:end].T
            x.append(found)
            rows += [(label, f"{number} {split}", split)] * len(found)
            used.update([record.file.path] * bool(len(found)))
    if unused := [x.file.path.name for x in records if x.file.path not in used]:
        notes.append(f"These hold no whole window, and are left out: {', '.join(unused):.200}.")
    for name in sorted(set(spec.classes) - {row[0] for row in rows}):
        cause = f"a whole window of {spec.window} samples; give a shorter --window-s"
        raise InputError(f"no record of the class {name!r} holds {cause}")
    labels, seeds, splits = zip(*rows, strict=True)
    about = pd.DataFrame({"seed": pd.factorize(np.array(seeds))[0], "split": splits})
    data = np.ascontiguousarray(np.concatenate(x), np.float32)
    if spec.channels and not spec.full_scale:
        peaks = np.abs(data).max(axis=(0, 2)).tolist()
        spec = spec.model_copy(update={"full_scale": dict(zip(spec.channels, peaks, strict=True))})
    return Dataset(data, spec.class_numbers(labels), about, spec)


def _signals(record: _Loaded, spec: Spec) -> tuple[Floats32, float]:
    """Return a record over (column, sample) at the model's rate, as an observer resamples it."""
    for name in spec.columns:
        if name not in record.columns:
            raise InputError(f"{record.file.path}: has no {name}, unlike the other data")
    if spec.channels and record.f_hz not in (None, spec.f_hz):
        raise InputError(f"{record.file.path}: is of {record.f_hz:g} Hz, not {spec.f_hz:g} Hz")
    x = np.array([record.columns[name] for name in spec.columns])
    if not spec.rate_hz or abs((stride := record.rate_hz / spec.rate_hz) - 1) < 1e-6:
        return x, 1.0
    spread, places = max(int(stride + 1e-6), 1), np.arange(x.shape[1])
    at = np.arange(int((x.shape[1] - spread) / stride) + 1) * stride
    means = [sum(np.interp(at + k, places, row) for k in range(spread)) / spread for row in x]
    return np.array(means, np.float32), stride


def _pieces(
    record: _Loaded, plan: Plan, stride: float, window: int
) -> Iterator[tuple[str, str, int, int]]:
    """Yield each class and split with its samples, so that no window spans two of either."""
    for label, first, end in record.stretches:
        first, end = int(np.ceil(first / stride)), int(end / stride) - (stride != 1)
        edges = [first, *(first + round(share * (end - first)) for _, share in plan)]
        if edges[1] - first < window:
            edges[1:] = [end] * len(plan)
        for (split, _), (a, b) in zip(plan, pairwise(edges), strict=True):
            if b - a >= max(window, 1):
                yield label, split, a, b


def _plans(records: list[_Loaded], notes: list[str]) -> list[tuple[int, Plan]]:
    """Deal the records of each class into splits. Copies of a record count as one."""
    numbers: dict[bytes, int] = {}
    digests = (blake2b(b"".join(x.tobytes() for x in r.columns.values())).digest() for r in records)
    own = [numbers.setdefault(digest, len(numbers)) for digest in digests]
    held: dict[int, set[str]] = defaultdict(set)
    for number, record in zip(own, records, strict=True):
        held[number].update(name for name, _, _ in record.stretches)
    counts = Counter(name for names in held.values() for name in names)
    if any(record.file.split for record in records):
        has_validation = any(record.file.split == "validation" for record in records)
        training = (("train", 1.0),) if has_validation else _MOSTLY_TRAINING
        return [
            (number, training if x.file.split in ("", "train") else ((x.file.split, 1.0),))
            for number, x in zip(own, records, strict=True)
        ]
    groups, plans = defaultdict(list), dict[int, Plan]()
    for number, names in held.items():  # by its rarest class, if it starts healthy, say
        groups[min(names, key=lambda name: (counts[name], name))].append(number)
    rng = np.random.default_rng(0)
    for group in groups.values():
        dealt: list[Plan] = [((DEAL[k % len(DEAL)], 1.0),) for k in range(len(group))]
        if len(group) < _LEAST_RECORDS:
            dealt = [_IN_TIME] if len(group) == 1 else [_MOSTLY_TRAINING, (("test", 1.0),)]
        plans |= zip(rng.permutation(group).tolist(), dealt, strict=True)
    notes.insert(0, f"Read {len(records):,} records, and split them by record.")
    if lone := sorted(name for name, group in groups.items() if len(group) == 1):
        notes[0] = (
            f"Read {len(records):,} records. A class with only one ({', '.join(lone):.200}) is "
            "tested on that record's last fifth, so expect a lower score on new records."
        )
    return [(number, plans[number]) for number in own]
