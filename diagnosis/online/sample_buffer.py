"""One sensor's recent samples in each lane, checked as they arrive, and windows cut from them."""

import cmath
import copy
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ...twin.components.scenario import Scenario
from ...twin.components.sensor.settings import phases_of, spots_of
from ...twin.core.arrays import Floats
from ...twin.core.signals import CHANNEL_COUNT, COLUMNS
from ...twin.network.network import Network
from ...twin.simd.jit import lean
from .integrity import (
    CERTAIN,
    ECHOED,
    MEMORY,
    MISFIT,
    MISSING,
    PRIOR_LOG_ODDS,
    RULES,
    P,
    Q,
    V,
    derived,
    take_samples,
)
from .looks import review
from .mending import bridge_forged, without_added_noise

Indices = NDArray[np.int64]
Owner = TypeVar("Owner")

ON_SAMPLE = 1e-6  # a time this close to a sample, in samples, is on it
_LEAST_ERROR_PU = 1e-3
_LEAST_PHASE_SAMPLES = 32  # a cycle; a slower sensor follows the frequency between its samples
_CHANCE_OF_HOLD = 1e-12
_CHANCE_OF_REPEAT = 1e-6  # for each pair of samples
_LEAST_HOLD = 8
_RUNS_AT_ONCE = 256
_MISFIT_ALONE, _WAVES = np.array([[MISFIT, 0]]), np.array([[c, c] for c in range(V)])  # for `cut`


@dataclass(frozen=True)
class SensorSpec:
    """What the operator knows of a sensor. Mappings are by channel, in the channel's unit."""

    name: str
    rate_hz: float
    f_hz: float  # the grid's nominal frequency
    full_scale: Mapping[str, float]  # of every channel that it gives
    noise: Mapping[str, float] = field(default_factory=dict)  # standard deviations
    quantum: Mapping[str, float] = field(default_factory=dict)
    loss_pu: float = 0.0
    jitter_s: float = 0.0
    is_redundant: bool = True  # whether its RMS, power and frequency come from its own waves
    is_behind_transformer: bool = False  # that of the inverter whose currents it measures

    def counts(self, time_s: Any) -> Indices:
        """Return how many samples, the one at t = 0 included, have been taken by each time."""
        counts: Indices = (time_s * self.rate_hz + (1 + ON_SAMPLE)).astype(np.int64)
        return counts

    def rules(self) -> NDArray[Any]:
        rules, cycle = np.zeros(1, RULES), self.rate_hz / self.f_hz
        rule, is_dc = rules[0], "vdc_v" in self.full_scale
        is_lossy = bool(self.loss_pu or self.jitter_s)
        rule["f_hz"], rule["is_dc"], rule["is_lossy"] = self.f_hz, is_dc, is_lossy
        rule["per_cycle"] = cycle
        if self.is_redundant and not (is_dc or is_lossy) and cycle >= _LEAST_PHASE_SAMPLES:
            rule["cycle"], rule["turn"] = cycle, cmath.rect(1, -math.tau / cycle)
        rule["variance"] = np.nan
        chance_of_repeat, shares = 1.0, []
        for channel, scale in self.full_scale.items():
            c = COLUMNS[channel]
            noise, step = self.noise.get(channel, 0), self.quantum.get(channel, 0)
            rule["level"][c], rule["is_noisy"][c] = scale, noise > step / 2
            rule["longest_hold"][c] = self._longest_hold(noise, step)
            if self.is_redundant:
                rule["variance"][c] = noise**2 + step**2 / 4 + (_LEAST_ERROR_PU * scale) ** 2
                shares.append(rule["is_noisy"][c] * (noise**2 + step**2 / 12) / rule["variance"][c])
            if c < V and rule["is_noisy"][c]:
                chance_of_repeat *= _chance_of_same(noise, step)
        rule["noise_share"] = min(shares, default=0.0)
        rule["never_repeats"] = not is_lossy and chance_of_repeat < _CHANCE_OF_REPEAT
        return rules

    def _longest_hold(self, noise: float, step: float) -> float:
        """Return how many equal samples in a row chance and the link can explain."""
        cycle, is_noisy = self.rate_hz / self.f_hz, noise > step / 2
        if not is_noisy and cycle <= 2:  # a wave that is sampled once a cycle stands still
            return 2**62
        same = _chance_of_same(noise, step) if is_noisy else 0
        same = min(self.loss_pu + (1 - self.loss_pu) * same, 0.99)
        by_chance = math.log(_CHANCE_OF_HOLD, same) if same else 0
        return _LEAST_HOLD + by_chance + self.jitter_s * self.rate_hz + (not is_noisy) * cycle / 2


def _chance_of_same(noise: float, step: float) -> float:
    """Return the chance that two noisy readings of one value are rounded alike."""
    return math.erf(step / (noise * math.sqrt(8)))


def meters_of(scenario: Scenario, network: Network, full_scale: Floats) -> list[SensorSpec]:
    """Describe a scenario's sensors. `full_scale` is over (sensor, column)."""
    meters, f_hz, spots = [], network.f_hz, spots_of(scenario, network)
    stepped_up = {unit.name for unit in scenario.inverters if unit.transformer}
    for sensor, spot, row in zip(scenario.sensors, spots, full_scale, strict=True):
        scales = {str(c): float(row[COLUMNS[c]]) for c in scenario.channels_of(sensor)}
        step_pu = 2.0 ** (1 - sensor.bits) if sensor.bits else 0
        noise, quantum = (
            {c: pu * x for c, x in scales.items()} for pu in (sensor.noise_pu, step_pu)
        )
        link = sensor.loss_pu, sensor.jitter_s
        is_redundant = not scenario.sampling_of(sensor, f_hz).averages_levels
        # With fewer than three phases, one instant's waves do not give the rest.
        is_redundant &= scenario.is_inside(sensor) or phases_of(scenario, network, spot) == "abc"
        meters.append(
            SensorSpec(
                sensor.name,
                scenario.rate_of(sensor),
                f_hz,
                scales,
                noise,
                quantum,
                *link,
                is_redundant,
                sensor.side == "bus" and sensor.inverter in stepped_up,
            )
        )
    return meters


class SampleBuffer:
    """Rings over each lane's last `kept_s` seconds."""

    def __init__(self, meter: SensorSpec, lanes: int, kept_s: float) -> None:
        self.meter, self.rules = meter, meter.rules().repeat(lanes)
        size = math.ceil(kept_s * meter.rate_hz) + 4
        self.counts = np.zeros(lanes, np.int64)
        self.samples = np.zeros((lanes, MISFIT + 1, size), np.float32)
        self.marks = np.zeros((lanes, size), np.int32)
        self.log_odds = np.zeros((lanes, size), np.float32)
        self._memory = np.zeros(lanes, MEMORY)
        self._phasors = np.zeros((lanes, int(meter.rate_hz / meter.f_hz) + 1), complex)

    def take(self, new: Floats, new_end: Indices, goals: Indices) -> None:
        """File samples up to the counts in `goals`, from rows that end at those in `new_end`."""
        take_samples(
            self.rules, self._memory, self._phasors, new, new_end, self.counts, goals,
            self.samples, self.marks, self.log_odds,
        )  # fmt: skip

    def newest_at(self, lanes: Indices, times: Floats) -> Indices:
        return np.minimum(self.meter.counts(times), self.counts[lanes]) - 1

    def review(
        self,
        lanes: Indices,
        ends: Indices,
        spans_s: tuple[float, float, float],
        columns: int,
        cross_check: bool,
        found: Floats,
    ) -> None:
        """Do `looks.review` for a model that reads these columns, a bit each."""
        (fresh_s, hold_s, window_s), rate_hz = spans_s, self.meter.rate_hz
        spans = fresh_s * rate_hz, hold_s * rate_hz, window_s * rate_hz
        bits = columns << MISSING, columns | ECHOED * cross_check, (1 << CHANNEL_COUNT) - 1
        odds = -PRIOR_LOG_ODDS, CERTAIN
        review(self.marks, self.log_odds, lanes, ends, spans, bits, odds, cross_check, found)

    def cut(
        self, lanes: Indices, ends: Indices, channels: Indices, rate_hz: float, x: Any, fill: bool
    ) -> None:
        """Write windows that end at the positions `ends` into x, over (look, channel, sample).

        `channels` holds pairs of a column here and a channel of x. The time before the first
        sample is NaN, or with `fill` a repetition of the first cycle, since a run starts settled.
        """
        meter = self.meter
        cycle = meter.rate_hz / meter.f_hz if fill else 0.0
        _cut(self.samples, lanes, ends, channels, meter.rate_hz / rate_hz, cycle, x)

    def mend(
        self, lanes: Indices, ends: Indices, channels: Indices, rate_hz: float, x: Any
    ) -> None:
        """Mend the windows that `cut` wrote."""

        def read(pairs: Indices, looks: Indices | slice) -> Any:
            found = np.empty((len(own := lanes[looks]), len(pairs), x.shape[2]), np.float32)
            self.cut(own, ends[looks], pairs, rate_hz, found, fill=True)
            return found.swapaxes(0, 1)

        misfit, cycle = read(_MISFIT_ALONE, slice(None))[0], rate_hz / self.meter.f_hz
        if len(looks := bridge_forged(x, channels[:, 1].copy(), misfit, cycle)):
            values = dict(zip((V, P, Q), derived(*read(_WAVES, looks)), strict=True))
            for column, channel in channels:
                if column in values:
                    x[looks, channel] = without_added_noise(x[looks, channel], values[column])

    def restart(self, lanes: Any) -> None:
        self.counts[lanes] = self._phasors[lanes] = 0
        self._memory.view(np.uint8).reshape(len(self.counts), -1)[lanes] = 0


def misfit_of(meter: SensorSpec, tapes: Any) -> Any:
    """Check whole runs over (run, sample, column), and return the misfit over (run, sample)."""
    found, samples = [], tapes.shape[1]
    for part in np.array_split(tapes, math.ceil(len(tapes) / _RUNS_AT_ONCE)):
        buffer = SampleBuffer(meter, len(part), samples / meter.rate_hz)
        ends = np.full(len(part), samples)
        buffer.take(part.astype(float, order="C"), ends, ends)
        found.append(buffer.samples[:, MISFIT, :samples])
    return np.concatenate(found)


def with_own_arrays(owner: Owner) -> Owner:
    """Return a copy that shares everything but its arrays."""
    twin = copy.copy(owner)
    vars(twin).update({k: x.copy() for k, x in vars(owner).items() if isinstance(x, np.ndarray)})
    return twin


@lean
def _cut(
    ring: Any, lanes: Indices, ends: Indices, channels: Indices, stride: float, cycle: float, x: Any
) -> None:
    size, window = ring.shape[2], x.shape[2]
    spread = max(int(stride + ON_SAMPLE), 1)  # samples to average, or a faster stream would alias
    for n in range(len(lanes)):
        lane, first = ring[lanes[n]], ends[n] - (window - 1) * stride
        if stride == 1 and (first >= 0 or (0 < cycle <= ends[n] and cycle % 1 == 0)):
            m = 0
            while m < window:  # copy up to the ring's end, or that of the cycle before the start
                k = int(first) + m
                at, stop = (k % size, size) if k >= 0 else (k % int(cycle), int(cycle))
                count = min(window - m, stop - at)
                for column, channel in channels:
                    source, target = lane[column, at:], x[n, channel, m:]
                    for j in range(count):
                        target[j] = source[j]
                m += count
            continue
        for m in range(window):
            for _, channel in channels:
                x[n, channel, m] = 0.0
            for back in range(spread):
                position = first + m * stride - back + ON_SAMPLE
                if position < 0 and cycle:
                    position = min(position % cycle, ends[n] + ON_SAMPLE)
                elif back and -spread < position < 0:
                    position = max(first + m * stride, -1.0) + ON_SAMPLE
                at, share = int(position) % size, position % 1 - ON_SAMPLE
                after = at + 1 if at + 1 < size else 0
                for column, channel in channels:
                    value = lane[column, at] if position >= 0 else np.nan
                    if share > ON_SAMPLE:
                        value += share * (lane[column, after] - value)
                    x[n, channel, m] += value / spread
