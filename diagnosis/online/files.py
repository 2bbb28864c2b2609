"""Observing signals from a file, whose sensors nobody has described."""

import copy
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...twin.core.arrays import Floats
from ...twin.core.progress import Progress
from ...twin.core.signals import CHANNEL_COUNT, CHANNELS, COLUMNS, CURRENTS, PHASE_WAVES, VOLTAGES
from ...twin.io.record import Record
from ..data.even_times import even_times, resampled
from .integrity import derived
from .observer import Observer
from .observer_bank import ObserverBank
from .sample_buffer import SensorSpec
from .verdict import Verdict

_DERIVED = CHANNELS[6:9]
_NOISE_SAMPLES = 100
_NOISY_PU = 3e-4


class Diagnosis(NamedTuple):
    """What an observer found in a file: its changes of verdict, and the signals it read."""

    bank: ObserverBank
    changes: list[Verdict]
    t_s: Floats
    signals: dict[str, Floats]  # what the model read, by its own names
    notes: list[str]
    labels: dict[str, str]  # of the file's channels, by the signal that each was read as


def diagnose_record(
    record: Record,
    observer: Observer,
    is_mapped: bool = False,
    progress: Progress | None = None,
) -> Diagnosis:
    """Run an observer over a record. `is_mapped` says that the user chose its channels."""
    notes, t_s, rate_hz = list(record.notes), *even_times(record)
    spec, meters, tapes = observer.spec(rate_hz, record.f_hz or 50.0), [], []
    shown: dict[str, Floats] = {}
    labels: dict[str, str] = {}
    wanted: dict[str, list[str]] = {}
    for sensor, _, channel in (name.rpartition(".") for name in dict.fromkeys(observer.channels)):
        wanted.setdefault(sensor, []).append(channel)
    for sensor, channels in wanted.items():
        usual = observer.settings.sensor or (None if is_mapped else observer.trained_sensor)
        found = _read(record, sensor or usual, channels, observer, notes, labels)
        found = {name: resampled(record.t_s, x, t_s) for name, x in found.items()}
        shown |= {f"{sensor}.{c}".lstrip("."): found[c] for c in channels}
        name = sensor or observer.settings.sensor or record.path.name
        meters.append(_meter(name, rate_hz, record.f_hz or spec.f_hz, found))
        tapes.append(np.zeros((len(t_s), CHANNEL_COUNT)))
        for channel, values in found.items():
            tapes[-1][:, COLUMNS[channel]] = values
    if hasattr(observer.model, "for_record"):
        observer = copy.copy(observer)
        observer.model = observer.model.for_record(np.array([*shown.values()], np.float32), rate_hz)
        slowest_hz = 1 / observer.model.history_s
        meters = [x if x.is_redundant else replace(x, f_hz=slowest_hz) for x in meters]
    elif (f_hz := meters[0].f_hz) != spec.f_hz:
        bank = ObserverBank([replace(meter, f_hz=spec.f_hz) for meter in meters], observer)
        reason = f"the record is of {f_hz:g} Hz, and the model of {spec.f_hz:g} Hz"
        unknown = replace(bank.windows[0].verdict(), reason=reason)
        return Diagnosis(bank, [unknown], t_s, shown, notes, labels)
    bank = ObserverBank(meters, observer)
    changes = bank.replay(tapes, [0] * len(tapes), t_s[-1], progress)
    return Diagnosis(bank, bank.closed(changes), t_s, shown, notes, labels)


def _read(
    record: Record,
    sensor: str | None,
    channels: list[str],
    observer: Observer,
    notes: list[str],
    labels: dict[str, str],
) -> dict[str, Floats]:
    """Return these channels of one sensor, or all ten if it is one of gridtwin's that has them."""
    is_named = any(f"{sensor}.{channel}" in record.signals for channel in channels)

    def read(names: list[str]) -> dict[str, Floats]:
        signals = [f"{sensor}.{name}" if is_named else name for name in names]
        labels.update(zip(signals, record.labels_of(signals), strict=True))
        return dict(zip(names, record.read_all(signals), strict=True))

    lacking = [] if is_named or record.listed else [c for c in channels if not record.has(c)]
    if lacking == ["ic_a"] and getattr(observer.model, "three_wire", False):
        notes.append("There is no ic_a, so it is taken as -ia_a - ib_a.")
        found = read([channel for channel in channels if channel != "ic_a"])
        return found | {"ic_a": -found["ia_a"] - found["ib_a"]}
    if lacking and set(lacking) <= set(_DERIVED) and all(map(record.has, PHASE_WAVES)):
        notes.append(f"There is no {', '.join(lacking)}, so that is worked out from the waves.")
        found = read([c for c in CHANNELS if c in (*PHASE_WAVES, *channels) and c not in lacking])
        sums = dict(zip(_DERIVED, derived(*(found[c] for c in PHASE_WAVES)), strict=True))
        return found | {channel: sums[channel] for channel in lacking}
    found = read(channels)
    for prefix in (name.removesuffix("f_hz") for name in record.signals if name.endswith(".f_hz")):
        if all(prefix + channel in record.signals for channel in CHANNELS):
            whole = {str(channel): record.read(prefix + channel) for channel in CHANNELS}
            if all(c in whole and np.array_equal(whole[c], found[c], True) for c in channels):
                return whole
    return found


def _meter(name: str, rate_hz: float, f_hz: float, signals: dict[str, Floats]) -> SensorSpec:
    """Describe a sensor. How far its channels disagree at the start tells its noise."""
    sizes = {c: np.abs(x[np.isfinite(x)]).max(initial=0) for c, x in signals.items()}
    scales = {channel: float(size or 1) for channel, size in sizes.items()}
    start = {channel: values[:_NOISE_SAMPLES] for channel, values in signals.items()}
    if len(signals) < len(CHANNELS) or not np.isfinite([*start.values()]).all():
        return SensorSpec(name, rate_hz, f_hz, scales, is_redundant=False)
    sums = zip(_DERIVED, derived(*(start[c] for c in PHASE_WAVES)), strict=True)
    errors = {str(c): 1.2 * float(np.sqrt(np.mean((start[c] - x) ** 2))) for c, x in sums}
    volts = max(float(np.median(start["v_v"])), 1e-9)
    errors |= dict.fromkeys(VOLTAGES, errors["v_v"] / 2)
    errors |= dict.fromkeys(CURRENTS, errors["p_w"] / volts / 2)
    errors["f_hz"] = float(np.diff(start["f_hz"]).std())
    scales |= dict.fromkeys(VOLTAGES, volts / math.sqrt(1.5)) | {"f_hz": 5.0}
    steps = {c: float(np.diff(np.unique(x)).min(initial=errors[c])) for c, x in start.items()}
    is_noisy = errors["v_v"] > max(_NOISY_PU * volts, 1.5 * steps["va_v"]) and errors["f_hz"] > 0
    noise, steps = (errors, steps) if is_noisy else ({}, {c: 3 * x for c, x in errors.items()})
    held = float(np.mean(np.diff(start["va_v"]) == 0))
    nominal_hz = 60.0 if np.median(start["f_hz"]) > 55 else 50.0
    return SensorSpec(name, rate_hz, nominal_hz, scales, noise, steps, loss_pu=held)
