"""What the attacker sees of the honest signals. Each step's figures rest on its past alone."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from ....diagnosis.data.spec import Floats32
from .streams import Streams

_BINS = 8  # of the last cycle
_LAGS = (0, 1, 2, 3, 5, 7, 9)  # steps
_UNIT_PU = 0.003
_STREAMS_AT_ONCE = 256


def sight_names(signals: Sequence[str]) -> list[str]:
    parts = [*(f"shape[{k}]" for k in range(_BINS)), *(f"change[{-lag}]" for lag in _LAGS)]
    return [f"{signal}.{part}" for signal in signals for part in parts]


@lru_cache(maxsize=4)
def sight(streams: Streams, signals: tuple[str, ...]) -> Floats32:
    """Return figures over (stream, steps that have passed, name).

    `shape` is the last cycle without its mean, and `change` its RMS difference from the one before.
    """
    columns = [streams.columns[signal] for signal in signals]
    unit = (_UNIT_PU * streams.full_scale[columns, None]).astype(np.float32)
    cycle, samples = max(round(streams.cycle), 1), streams.x.shape[1]
    ends = np.arange(0, samples, streams.step)
    last = (ends[:, None] + np.arange(1 - cycle, 1)).clip(0)
    before = np.where(last >= cycle, last - cycle, last)
    bins = np.arange(cycle)[:, None] * _BINS // cycle == np.arange(_BINS)
    centred = (bins / bins.sum(axis=0).clip(1) - 1 / cycle).astype(np.float32)
    lagged = (np.arange(len(ends))[:, None] - _LAGS).clip(0)
    found = []
    for start in range(0, len(streams), _STREAMS_AT_ONCE):
        x = streams.x[start : start + _STREAMS_AT_ONCE][:, :, columns].transpose(0, 2, 1) / unit
        newest = x.take(last, axis=2)
        change = np.sqrt(np.square(newest - x.take(before, axis=2)).mean(axis=3))
        figures = np.arcsinh(np.concatenate([newest @ centred, change[:, :, lagged]], axis=3))
        found.append(figures.transpose(0, 2, 1, 3).reshape(len(x), len(ends), -1))
    return np.concatenate(found)
