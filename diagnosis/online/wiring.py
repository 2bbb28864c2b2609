"""Which sensor gives each channel that an observer reads."""

from collections.abc import Sequence

import numpy as np

from ...twin.core.errors import InputError, suggest
from ...twin.core.signals import COLUMNS
from .observer import Observer
from .sample_buffer import Indices, SensorSpec


def channels_by_sensor(observer: Observer, meters: Sequence[SensorSpec]) -> dict[int, Indices]:
    """Return, for each sensor that is read, pairs of its column and the model's channel."""
    names, pairs = [meter.name for meter in meters], dict[int, list[tuple[int, int]]]()
    for k, signal in enumerate(observer.channels):
        sensor, _, channel = signal.rpartition(".")
        sensor = sensor or _own_sensor(observer, meters)
        if sensor not in names:
            hint = suggest(sensor, names)
            raise InputError(f"{observer.name} reads sensor {sensor!r}, which is not there{hint}")
        if channel not in (known := meters[row := names.index(sensor)].full_scale):
            hint = suggest(channel, known)
            raise InputError(f"{observer.name} reads {channel}, which {sensor} lacks{hint}")
        pairs.setdefault(row, []).append((COLUMNS[channel], k))
    if observer.settings.sensor not in (None, *(names[row] for row in pairs)):
        read = ", ".join(names[row] for row in pairs)
        raise InputError(f"{observer.name} reads {read}, not {observer.settings.sensor}")
    return {row: np.array(found, np.int64) for row, found in pairs.items()}


def _own_sensor(observer: Observer, meters: Sequence[SensorSpec]) -> str:
    """Return the sensor that is named, or was trained on, or alone has the channels."""
    if observer.settings.sensor:
        return observer.settings.sensor
    channels = {name for name in observer.channels if "." not in name}
    able = [meter.name for meter in meters if channels <= meter.full_scale.keys()]
    if observer.trained_sensor in able:
        return str(observer.trained_sensor)
    if len(able) > 1:
        raise InputError(f"{observer.name} needs a sensor{suggest(None, able)}")
    return able[0] if able else meters[0].name
