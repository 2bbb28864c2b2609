"""The viewers of a run's report, with the signals that they draw."""

from collections.abc import Sequence
from itertools import cycle

from ..twin.io.readings.meter import FITS_A_CYCLE
from ..twin.io.readings.names import reading_of
from ..twin.simulation.recording.recording import Recording
from .conditions import Condition
from .page import COLOURS
from .panels import panel, view
from .sensors import MeteredSensor, Stretch, can_be_metered, channels_view, signals_of, track_of
from .tracks import Json, Track, pack

_UNITS = {"v": "V", "a": "A", "pu": "pu", "deg": "degrees", "s": "Hz/s"}
_IMPORTANCE = ("fault", "open", "attack", "closed", "change")
_MOST_FITS, _FEWEST_FITS_A_CYCLE = 50_000, 2  # more would make the report slower than the run
_MOST_SPECTRA = 6  # of conditions, beside those before the first and at the end
_SETTLED_CYCLES = 11


def waveforms_of(recording: Recording, conditions: Sequence[Condition], most_values: int) -> Json:
    """Return the packed `tracks`, each sensor's views, and the `overviews` of several sensors."""
    ranked = sorted(conditions, key=lambda condition: _IMPORTANCE.index(condition.style))
    metered = [name for name in recording.sensors if can_be_metered(recording, name)]
    f_hz, stretches = recording.network.f_hz, _stretches(recording, ranked)
    cycles = len(metered) * (recording.duration_s - recording.start_s) * f_hz
    fits_a_cycle = min(max(int(_MOST_FITS / max(cycles, 1)), _FEWEST_FITS_A_CYCLE), FITS_A_CYCLE)
    tracks, sensors = [], []
    for name in recording.sensors:
        tracks.append(track_of(recording, signals_of(recording, name)))
        views = [channels_view(recording, name)]
        if name in metered:
            meter = MeteredSensor(recording, name, fits_a_cycle)
            views += [meter.rms_view(), meter.sequence_view(), meter.spectrum_view(stretches)]
            tracks.append(meter.track(*views[1:3]))
        sensors.append({"name": name, "views": views})
    readings, reading_tracks = _expected_readings(recording)
    overviews = {"Expected readings": readings, **_insides(recording)}
    moments_s = [t for x in ranked for t in (x.action.at_s, x.until_s) if t is not None]
    return {
        "tracks": pack([*tracks, *reading_tracks], moments_s, 1 / f_hz, most_values),
        "sensors": sensors,
        "overviews": [view(name, panels) for name, panels in overviews.items() if panels],
    }


def _stretches(recording: Recording, ranked: Sequence[Condition]) -> list[Stretch]:
    start_s, end_s, stretches = recording.start_s, recording.duration_s, []
    for condition in ranked[:_MOST_SPECTRA]:
        at_s = condition.action.at_s
        until_s = end_s if condition.until_s is None else condition.until_s
        until_s = min(until_s, at_s + _SETTLED_CYCLES / recording.network.f_hz)
        stretches.append(Stretch(f"during {condition.as_data()['label']}", at_s, until_s))
    if ranked:
        stretches.append(Stretch("before all", start_s, min(x.action.at_s for x in ranked)))
    changes_s = [t for x in ranked for t in (x.action.at_s, x.until_s or 0) if t < end_s]
    return [*stretches, Stretch("at the end", max(changes_s, default=start_s), end_s)]


def _expected_readings(recording: Recording) -> tuple[list[Json], list[Track]]:
    """Draw each reading that an expectation names, from the values that it was judged on."""
    grouped: dict[str, dict[str, str]] = {}
    for signal in (expected.signal or "" for expected in recording.scenario.expect):
        if reading := reading_of(signal):
            kind = reading.kind.upper() if len(reading.kind) == 3 else reading.kind.capitalize()
            title = f"{kind.replace('Rocof', 'RoCoF')} ({_UNITS[signal.rpartition('_')[2]]})"
            grouped.setdefault(title, {})[signal] = f"expected {signal}"
    tracks = [track_of(recording, [x], "expected ") for own in grouped.values() for x in own]
    return [panel(title, own) for title, own in grouped.items()], tracks


def _insides(recording: Recording) -> dict[str, list[Json]]:
    """Draw the sensors on DC sides together, to show how stores share; and so those in devices."""
    scenario = recording.scenario
    inside = [sensor for sensor in scenario.sensors if scenario.is_inside(sensor)]
    colours = dict(zip((sensor.name for sensor in inside), cycle(COLOURS)))

    def together(title: str, channel: str, *sides: str) -> list[Json]:
        names = [x.name for x in inside if x.side in sides and channel in scenario.channels_of(x)]
        signals = {name: f"{name}.{channel}" for name in names}
        return [panel(title, signals, [colours[name] for name in names])] if names else []

    own = (x for s in inside if s.side == "internal" for x in scenario.channels_of(s))
    volts = "DC voltage (V)", "vdc_v"
    return {
        "DC side": [
            *together("Power (W)", "p_w", "dc", "bus"),
            *together("Charge (pu)", "soc_pu", "bus"),
            *(together(*volts, "dc") or together(*volts, "bus")),
        ],
        "Inside devices": [x for key in dict.fromkeys(own) for x in together(key, key, "internal")],
    }
