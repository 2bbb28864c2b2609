"""One sensor's views: its channels, its RMS values, its sequence components and its spectra."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ..twin.core.signals import PHASE_WAVES
from ..twin.io.readings.meter import WaveformMeter
from ..twin.io.readings.names import LEAST_SAMPLES_A_CYCLE, PHASES, SEQUENCES
from ..twin.simulation.recording.recording import Recording
from .page import COLOURS
from .panels import channel_panels, panel, view
from .tracks import Json, Series, Track, as_text

_QUANTITIES = {"v": ("voltage", "v"), "i": ("current", "a")}
_READINGS_WEIGHT = 0.25
_SPECTRUM_CYCLES = 10
_SEQUENCE_COLOURS = (COLOURS[6], COLOURS[5], COLOURS[4])  # unlike the phases'


class Stretch(NamedTuple):
    """A time whose last cycles are worth a spectrum."""

    name: str
    from_s: float
    until_s: float


def rate_of(recording: Recording, sensor: str) -> float:
    scenario = recording.scenario
    return scenario.rate_of(scenario.sensors[scenario.sensor_row(sensor)])


def signals_of(recording: Recording, sensor: str) -> list[str]:
    scenario = recording.scenario
    channels = scenario.channels_of(scenario.sensors[scenario.sensor_row(sensor)])
    return [f"{sensor}.{channel}" for channel in channels]


def track_of(recording: Recording, signals: Sequence[str], prefix: str = "") -> Track:
    """Return some channels or readings of one sensor."""
    sensor, read = signals[0].partition(".")[0], recording.read
    rate_hz = rate_of(recording, sensor)
    first = recording.first_samples[recording.scenario.sensor_row(sensor)]
    series = {prefix + signal: Series(read(signal), read(signal, True)) for signal in signals}
    return Track(first / rate_hz, rate_hz, series)


def channels_view(recording: Recording, sensor: str) -> Json:
    note, rate_hz = "", rate_of(recording, sensor)
    signals = signals_of(recording, sensor)
    if f"{sensor}.va_v" in signals and not can_be_metered(recording, sensor):
        note = f"At {rate_hz:g} Hz there are too few samples for RMS values, sequences or spectra."
    return view("Waveforms", channel_panels(signals), note)


def can_be_metered(recording: Recording, sensor: str) -> bool:
    least_hz = LEAST_SAMPLES_A_CYCLE * recording.network.f_hz
    has_waves = f"{sensor}.va_v" in signals_of(recording, sensor)
    return has_waves and rate_of(recording, sensor) >= least_hz


class MeteredSensor:
    """What a power-quality meter makes of a sensor's received and true waves."""

    def __init__(self, recording: Recording, sensor: str, fits_a_cycle: int) -> None:
        self._sensor, self._f_hz = sensor, recording.network.f_hz
        meters = dict.fromkeys(recording.meter(sensor, truth) for truth in (False, True))
        self._meters: list[WaveformMeter] = [meter.coarser(fits_a_cycle) for meter in meters]
        self._waves = [x for x in PHASE_WAVES if f"{sensor}.{x}" in signals_of(recording, sensor)]
        self._quantities = {
            key: x for key, x in _QUANTITIES.items() if PHASES[key][0] in self._waves
        }
        self._rate_hz = rate_of(recording, sensor) / self._meters[0].renewed.step

    def rms_view(self) -> Json:
        panels = [
            self._panel(f"RMS {word}", unit, [x.replace("_", "_rms_") for x in PHASES[key]])
            for key, (word, unit) in self._quantities.items()
        ]
        return view("RMS", panels, self._note)

    def sequence_view(self) -> Json:
        panels = [
            self._panel(
                f"Sequence {word}",
                unit,
                [f"{key}_{x}_{unit}" for x in SEQUENCES],
                _SEQUENCE_COLOURS,
            )
            for key, (word, unit) in self._quantities.items()
        ]
        return view("Sequence", panels, self._note)

    def track(self, *views: Json) -> Track:
        """Return the readings that these views draw."""
        renewed, series = self._meters[0].renewed, {}
        for curve in (x for shown in views for part in shown["panels"] for x in part["curves"]):
            sides = [meter.read(curve["label"])[renewed].copy() for meter in self._meters]
            series[curve["signal"]] = Series(sides[0], sides[-1])
        start_s = self._meters[0].t_s[0] + renewed.start / (self._rate_hz * renewed.step)
        return Track(float(start_s), self._rate_hz, series, _READINGS_WEIGHT)

    def spectrum_view(self, stretches: Sequence[Stretch]) -> Json:
        panels = [
            self._panel(f"RMS {word} by harmonic order", unit, PHASES[key])
            for key, (word, unit) in self._quantities.items()
        ]
        spectra = [found for stretch in stretches if (found := self._spectrum(stretch))]
        return {"name": "Spectrum", "panels": panels, "spectra": spectra}

    @property
    def _note(self) -> str:
        return f"Each value is over one cycle, and there are {self._rate_hz:.4g} a second."

    def _panel(
        self, title: str, unit: str, names: Sequence[str], colours: Sequence[str] = COLOURS
    ) -> Json:
        signals = {name: f"{self._sensor}.{name}" for name in names}
        return panel(f"{title} ({unit.upper()})", signals, colours)

    def _spectrum(self, stretch: Stretch) -> Json | None:
        t_s = self._meters[0].t_s
        until_s = min(stretch.until_s, float(t_s[-1]))
        cycles = min(math.floor((until_s - stretch.from_s) * self._f_hz + 1e-6), _SPECTRUM_CYCLES)
        # A cycle of the actual frequency can be a third longer than a nominal one.
        cycles = min(cycles, math.floor(0.75 * (until_s - t_s[0]) * self._f_hz))
        if cycles < 1:
            return None
        found = [meter.harmonics(self._waves, until_s, cycles) for meter in self._meters]
        (f_hz, received), (_, truth) = found[0], found[-1]
        signals = {
            f"{self._sensor}.{wave}": {"received": as_text(own), "truth": as_text(true)}
            for wave, own, true in zip(self._waves, received, truth, strict=True)
        }
        window = {"until_s": until_s, "cycles": cycles, "f_hz": f_hz}
        return {"name": stretch.name, **window, "signals": signals}
