"""Each wave's phasor over the last cycle, as a phasor measurement unit would report it.

A row of cycle means gains three columns for each wave: the real and imaginary parts of its RMS
fundamental, against a cosine of the nominal frequency, and its DC part.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from ..components.scenario import Scenario
from ..core.arrays import Array
from ..core.errors import InputError
from ..core.signals import CHANNEL_COUNT, CHANNELS, COLUMNS, ON_STEP
from ..io.readings.harmonics import basis, samples_in
from ..io.readings.names import LEAST_SAMPLES_A_CYCLE
from .estimator import fresh_samples

WAVES = 6
PHASOR_CHANNELS = [
    name.replace("_", f"_{part}_") for part in ("re", "im", "h0") for name in CHANNELS[:WAVES]
]
LEVELS = slice(COLUMNS["v_v"], COLUMNS["q_var"] + 1)
REAL, IMAGINARY, DC = (slice(k, k + WAVES) for k in CHANNEL_COUNT + WAVES * np.arange(3))
DC_VOLTAGES, DC_CURRENTS = slice(DC.start, DC.start + 3), slice(DC.start + 3, DC.stop)
# Given sensors' rows and sample numbers over (look, sensor, sample), it copies those samples.
Windows = Callable[[Array, Array], Array]

_HIGHEST_ORDER = 13  # more would amplify noise when the window is not just one cycle
_TRACKING_STEP_PU, _TRACKING_RANGE_PU = 1e-4, 0.05
_MOST_BLUR_PU = 0.012  # of a wave by lost packets, for it to be of use
_SKEW_MARGIN = 2.5  # the error of lost packets has longer tails than noise
_DC_CURRENT_PU = 0.01  # which inverters and iron cores can really carry
_RIPPLE_PU = np.array([0.01, 0.2, 0.2])  # of v_v, p_w and q_var, under ordinary unbalance


def is_phasor(signal: str) -> bool:
    return signal.partition(".")[2] in PHASOR_CHANNELS


def position_of(scenario: Scenario, signal: str) -> tuple[int, int]:
    """As `signal_position`, but also for a part of a phasor."""
    if not is_phasor(signal):
        return scenario.signal_position(signal)
    name, _, channel = signal.partition(".")
    column = PHASOR_CHANNELS.index(channel)
    row, _ = scenario.signal_position(f"{name}.{CHANNELS[column % WAVES]}")
    return row, CHANNEL_COUNT + column


@lru_cache(maxsize=1024)
def _weights(per_cycle: float, count: int) -> Array:
    """Return the weights that give a window's DC part, and the two parts of its fundamental."""
    solver = basis(per_cycle, count, min(_HIGHEST_ORDER, count // 2 - 1))[1].T
    return np.asarray(solver[[0, 1, 1 + len(solver) // 2]])


class PhasorMeters:
    """Fits the waves of the sensors that are fast enough, each at its own measured frequency."""

    def __init__(self, scenario: Scenario, f_hz: float) -> None:
        self._scenario, self._f_hz, sensors = scenario, f_hz, scenario.sensors
        self.rates_hz = np.array([scenario.rate_of(sensor) for sensor in sensors])
        self.is_fast = self.rates_hz >= LEAST_SAMPLES_A_CYCLE * f_hz
        self.is_fast &= np.array([scenario.is_at_bus(sensor) for sensor in sensors], bool)
        self._alike: dict[float, list[int]] = defaultdict(list)
        for row in np.flatnonzero(self.is_fast):
            self._alike[float(self.rates_hz[row])].append(int(row))
        self.samplings = [scenario.sampling_of(sensor, f_hz) for sensor in sensors]
        self.filter_s = np.array([sampling.wave_delay_s for sampling in self.samplings])
        late = np.ceil(self.rates_hz * [s.delay_s for s in sensors] - ON_STEP)
        late += [s.loss_pu / max(1 - s.loss_pu, ON_STEP) for s in sensors]
        self._link_s = late / self.rates_hz
        # Whether a link keeps the time of its samples well enough for phasors.
        self.is_timed = self.is_fast & np.array(
            [not s.jitter_s and self._blur(k, 1) < _MOST_BLUR_PU for k, s in enumerate(sensors)],
            bool,
        )

    def _blur(self, row: int, order: int) -> float:
        """Return the error that samples of uncertain age leave of a unit wave of this order."""
        sensor, rate_hz = self._scenario.sensors[row], self.rates_hz[row]
        age_s = math.sqrt(sensor.loss_pu) / rate_hz + sensor.jitter_s / 3
        fresh = fresh_samples(self._scenario, sensor, self._f_hz)
        return float(min(order * math.tau * self._f_hz * age_s, 1) / math.sqrt(fresh))

    def deviations(self, row: int, least_pu: float, has_ripple: bool) -> Array:
        """Return the deviation of each of a sensor's columns, as a share of its full scale."""
        sensor, per_cycle = self._scenario.sensors[row], self.rates_hz[row] / self._f_hz
        noise = sensor.noise_pu / math.sqrt(fresh_samples(self._scenario, sensor, self._f_hz))
        found, count = np.full(DC.stop, max(noise, least_pu)), samples_in(per_cycle)
        if self.is_fast[row]:
            squares = np.square(_weights(per_cycle, count)).sum(axis=1) * per_cycle
            ripple, blur = self._blur(row, 2), _SKEW_MARGIN * self._blur(row, 1)
            found[:] = max(noise * math.sqrt(squares[0]), least_pu)
            fundamental = max(noise * math.sqrt(squares[1:3].mean()), least_pu / math.sqrt(2))
            found[REAL] = found[IMAGINARY] = math.hypot(fundamental, blur / math.sqrt(2))
            found[DC] = np.hypot(found[DC], blur / math.sqrt(2))
            found[DC_CURRENTS] = np.maximum(found[DC_CURRENTS], _DC_CURRENT_PU)
        else:
            weights = np.minimum(per_cycle - np.arange(count), 1)
            turns = np.exp(2j * math.tau / per_cycle * np.arange(count))
            ripple = abs(np.average(turns, weights=weights))
            ripple *= abs(np.sinc(2 / per_cycle)) if self.samplings[row].is_filtered else 1
            ripple += self._blur(row, 2) * (count > 1)
        found[LEVELS] = np.hypot(found[LEVELS], ripple * has_ripple * _RIPPLE_PU)
        return found

    def lag_s(self, is_truth: bool) -> float:
        """Return how long before a look the instant lies that its phasors are of."""
        delays_s = (self.filter_s + self._link_s * (not is_truth))[self.is_timed]
        return 0.5 / self._f_hz + (float(delays_s.mean()) if len(delays_s) else 0.0)

    def check(self, row: int) -> None:
        if not self.is_fast[row]:
            name, least_hz = self._scenario.sensors[row].name, LEAST_SAMPLES_A_CYCLE * self._f_hz
            raise InputError(f"a phasor needs sensor {name} on a bus, at {least_hz:g} Hz or more")

    def extended(
        self, means: Array, windows: Windows, times_s: Array, is_truth: bool = False
    ) -> Array:
        """Add the phasors to cycle means over (look, sensor, column).

        The levels are fitted anew, since a mean over a nominal cycle leaves some of their ripple.
        """
        found = np.full((*means.shape[:2], DC.stop), np.nan)
        found[..., :CHANNEL_COUNT] = means
        instants_s = times_s[:, None] - self.lag_s(is_truth)
        for rate_hz, rows in self._alike.items():
            count = samples_in(rate_hz / self._f_hz)
            newest = (times_s * rate_hz + ON_STEP).astype(int)[:, None, None]
            numbers = newest + np.arange(1 - count, 1)
            samples = windows(np.array(rows), numbers)
            f_hz = self._frequencies(samples[..., COLUMNS["f_hz"]], numbers)
            # The square of v_v has only a second harmonic, however deep the unbalance.
            samples[..., LEVELS.start] *= np.abs(samples[..., LEVELS.start])
            fitted = self._weights_at(f_hz, rate_hz, count) @ samples
            levels = fitted[..., 0, LEVELS]
            levels[..., 0] = np.copysign(np.sqrt(np.abs(levels[..., 0])), levels[..., 0])
            delays_s = (self.filter_s + self._link_s * (not is_truth))[rows]
            middles_s = numbers.mean(axis=2) / rate_hz - delays_s
            turns = f_hz * (instants_s - middles_s) - self._f_hz * instants_s
            phasors = fitted[..., 1, :WAVES] + 1j * fitted[..., 2, :WAVES]
            phasors *= np.exp(1j * math.tau * turns)[..., None]
            found[:, rows, REAL], found[:, rows, IMAGINARY] = phasors.real, phasors.imag
            found[:, rows, DC], found[:, rows, LEVELS] = fitted[..., 0, :WAVES], levels
        return found

    def _frequencies(self, samples: Array, numbers: Array) -> Array:
        """Before the run a frequency meter is still filling, and on a dead bus it reads NaN."""
        is_read = (numbers >= 0) & np.isfinite(samples)
        total = np.where(is_read, samples - self._f_hz, 0).sum(axis=2)
        most_hz = _TRACKING_RANGE_PU * self._f_hz
        return np.asarray(
            self._f_hz + np.clip(total / is_read.sum(axis=2).clip(1), -most_hz, most_hz)
        )

    def _weights_at(self, f_hz: Array, rate_hz: float, count: int) -> Array:
        step_hz = _TRACKING_STEP_PU * self._f_hz
        steps, which = np.unique(np.rint(f_hz / step_hz), return_inverse=True)
        return np.asarray(
            np.array([_weights(rate_hz / (k * step_hz), count) for k in steps])[which]
        )
