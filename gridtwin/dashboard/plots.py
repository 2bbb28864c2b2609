"""What the page's two viewers show of the chosen sensor: its newest samples, and its trend."""

import math
from dataclasses import replace

import numpy as np

from ..report.panels import channel_panels, view
from ..report.sensors import MeteredSensor, Stretch, can_be_metered, signals_of, track_of
from ..report.tracks import Json, Series, Track, pack
from ..twin.core.signals import COLUMNS, PHASE_WAVES, RECEIVED, TRUTH
from ..twin.hil.stream import KEPT_S
from ..twin.simulation.recording.recording import Recording
from .history import TREND_S, History

_SCOPE_CYCLES, _SPECTRUM_CYCLES, _FITS_A_CYCLE = 4, 20, 2
_SCOPE, _RECENT = f"{_SCOPE_CYCLES} cycles", f"{KEPT_S:g} s"
_MOST_VALUES = 100_000
_LEAST_SPAN_PU = 0.04  # of full scale, so that an axis holds still
_SHORTEST_TREND_S = 5.0


def recent_plots(start: Recording, sensor: str, history: History, wanted: object) -> Json:
    """Return the view that is asked for, or else the first, with the names of the others."""
    signals, cycle_s = signals_of(start, sensor), 1 / start.network.f_hz
    waves = [signal for signal in signals if signal.partition(".")[2] in PHASE_WAVES]
    names = [*[_SCOPE] * bool(waves), _RECENT]
    names += ["RMS", "Sequence", "Spectrum"] * can_be_metered(start, sensor)
    name = str(wanted) if wanted in names else names[0]
    cycles = {_SCOPE: _SCOPE_CYCLES + 2, "Spectrum": _SPECTRUM_CYCLES}.get(name, KEPT_S / cycle_s)
    first, samples = history.recent(math.ceil(cycles * cycle_s * history.rate_hz) + 1)
    samples = samples if samples.size else np.full((2, 1, samples.shape[2]), np.nan)
    rows = len(start.samples)  # only this sensor's is read
    part = replace(start, samples=[samples] * rows, first_samples=[first] * rows)
    until_s = (first + samples.shape[1] - 1) / history.rate_hz
    from_s, moments_s = max(until_s - KEPT_S, 0), [x.at_s for x in (*start.events, *start.attacks)]
    if name in (_SCOPE, _RECENT):
        shown, tracks = _scaled(start, name, waves or signals), [track_of(part, waves or signals)]
    elif name == "Spectrum":
        stretch = Stretch("now", first / history.rate_hz, until_s)
        shown, tracks = MeteredSensor(part, sensor, _FITS_A_CYCLE).spectrum_view([stretch]), []
    else:
        meter = MeteredSensor(part, sensor, _FITS_A_CYCLE)
        shown = meter.rms_view() if name == "RMS" else meter.sequence_view()
        tracks = [meter.track(shown)]
    if name == _SCOPE:  # ending on a whole cycle makes a steady wave stand still, as a trigger does
        until_s = max(math.floor(until_s / cycle_s), _SCOPE_CYCLES) * cycle_s
        from_s = until_s - _SCOPE_CYCLES * cycle_s
    return {
        "tracks": pack(tracks, moments_s[::-1], cycle_s, _MOST_VALUES),
        "views": [shown if own == name else {"name": own} for own in names],
        "from_s": from_s,
        "until_s": max(until_s, from_s + cycle_s),
        "cycle_s": cycle_s,
    }


def trend_plots(start: Recording, sensor: str, history: History, now_s: float) -> Json:
    levels = [x for x in signals_of(start, sensor) if x.partition(".")[2] not in PHASE_WAVES]
    (start_s, means), from_s = history.trend(), max(now_s - TREND_S, 0)
    columns = {signal: means[..., COLUMNS[signal.partition(".")[2]]] for signal in levels}
    series = {signal: Series(x[RECEIVED], x[TRUTH]) for signal, x in columns.items()}
    shown = _scaled(start, "Trend", levels) | {"note": "Each value is the mean of one cycle."}
    return {
        "tracks": pack([Track(start_s, history.rate_hz / history.per_mean, series)]),
        "views": [shown],
        "from_s": from_s,
        "until_s": max(now_s, from_s + _SHORTEST_TREND_S),
        "cycle_s": 1 / start.network.f_hz,
    }


def _scaled(start: Recording, name: str, signals: list[str]) -> Json:
    panels = [
        panel | {"least_span": _LEAST_SPAN_PU * start.full_scale_of(panel["curves"][0]["signal"])}
        for panel in channel_panels(signals)
    ]
    return view(name, panels)
