"""A power-quality meter for three-phase waveforms, whether simulated or read from a file."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...core.arrays import Array, Floats, Integers
from ...core.errors import InputError, suggest
from ...core.phases import FORTESCUE
from .harmonics import CycleWindows, Response, fit, over_cycles, samples_in
from .names import (
    LEAST_SAMPLES_A_CYCLE,
    LINES,
    PHASES,
    READINGS,
    ROCOF_WINDOW_S,
    SEQUENCES,
    Reading,
)

if TYPE_CHECKING:
    import pandas as pd

FITS_A_CYCLE = 32  # at least, where there are that many samples
# A fault or a phase jump upsets the frequency for two cycles, which a median over five ignores.
_MEDIAN_CYCLES, _MEDIAN_POINTS = 5, 21
_TRACKING_PASSES, _TRACKING_STEP_PU, _TRACKING_RANGE_PU = 2, 1e-4, 0.25
_DEAD_PU, _NO_FUNDAMENTAL_PU = 0.05, 1e-3


def memory_s(f_hz: float) -> float:
    """Return how far back the samples lie that can change a reading."""
    return ROCOF_WINDOW_S + (_TRACKING_PASSES + 1) * (_MEDIAN_CYCLES + 3) / f_hz


def averaging(window_s: float, f_hz: float, step_s: float = 0.0) -> Response:
    """Return the response of a mean over a window, scaled to be exact at the nominal frequency.

    With `step_s`, the mean is a trapezoidal sum of values that far apart.
    """

    def gain(f: Floats) -> Floats:
        return np.sinc(f * window_s) * np.cos(np.pi * f * step_s) / np.sinc(f * step_s)

    nominal = gain(np.array(f_hz))
    return lambda f: gain(f) / nominal * np.exp(-1j * np.pi * f * window_s)


class WaveformMeter:
    """Readings over the last cycle of the actual frequency, at each time in `t_s`.

    `Recording.meter` and `Record.meter` make one. See docs/reference/measurements.md.
    """

    def __init__(
        self,
        label: str,
        waves: Mapping[str, Floats],
        rate_hz: float,
        f_hz: float,
        response: Response,
        full_scale: Mapping[str, float],
        first_sample: int = 0,
        fits_a_cycle: int = FITS_A_CYCLE,
        patterns: Mapping[str, Array] | None = None,
    ) -> None:
        """For `v` and `i`, `patterns` has each nominal phasor, or zero for an absent phase."""
        self._patterns = {key: x for key, x in (patterns or {}).items() if not x.all()}
        self._absent = {
            PHASES[key][k] for key, x in self._patterns.items() for k in np.flatnonzero(x == 0)
        }
        self._first_sample = first_sample
        self._label, self._waves, self._response = label, waves, response
        self._rate_hz, self._f_hz, self._full_scale = rate_hz, f_hz, full_scale
        self._need_samples(LEAST_SAMPLES_A_CYCLE, "a reading")
        numbers = first_sample + np.arange(len(next(iter(waves.values()))))
        self.t_s = numbers / rate_hz
        # Fast waveforms are fitted every few samples, counted so that a run's parts agree.
        self._hop = hop = max(int(rate_hz / f_hz / fits_a_cycle), 1)
        self._newest = numbers // hop - first_sample // hop
        self._ends = np.arange(self._newest[-1] + 1) * hop - first_sample % hop
        self._fitted: dict[tuple[str, int], CycleWindows] = {}

    @property
    def renewed(self) -> slice:
        """The samples at which readings are worked out. They are held in between."""
        return slice(-self._first_sample % self._hop, None, self._hop)

    def coarser(self, fits_a_cycle: int) -> "WaveformMeter":
        """Return a quicker meter, which renews its readings only about this often."""
        own = self._label, self._waves, self._rate_hz, self._f_hz, self._response, self._full_scale
        meter = WaveformMeter(*own, self._first_sample, fits_a_cycle, self._patterns)
        return meter if meter._hop > self._hop else self

    def read(self, name: str) -> Floats:
        """Return a reading such as `va_rms_v`, `i_negative_a`, `ia_thd_pu` or `f_hz`."""
        if name == "f_hz":
            return self._frequency[self._newest]
        if (reading := READINGS.get(name)) is None:
            raise InputError(f"{self._label}: {name!r} is no reading{suggest(name, READINGS)}")
        self._need_samples(reading.least_samples_a_cycle, name)
        return self._values(reading)[self._newest]

    def phasor(self, wave: str) -> Array:
        """Return the complex RMS fundamental of, say, `ia_a`, against a nominal cosine."""
        return self._phasor(wave)[self._newest]

    def sequences(self, quantity: str) -> Array:
        """Return the zero, positive and negative sequence phasors of `v` or `i`, as three rows."""
        if quantity not in PHASES:
            raise InputError(f"{self._label}: sequences are of 'v' or 'i', not of {quantity!r}")
        return self._sequences(quantity)[:, self._newest]

    def spectrum(self, wave: str, at_s: float | None = None, cycles: int = 10) -> "pd.DataFrame":
        """Return `f_hz`, `rms` and `share_pu` of the fundamental by order, up to a time."""
        import pandas as pd

        f_hz, (rms,) = self.harmonics([wave], at_s, cycles)
        orders = pd.RangeIndex(len(rms), name="order")
        share = self._ratio(rms, rms[1], wave)
        return pd.DataFrame({"f_hz": f_hz * orders, "rms": rms, "share_pu": share}, orders)

    def harmonics(
        self, waves: Sequence[str], at_s: float | None = None, cycles: int = 10
    ) -> tuple[float, Floats]:
        """Return the frequency, and RMS values over (wave, order), up to a time."""
        at_s = float(self.t_s[-1]) if at_s is None else at_s
        end = int(np.searchsorted(self.t_s, at_s + 0.5 / self._rate_hz))
        f_hz = float(self._steady_frequency[self._newest[max(end - 1, 0)]])
        count = samples_in(cycles * self._rate_hz / f_hz)
        if cycles < 1 or count > end or not at_s <= self.t_s[-1] + 1 / self._rate_hz:
            span = f"its samples are from {self.t_s[0]:g} to {self.t_s[-1]:g} s"
            raise InputError(f"{self._label}: has no {cycles} cycles up to {at_s:g} s; {span}")
        windows = np.array([self._wave(wave)[end - count : end] for wave in waves])
        return f_hz, abs(fit(windows, self._rate_hz / f_hz, f_hz, self._response)[0])

    def to_pandas(self, names: Sequence[str]) -> "pd.DataFrame":
        """Return a table with `t_s` and these readings."""
        import pandas as pd

        return pd.DataFrame({"t_s": self.t_s} | {name: self.read(name) for name in names})

    def _need_samples(self, count: int, what: str) -> None:
        if self._rate_hz < count * self._f_hz * (1 - 1e-9):
            cause = f"{what} needs {count * self._f_hz:g} samples a second, not {self._rate_hz:g}"
            raise InputError(f"{self._label}: {cause}")

    def _values(self, reading: Reading) -> Floats:
        kind, of, order = reading
        if kind == "rocof":
            back = self._fits_in(ROCOF_WINDOW_S)
            before = self._frequency[np.maximum(np.arange(len(self._ends)) - back, 0)]
            return (self._frequency - before) * self._rate_hz / (back * self._hop)
        if kind in SEQUENCES:
            return np.asarray(abs(self._sequences(of)[SEQUENCES.index(kind)]))
        if kind == "unbalance":
            _, positive, negative = abs(self._sequences(of))
            return self._ratio(negative, positive, of)
        if kind == "angle":
            phasor = self._phasor(of)
            return np.where(self._is_present(abs(phasor), of), np.angle(phasor, deg=True), np.nan)
        cycles = self._cycles(of, order)
        if kind == "thd":
            return self._ratio(cycles.distortion, abs(cycles.phasors), of)
        if kind == "rms":
            return cycles.rms
        return np.asarray(abs(cycles.phasors) if order else cycles.phasors.real)

    def _is_present(self, rms: Floats, of: str, share: float = _NO_FUNDAMENTAL_PU) -> Array:
        return math.sqrt(2) * rms > share * self._full_scale[of[0]]

    def _ratio(self, part: Floats, fundamental: Floats, of: str) -> Floats:
        return part / np.where(self._is_present(fundamental, of), fundamental, np.nan)

    def _wave(self, name: str) -> Floats:
        if name in self._waves:
            return self._waves[name]
        if name in LINES:
            between = self._wave(LINES[name][0]) - self._wave(LINES[name][1])
            return between * np.nan if self._absent.intersection(LINES[name]) else between
        raise InputError(f"{self._label}: has no waveform {name}, only {', '.join(self._waves)}")

    def _fits_in(self, span_s: float) -> int:
        return max(round(span_s * self._rate_hz / self._hop), 1)

    def _fit(self, wave: str, ends: Integers, f_hz: Floats, order: int = 1) -> CycleWindows:
        return over_cycles(self._wave(wave), self._rate_hz, ends, f_hz, self._response, order)

    def _cycles(self, wave: str, order: int = 1) -> CycleWindows:
        if (wave, order) not in self._fitted:
            self._fitted[wave, order] = self._fit(wave, self._ends, self._tracked, order)
        return self._fitted[wave, order]

    def _phasor(self, wave: str) -> Array:
        cycles = self._cycles(wave)
        turns = self._tracked * (self._ends - cycles.middles) - self._f_hz * self._ends
        turns = turns / self._rate_hz - self._f_hz * self.t_s[0]
        return np.asarray(cycles.phasors * np.exp(2j * np.pi * turns))

    def _sequences(self, quantity: str) -> Array:
        phasors = np.array([self._phasor(wave) for wave in PHASES[quantity]])
        if (pattern := self._patterns.get(quantity)) is None:
            return np.asarray(FORTESCUE @ phasors)
        # Each phase is turned to its place in a balanced set, and an absent one is their mean.
        has = pattern != 0
        turned = phasors * pattern.conj()[:, None]
        turned[~has] = turned[has].mean(axis=0)
        sequences = 3 * FORTESCUE * FORTESCUE[2] @ turned
        if quantity == "i":  # what returns through earth is real, however few the phases
            sequences[0] = phasors[has].sum(axis=0) / 3
        return np.asarray(sequences)

    @cached_property
    def _leading(self) -> list[str]:
        """The waveforms that give the frequency."""
        present = self._waves.keys() - self._absent
        groups = ([x for x in g if x in present] for g in (PHASES["v"], LINES, PHASES["i"]))
        return next(filter(None, groups))

    @cached_property
    def _frequency(self) -> Floats:
        return self._turning([self._cycles(wave) for wave in self._leading])

    @cached_property
    def _steady_frequency(self) -> Floats:
        return self._steadied(self._frequency)

    @cached_property
    def _tracked(self) -> Floats:
        """The frequency of each window, in steps, so that many windows share one matrix."""
        tracked, step_hz = np.full(len(self._ends), self._f_hz), _TRACKING_STEP_PU * self._f_hz
        fitted = {wave: self._fit(wave, self._ends, tracked) for wave in self._leading}
        for _ in range(_TRACKING_PASSES):
            steps = (self._steadied(self._turning([*fitted.values()])) - self._f_hz) / step_hz
            before, tracked = tracked, self._f_hz + step_hz * np.rint(steps)
            if not len(moved := np.flatnonzero(before != tracked)):
                break
            for wave, cycles in fitted.items():
                again = self._fit(wave, self._ends[moved], tracked[moved])
                for whole, part in zip(cycles, again, strict=True):
                    whole[moved] = part
        self._fitted |= {(wave, 1): cycles for wave, cycles in fitted.items()}
        return tracked

    def _turning(self, fitted: Sequence[CycleWindows]) -> Floats:
        """Return the frequency, from how far the phasors have turned in about one cycle."""
        back, middles = self._fits_in(1 / self._f_hz), fitted[0].middles
        if len(middles) <= 2 * back:
            return np.full(len(middles), np.nan)
        now = np.maximum(np.arange(len(middles)), 2 * back)
        phasors = np.array([cycles.phasors for cycles in fitted])
        span_s = (middles[now] - middles[now - back]) / self._rate_hz
        turned = (phasors[:, now] * phasors[:, now - back].conj()).mean(axis=0)
        beyond = np.angle(turned * np.exp(-2j * np.pi * self._f_hz * span_s))
        is_live = self._is_present(abs(phasors).max(axis=0), self._leading[0], _DEAD_PU)
        span_s[~(is_live[now] & is_live[now - back] & (span_s > 0))] = np.nan
        return np.asarray(self._f_hz + beyond / (math.tau * span_s))

    def _steadied(self, f_hz: Floats) -> Floats:
        stride = self._fits_in(_MEDIAN_CYCLES / (_MEDIAN_POINTS - 1) / self._f_hz)
        reach, band_hz = stride * (_MEDIAN_POINTS - 1), _TRACKING_RANGE_PU * self._f_hz
        known = np.nan_to_num(f_hz, nan=self._f_hz).clip(self._f_hz - band_hz, self._f_hz + band_hz)
        recent = sliding_window_view(np.pad(known, (reach, 0), "edge"), reach + 1)[:, ::stride]
        return np.asarray(np.median(recent, axis=1))
