"""From attackers' episodes to a harder model: their windows become PMR-AT's further sources."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from ...diagnosis.core.diagnoser import Progress, quiet
from ...diagnosis.data.classes import HEALTHY
from ...diagnosis.data.dataset import Dataset, concatenate
from ...diagnosis.data.spec import Spec
from ...diagnosis.fomads.continuing import pmr_at
from ...diagnosis.neural import TorchDiagnoser
from ...diagnosis.online.alignment import trusted_wave
from ...diagnosis.online.mending import bridge_forged, can_mend
from ...diagnosis.online.sample_buffer import misfit_of
from ...envs.tasks.masking.streams import DEADLINE_S, LEAD_S, Streams
from ...twin.core.signals import CHANNEL_COUNT
from ..search.masking import MaskingResult

_YOUNGEST_S = 0.03  # of a fault in a window; a wrong name that is given early may stick
_BEFORE_ONSET_SHARE = 0.1
_WIN_WEIGHT = 3.0
_HELD_OUT_EVERY = 13  # streams; a prime, as the classes come in turns
_CALIBRATION_ROWS = 4096


class Lessons:
    """Attacked streams, from which each epoch cuts new windows as the observer would."""

    def __init__(self, spec: Spec, streams: Streams, played: MaskingResult) -> None:
        self._spec, self._streams = spec, streams
        prefix = f"{spec.sensor}." if spec.sensor else ""
        columns = [streams.columns[prefix + x] for x in (*spec.channels, spec.align) if x]
        # The time before a run is its first cycle, over and over.
        at = np.arange(-spec.history, played.received.shape[1])
        at = np.where(at < 0, at % spec.samples_per_cycle, at).astype(np.intp)
        self._x = played.received[:, :, columns].transpose(0, 2, 1).take(at, axis=2)
        self._sensors = []  # for each, the channels that it gives and their samples' misfit
        for k, meter in enumerate(streams.meters if can_mend(spec) else ()):
            misfit = misfit_of(
                meter, played.received[:, :, k * CHANNEL_COUNT : (k + 1) * CHANNEL_COUNT]
            )
            self._sensors.append(
                (np.flatnonzero(np.array(columns) // CHANNEL_COUNT == k), misfit[:, at])
            )
        self._ends_s, self._weights = played.ends_s, np.where(played.wins, _WIN_WEIGHT, 1)

    def windows(self, count: int, rng: np.random.Generator, split: str = "train") -> Dataset:
        """The validation split has streams of its own, since a model learns the others by heart."""
        spec, streams = self._spec, self._streams
        is_held_out = np.arange(len(streams)) % _HELD_OUT_EVERY == _HELD_OUT_EVERY - 1
        weights = self._weights * (is_held_out == (split != "train" and is_held_out.any()))
        rows = rng.choice(len(streams), count, p=weights / weights.sum())
        onset_s, end_s = streams.onset_s[rows], self._ends_s[rows]
        is_faulty = (streams.labels[rows] != HEALTHY) & (end_s >= onset_s + DEADLINE_S)
        is_after = is_faulty & (rng.random(count) > _BEFORE_ONSET_SHARE)
        last_s = np.where(
            is_after | (streams.labels[rows] == HEALTHY), end_s, onset_s.clip(0, end_s)
        )
        # An aligned window ends up to a cycle before the look.
        first_s = onset_s + _YOUNGEST_S + (spec.history - spec.window) / streams.rate_hz
        first_s = np.where(is_after, first_s, (last_s - DEADLINE_S).clip(LEAD_S))
        ends = (rng.uniform(np.minimum(first_s, last_s), last_s) * streams.rate_hz).astype(np.intp)
        x = sliding_window_view(self._x, spec.history, axis=2)[rows, :, ends + 1]
        for channels, misfits in self._sensors:
            misfit = sliding_window_view(misfits, spec.history, axis=1)[rows, ends + 1]
            bridge_forged(x, np.arange(count), channels, misfit, spec.samples_per_cycle)
        reference = trusted_wave(x[:, -1], spec) if spec.align else None
        x, starts = spec.newest_windows(x[:, : len(spec.channels)], reference)
        onset = onset_s * streams.rate_hz - (ends + 1 - spec.history + starts)
        y = spec.class_numbers(np.where(is_after, streams.labels[rows], HEALTHY))
        about = {"seed": streams.seeds[rows], "split": split, "onset": onset, "attack": "masking"}
        return Dataset(x, y, pd.DataFrame(about), spec)


def hardened(
    model: TorchDiagnoser,
    data: Dataset,
    lessons: Sequence[Lessons],
    share: float,
    seed: int,
    progress: Progress = quiet,
    **settings: Any,
) -> TorchDiagnoser:
    """Return a copy after PMR-AT's last stage, with `share` of a batch added from the lessons."""
    sources = [lambda rows, rng, x=x: x.windows(len(rows), rng) for x in lessons]
    training = {"curriculum": 0, "source_share": share}
    model = pmr_at(model, data, sources, seed, progress, training=training, **settings)
    # What the model has now been taught should no longer look unfamiliar to its observer.
    rng, count = np.random.default_rng(seed), _CALIBRATION_ROWS // len(lessons)
    train, validation = (
        concatenate([data.split(name), *(x.windows(rows, rng, name) for x in lessons)])
        for name, rows in (("train", count), ("validation", count // 4))
    )
    model.calibrate(train, validation)
    return model
