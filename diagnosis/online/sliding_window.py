"""One observer sliding over its sensors' sample buffers, in every lane."""

import copy
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ...twin.core.arrays import Floats
from ...twin.core.errors import InputError
from ..core.diagnoser import Diagnoser
from ..core.novelty import are_unfamiliar
from ..core.places import kinship
from ..data.channels import quantity_of
from .alignment import trusted_wave
from .baseline import against_baseline
from .debounce import (
    AT_START,
    FORGED,
    GAP,
    INRUSH,
    NOTHING_NEW,
    SILENT,
    STALE,
    STANDING,
    SURE,
    SURE_AT_LAST,
    SURE_OF_STALE,
    UNFAMILIAR,
    UNSURE,
    are_new,
    debounce,
)
from .first_cycle import FirstCycle
from .guarding import Guarding, note_mostly_stale
from .integrity import ECHOED
from .looks import SAME_TIME_S, take_due
from .mending import can_mend
from .observer import Observer
from .restraint import Restraint
from .sample_buffer import Indices, SampleBuffer, SensorSpec, with_own_arrays
from .standing import StandingVerdicts
from .verdict import HEALTHY, STATES, UNKNOWN, Verdict
from .wiring import channels_by_sensor

_INTERVAL_S, _CONFIRM = 0.01, 2
_CHECKS_A_CYCLE = 4  # for a new aligned window
_NEW_AFTER = 0.9  # cycles from the last one's start
_ATTACK_HOLD_S = 0.1
_LEAST_SAMPLES_A_CYCLE = 8
_GAIN_STEP = 0.05  # within which a model's training has made it indifferent


def _gains(tolerance: float, channels: Sequence[str]) -> list[Any]:
    """Return the other gains that the current sensors may have, each over (channel, 1)."""
    steps = math.ceil(tolerance / _GAIN_STEP - 1e-9)
    has_current = np.array([[name.endswith(("_a", "_w", "_var"))] for name in channels])
    errors = (tolerance * k / steps for k in range(-steps, steps + 1) if k)
    return [(1 + error * has_current).astype(np.float32) for error in errors]


class _Looks(NamedTuple):
    """The looks that are due, in order, with what is known of each."""

    lanes: Indices
    times: Floats
    findings: Indices
    proba: Floats
    forged: Floats  # the model's own score
    log_odds: Floats  # of an attack
    shows_attack: Floats  # 1 if one shows anywhere in the window


class SlidingWindow(StandingVerdicts):
    """Slides one observer over its sensors' samples, and lets each look move the verdicts."""

    def __init__(
        self, observer: Observer, name: str, meters: Sequence[SensorSpec], lanes: int
    ) -> None:
        self._reads = channels_by_sensor(observer, meters)
        first = meters[next(iter(self._reads))]
        if hasattr(observer.model, "for_grid"):
            observer = copy.copy(observer)
            observer.model = observer.model.for_grid(first.f_hz)
        if first.is_behind_transformer and hasattr(observer.model, "through_transformer"):
            observer = copy.copy(observer)
            observer.model = observer.model.through_transformer()
        model, settings = observer.model, observer.settings
        self._bits = [sum({1 << int(c) for c in pairs[:, 0]}) for pairs in self._reads.values()]
        own = [meters[row] for row in self._reads]
        self.sensor_rows, self.sensors = list(self._reads), [meter.name for meter in own]
        signals = {
            int(k): f"{meters[row].name}.{quantity_of(observer.channels[k])}"
            for row, pairs in self._reads.items()
            for k in pairs[:, 1]
        }
        self.signals = list(dict.fromkeys(signals[k] for k in sorted(signals)))
        self.spec = spec = observer.spec(own[0].rate_hz, own[0].f_hz)
        super().__init__(observer, name, spec, lanes)
        self._kinship = kinship(self._kinds) if len(set(self._kinds)) < len(self._kinds) else None
        self._gains = _gains(settings.gain_tolerance_pu, spec.channels)
        # Stale data never vouches for health, but a model that was taught it may name a fault.
        self._reads_stale = getattr(model, "knows_attacks", False)
        self._cuts_itself = hasattr(model, "cut")
        if self._cuts_itself:
            self._rate_hz = own[0].rate_hz
            self._length = math.ceil(model.history_s * self._rate_hz)
        else:
            self._rate_hz, self._length = float(spec.rate_hz or 0), spec.history
            self._check_meters(own)
        self._mends = settings.cross_check and not self._cuts_itself and can_mend(spec)
        is_guarded = hasattr(model, "examine")
        self._guarding = Guarding(self._kinds, lanes, _ATTACK_HOLD_S) if is_guarded else None
        self._restraint = Restraint.of(spec) if isinstance(model, Diagnoser) else None
        self.history_s = self._length / self._rate_hz
        self.look_size = len(observer.channels) * self._length
        usual_s = 1 / (_CHECKS_A_CYCLE * spec.f_hz) if spec.align else _INTERVAL_S
        self.interval_s = float(settings.interval_s or getattr(model, "interval_s", usual_s))
        self.kept_s = max(self.history_s, _ATTACK_HOLD_S, self.interval_s) + 2 / spec.f_hz
        self._confirm = int(settings.confirm or getattr(model, "confirm", _CONFIRM))
        first_s = 0 if self._cuts_itself else min(1 / spec.f_hz, self.history_s)
        self._first_look = max(math.ceil(first_s / self.interval_s - 1e-6), 1)
        # The looks just before the first whole window may count, since that one must confirm them.
        whole_s = (self._length - 1) / self._rate_hz - (self._confirm - 1) * self.interval_s
        until_s = whole_s - SAME_TIME_S if first_s and HEALTHY in self._states else 0.0
        self._first_cycle = FirstCycle(lanes, until_s, self._healthy)
        self._next_look = np.empty(lanes, np.int64)
        self._last_start = np.empty(lanes)
        self._pasts = np.zeros((lanes, getattr(model, "past_size", 0)), np.float32)
        self._past_holds = np.zeros(lanes, np.int64)
        self._blind_counts = np.zeros(lanes, np.int64)
        self.probabilities = np.empty((lanes, len(spec.classes)))  # of the newest look
        self.restart(slice(None))

    @property
    def due_s(self) -> Floats:
        return self._next_look * self.interval_s - SAME_TIME_S

    def copied(self) -> Self:
        window = with_own_arrays(self)
        window._first_cycle = with_own_arrays(self._first_cycle)
        window._guarding = self._guarding and with_own_arrays(self._guarding)
        return window

    def restart(self, lanes: Any) -> None:
        self._next_look[lanes], self._last_start[lanes] = self._first_look, -np.inf
        self._standing[lanes], self.probabilities[lanes] = AT_START, 0
        self._pasts[lanes], self._past_holds[lanes] = np.nan, 0
        self._blind_counts[lanes] = 0
        self._first_cycle.restart(lanes)
        if self._guarding:
            self._guarding.restart(lanes)

    def look(self, buffers: Mapping[int, SampleBuffer], until_s: Floats) -> list[Verdict]:
        """Take every look that is due by each lane's time, and return the changes."""
        lanes, times = take_due(self._next_look, until_s, self.interval_s)
        if not (count := len(lanes)):
            return []
        ends = {buffers[row]: buffers[row].newest_at(lanes, times) for row in self._reads}
        reviewed = self._review(ends, lanes)
        findings = np.full(count, SILENT if self._cuts_itself else NOTHING_NEW)
        proba, forged = np.zeros((count, len(self.classes))), np.zeros(count)
        looks = _Looks(lanes, times, findings, proba, forged, reviewed[2], reviewed[3])
        if self._cuts_itself:  # which may only be waiting for its history
            findings[(times < self.history_s) & ~self.has_verdict[lanes]] = NOTHING_NEW
        x, seen, pasts = self._rows(ends, lanes, times)
        findings[seen] = SURE
        if is_faulty := np.count_nonzero(reviewed[:2]):
            is_missing, is_stale = reviewed[:2] > 0
            findings[is_stale & (not self._reads_stale)] = STALE
            findings[is_missing] = GAP
            if not (is_kept := findings[seen] == SURE).all():
                x, seen, pasts = x[is_kept], seen[is_kept], pasts[is_kept]
        if len(seen) or self._guarding:
            self._ask_model(looks, seen, x, pasts)
        totals = self._totals(proba)
        if is_faulty:
            is_sure = (findings == SURE) | (findings == SURE_AT_LAST)
            names_fault = is_sure & (totals.argmax(axis=1) != self._healthy)
            is_stale &= ~is_missing
            findings[is_stale] = np.where(names_fault, SURE_OF_STALE, STALE)[is_stale]
        after = np.empty(count, STANDING), np.empty(proba.shape, np.int16)
        rules = self._kinds, self._healthy, self._confirm, float(self.least_share or 0)
        changes = debounce(
            (self._standing, self._chances), lanes, times, findings, proba, totals, forged,
            looks.log_odds, rules, after,
        )  # fmt: skip
        return [self._verdict(after[0][n], after[1][n], lanes[n]) for n in changes.tolist()]

    def _ask_model(self, looks: _Looks, seen: Indices, x: Any, pasts: Any) -> None:
        """Fill in the looks that are `seen`. A guard's flags hold for the others too."""
        lanes, times = looks.lanes[seen], looks.times[seen]
        is_attacked, suspicion = looks.shows_attack[seen] > 0, None
        if self._guarding:
            examined = self.observer.model.examine(x) if len(seen) else None
            flags = self._guarding.flags(looks.lanes, looks.times, seen, examined)
            np.maximum(looks.log_odds, flags, out=looks.log_odds)
            if not examined:
                return
            suspicion = examined.suspicion(is_flagged := is_attacked | (flags[seen] > 0))
            is_attacked = suspicion.say > 0
        findings, proba, looks.forged[seen] = self._judge(x, pasts, lanes, is_attacked, suspicion)
        if self._guarding:
            self._guarding.hold_back(lanes, times, self._totals(proba), is_flagged, findings)
        findings[self._first_cycle.are_misled(lanes, times, proba)] = NOTHING_NEW
        looks.findings[seen] = findings
        looks.proba[seen] = self.probabilities[lanes] = proba

    def _totals(self, proba: Any) -> Any:
        return proba if self._kinship is None else proba @ self._kinship

    def _review(self, ends: Mapping[SampleBuffer, Indices], lanes: Indices) -> Floats:
        found = np.zeros((4, len(lanes)))
        found[2] = -np.inf
        spans_s = self.interval_s, _ATTACK_HOLD_S, self.history_s
        for (buffer, end), bits in zip(ends.items(), self._bits, strict=True):
            buffer.review(lanes, end, spans_s, bits, self.observer.settings.cross_check, found)
        if self._guarding and self._mends and found[1].any():  # it was taught to do without some
            is_stale = np.zeros(len(lanes), bool)
            for (buffer, end), bits in zip(ends.items(), self._bits, strict=True):
                span = round(_ATTACK_HOLD_S * buffer.meter.rate_hz)
                note_mostly_stale(buffer.marks, lanes, end, span, bits | ECHOED, is_stale)
            found[1] *= is_stale
        return found

    def _rows(
        self, ends: Mapping[SampleBuffer, Indices], lanes: Indices, times: Floats
    ) -> tuple[Any, Indices, Any]:
        """Return what the model should see, which looks those are, and any past of each."""
        spec, looks = self.spec, np.arange(len(lanes))
        is_aligned, gap = spec.align and not self._cuts_itself, _NEW_AFTER * spec.samples_per_cycle
        if is_aligned:
            firsts = times * self._rate_hz - self._length
            looks = looks[firsts + (self._length - spec.window) > self._last_start[lanes] + gap]
            if not len(looks):
                return None, looks, None
        x = np.empty((len(looks), len(self.observer.channels), self._length), np.float32)
        own = lanes[looks]
        for (buffer, end), channels in zip(ends.items(), self._reads.values(), strict=True):
            wanted = own, end[looks], channels, self._rate_hz, x
            buffer.cut(*wanted, fill=not self._cuts_itself)
            if self._mends:  # with no alarm too, since a forged stretch can be too short for one
                buffer.mend(*wanted)
        model, pasts = self.observer.model, np.empty((len(looks), 0))
        if self._cuts_itself:
            if self._pasts.shape[1]:
                x, pasts = model.cut_with_past(x, self._rate_hz)
            else:
                x = model.cut(x, self._rate_hz)
            kept = np.isfinite(x).reshape(len(x), -1).all(axis=1)
        elif is_aligned:
            x, starts = spec.newest_windows(x[:, :-1], x[:, -1], trusted_wave(x[:, -1], spec))
            kept = are_new(own, firsts[looks] + starts, self._last_start, gap)
        else:
            return x, looks, pasts
        return (x, looks, pasts) if kept.all() else (x[kept], looks[kept], pasts[kept])

    def _judge(
        self, x: Any, pasts: Any, lanes: Indices, is_attacked: NDArray[np.bool_], suspicion: Any
    ) -> tuple[Indices, Any, Any]:
        model, windows = self.observer.model, x
        if pasts.shape[1]:
            kept, patience = (self._pasts, self._past_holds), self.history_s / self.interval_s
            proba = against_baseline(model.against, x, pasts, lanes, kept, math.ceil(patience))
            is_strange = np.zeros(len(x), bool)
        else:
            x, proba, is_strange = self._classified(x, is_attacked, suspicion)
            for gain in self._gains:  # any of which may be the sensor's own
                suspicion = suspicion and suspicion._replace(usual=None)  # it was of `windows`
                _, also, is_also_strange = self._classified(windows / gain, is_attacked, suspicion)
                proba, is_strange = proba + also, is_strange & is_also_strange
            proba = proba / (1 + len(self._gains)) if self._gains else proba
        is_sure = self._totals(proba).max(axis=1) >= self.observer.settings.confidence_pu
        findings = np.where(is_sure, SURE, UNSURE)
        if self._restraint:
            findings[self._restraint.holds(x, proba.argmax(axis=1))] = INRUSH
        if STATES[UNKNOWN] in self.classes:  # the model was trained to abstain
            is_strange |= proba.argmax(axis=1) == self.classes.index(STATES[UNKNOWN])
        findings[is_strange] = UNFAMILIAR
        if hasattr(model, "are_blind"):
            sure = proba * (findings == SURE)[:, None]
            findings[model.are_blind(x, sure, lanes, self._blind_counts)] = SILENT
        if not hasattr(model, "forged_proba") or (forged := model.forged_proba(x)) is None:
            return findings, proba, 0.0
        findings[np.asarray(forged) > 0.5] = FORGED
        return findings, proba, forged

    def _classified(
        self, x: Any, is_attacked: NDArray[np.bool_], suspicion: Any
    ) -> tuple[Any, Any, Any]:
        """Return the model's rows, their probabilities, and which are unlike its training data."""
        model = self.observer.model
        if isinstance(model, Diagnoser) and self.spec.table:
            x = self.spec.tabulated(x)  # once, for all who read it
        proba = model.weighed_proba(x, suspicion) if suspicion else self.observer.probabilities(x)
        if not (isinstance(model, Diagnoser) and model.novelty):
            return x, proba, np.zeros(len(x), bool)
        labels = proba.argmax(axis=1)
        return x, proba, are_unfamiliar(model.novelty, self.spec, x, labels, is_attacked)

    def _check_meters(self, meters: Sequence[SensorSpec]) -> None:
        least_hz = min(_LEAST_SAMPLES_A_CYCLE * self.spec.f_hz, 0.999 * self._rate_hz)
        for meter in meters:
            if meter.f_hz != self.spec.f_hz:
                cause = f"was trained at {self.spec.f_hz:g} Hz, but the grid has {meter.f_hz:g} Hz"
                raise InputError(f"{self.name} {cause}")
            if meter.rate_hz < least_hz:
                raise InputError(
                    f"{meter.name} has {meter.rate_hz:g} samples a second, too few for "
                    f"{self.name}, which was trained on {self._rate_hz:g}"
                )
