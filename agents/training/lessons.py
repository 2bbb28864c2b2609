"""Windows of attacked streams, cut and mended as an observer would, for a model to learn from."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from ...diagnosis.core.diagnoser import Diagnoser
from ...diagnosis.core.places import by_kind, kinds_of
from ...diagnosis.data.classes import HEALTHY
from ...diagnosis.data.dataset import Dataset, concatenate
from ...diagnosis.data.spec import Spec
from ...diagnosis.online.alignment import trusted_wave
from ...diagnosis.online.integrity import MISFIT
from ...diagnosis.online.mending import bridge_forged, can_mend
from ...diagnosis.online.sample_buffer import SampleBuffer
from ...envs.core.threat import Threat
from ...envs.tasks.masking.attacked import AttackedStreams
from ...envs.tasks.masking.game import VERDICT_NAMES
from ...envs.tasks.masking.programs import Programs
from ...envs.tasks.masking.signatures import signatures_of
from ...envs.tasks.masking.streams import DEADLINE_S, DURATION_S, LEAD_S, STEP_S, Streams
from ...twin.core.arrays import Floats
from ...twin.core.signals import CHANNEL_COUNT
from ..search.masking import lanes_for
from ..search.masking_scripts import drawn_programs, near

_WINDOWS_A_STREAM = 6
_KNOWN_SHARE = 0.3  # of the attacks, that are like those which a search has found
_HARD_SHARE = 0.35  # that are like the hardest of those drawn
_BEFORE_ONSET_SHARE, _LATE_SHARE = 0.15, 0.15  # of a fault's windows; late is after the deadline
_YOUNG_SHARE = 0.15  # of a fault's honest windows, in which it has only just begun
_LEAST_CYCLES = 0.6  # of a fault that a window must show honestly; a switch is silent for half
_LATEST_S = 0.2  # by which an attack is put off
_LEAST_NOISE_PU = 1e-3
_PLAIN_DEVIATIONS, _PLAIN_SAMPLES = 4.5, 3  # by which a window differs if it is `tampered`
_HARDEST_SHARE = 0.06  # of the attacks that are tried on a model
_HELD_OUT_EVERY = 7  # streams; a prime, as the classes come in turns


class Lessons:
    """Honest streams, on which each call plays new attacks. `known` are programs to dwell on."""

    def __init__(
        self, spec: Spec, streams: Streams, threat: Threat, known: Sequence[Floats] = ()
    ) -> None:
        self._spec, self._streams, self._threat, self._known = spec, streams, threat, list(known)
        self._hardest = list[Floats]()
        prefix = f"{spec.sensor}." if spec.sensor else ""
        signals = [prefix + x for x in (*spec.channels, spec.align) if x]
        self._signals = list(dict.fromkeys(signals))
        self._columns = np.array([streams.columns[x] for x in signals])
        # The time before a run is its first cycle, over and over.
        at = np.arange(-spec.history, streams.x.shape[1])
        self._at = np.where(at < 0, at % spec.samples_per_cycle, at).astype(np.intp)

    def windows(
        self, count: int, rng: np.random.Generator, split: str = "train", attacked: bool = True
    ) -> Dataset:
        """Return about `count` rows. Those that an attack has plainly changed are `tampered`.

        Honest ones are `young` if their fault has just begun, and may not show yet.
        The validation split has streams of its own, since a model learns the others by heart.
        """
        parts = [
            self._cut(streams, self._attack(streams, rng)[0] if attacked else None, rng)
            for streams in self._some(count, rng, split)
        ]
        return concatenate(parts).changed(split=split, attack="masking" * attacked)

    def dwell_on_mistakes(self, model: Diagnoser, count: int, rng: np.random.Generator) -> None:
        """Try attacks on `count` windows, and from now on favour those that the model fails at.

        A search leaves a few attacks, but a model has many weak spots.
        """
        tried, errors, kinds = list[Floats](), [], kinds_of(self._spec.classes)
        for streams in self._some(count, rng, "train"):
            received, programs = self._attack(streams, rng)
            data = self._cut(streams, received, rng)
            proba = by_kind(model.predict_proba(data.x), kinds)[np.arange(len(data)), data.y]
            errors.append(np.bincount(data.rows["lane"], 1 - proba, len(streams)))
            tried.extend(programs)
        worst = np.argsort(-np.concatenate(errors))[: math.ceil(_HARDEST_SHARE * len(tried))]
        self._hardest = [tried[k] for k in worst]

    def _some(self, count: int, rng: np.random.Generator, split: str) -> Iterator[Streams]:
        is_held_out = np.arange(len(self._streams)) % _HELD_OUT_EVERY == _HELD_OUT_EVERY - 1
        pool = np.flatnonzero(is_held_out == (split != "train" and is_held_out.any()))
        rows = np.resize(rng.permutation(pool), -(-count // _WINDOWS_A_STREAM))
        for some in np.array_split(rows, -(-len(rows) // lanes_for(self._streams))):
            yield self._streams[some]

    def _attack(self, streams: Streams, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Return the streams as received, and the program that attacked each.

        Ripples are taken from these very streams, so that no one shape is learnt by heart.
        """
        streams = replace(streams, signatures={**streams.signatures, **signatures_of(streams)})
        attacked = AttackedStreams(streams, self._signals, len(streams), self._threat)
        programs, lanes = Programs(attacked.action_set), np.arange(len(streams))
        drawn = drawn_programs(programs, len(streams), rng)
        lot = rng.random(len(streams))
        chosen, is_hard = lot < _KNOWN_SHARE * bool(self._known), lot > 1 - _HARD_SHARE
        for rows, like in ((chosen, self._known), (is_hard, self._hardest)):
            if like and rows.any():
                drawn[rows] = near(programs, rng.choice(np.array(like), rows.sum()), rng)
        layer, unseen = programs.layer(drawn), np.zeros((len(streams), len(VERDICT_NAMES)), "f4")
        # A model must not learn when attacks begin, nor where in the cycle their steps fall.
        late_s = np.where(rng.random(len(lanes)) < 0.5, 2 * STEP_S, _LATEST_S) * rng.random(
            len(lanes)
        )
        late = late_s * streams.rate_hz
        late -= late % streams.cycle * (chosen & (lanes % 3 > 0))  # a known one may need its phase
        attacked.restart(lanes, lanes, late.astype(int))
        while (has_room := (attacked.steps + 2) * streams.step < streams.x.shape[1]).any():
            cues = np.hstack([unseen, attacked.clocks()])
            attacked.step(programs.actions(layer, cues), has_room)
        return attacked.received, drawn

    def _cut(self, streams: Streams, received: Floats | None, rng: np.random.Generator) -> Dataset:
        spec, rows = self._spec, np.arange(len(streams)).repeat(_WINDOWS_A_STREAM)
        ends = self._ends(streams[rows], rng, _YOUNG_SHARE * (received is None))

        def histories(tapes: Any) -> Any:
            """Map (stream, sample, channel) to (window, channel, sample)."""
            padded = tapes.astype(np.float32).transpose(0, 2, 1).take(self._at, axis=2)
            return sliding_window_view(padded, spec.history, axis=2)[rows, :, ends + 1]

        x = sent = histories(streams.x[:, :, self._columns])
        is_changed = np.zeros((len(x), spec.history), bool)
        if received is not None:
            x = histories(received[:, :, self._columns])
            is_changed = (np.abs(x - sent) > self._noise(streams)[rows] / 100).any(axis=1)
            for k in range(len(streams.meters) * can_mend(spec)):
                misfit = histories(_misfit(streams, received, k)[..., None])[:, 0]
                channels = np.flatnonzero(self._columns // CHANNEL_COUNT == k)
                bridge_forged(x, channels, misfit, spec.samples_per_cycle)
        is_plain = (np.abs(x - sent) > _PLAIN_DEVIATIONS * self._noise(streams)[rows]).any(axis=1)
        reference = (x[:, -1], trusted_wave(x[:, -1], spec)) if spec.align else ()
        x, starts = spec.newest_windows(x[:, : len(spec.channels)], *reference)
        onset = streams.onset_s[rows] * streams.rate_hz - (ends + 1 - spec.history + starts)
        place = np.arange(spec.history) - starts[:, None]  # of each sample, in its window
        is_inside = (place >= 0) & (place < spec.window)
        shown = (is_inside & ~is_changed & (place > onset[:, None])).sum(axis=1)
        labels = np.where(onset < spec.window, streams.labels[rows], HEALTHY)
        is_clear = (labels == HEALTHY) | (shown >= _LEAST_CYCLES * spec.samples_per_cycle)
        about = {"seed": streams.seeds[rows], "onset": onset, "lane": rows, "young": ~is_clear}
        about["tampered"] = (is_inside & is_plain).sum(axis=1) >= _PLAIN_SAMPLES
        data = Dataset(
            np.nan_to_num(x, nan=spec.f_hz), spec.class_numbers(labels), pd.DataFrame(about), spec
        )
        # A fault that is wiped out would teach that healthy signals are faulty.
        return data if received is None else data[is_clear]

    def _ends(self, streams: Streams, rng: np.random.Generator, young_share: float) -> Any:
        """Draw the last sample of each look. Most fall where a fault has to be named."""
        spec, onset_s, when = self._spec, streams.onset_s, rng.random(len(streams))
        # An aligned window ends up to a cycle before the look.
        soonest_s = _LEAST_CYCLES / spec.f_hz + (spec.history - spec.window) / streams.rate_hz / 2
        last_s, deadline_s = DURATION_S - 2 * STEP_S, onset_s + DEADLINE_S
        cases = [streams.labels == HEALTHY, when < _BEFORE_ONSET_SHARE, when > 1 - _LATE_SHARE]
        cases.append(when < _BEFORE_ONSET_SHARE + young_share)
        first_s = np.select(cases, [LEAD_S, LEAD_S, deadline_s, onset_s], onset_s + soonest_s)
        until_s = np.select(cases, [last_s, onset_s, last_s, onset_s + soonest_s], deadline_s)
        return (rng.uniform(np.minimum(first_s, until_s), until_s) * streams.rate_hz).astype(
            np.intp
        )

    def _noise(self, streams: Streams) -> Any:
        """Return each channel's deviation, over (stream, channel, 1)."""
        noise_pu = streams.noise_pu.clip(_LEAST_NOISE_PU)[:, self._columns // CHANNEL_COUNT]
        return (noise_pu * streams.full_scale[self._columns])[..., None].astype(np.float32)


def _misfit(streams: Streams, received: Floats, sensor: int) -> Any:
    """Run the checks on one sensor of whole streams, each with its own noise."""
    meter, samples = streams.meters[sensor], received.shape[1]
    buffer = SampleBuffer(meter, len(streams), samples / meter.rate_hz)
    for noise_pu in np.unique(streams.noise_pu[:, sensor]):
        own = replace(meter, noise={x: noise_pu * scale for x, scale in meter.full_scale.items()})
        buffer.rules[streams.noise_pu[:, sensor] == noise_pu] = own.rules()
    ends = np.full(len(streams), samples)
    buffer.take(np.ascontiguousarray(received[:, :, streams.columns_of(sensor)]), ends, ends)
    return buffer.samples[:, MISFIT, :samples]
