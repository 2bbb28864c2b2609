"""One sensor's true and received signals as a Plotly figure."""

from itertools import cycle
from typing import Any, NamedTuple

import numpy as np

from ..twin.components.base.actions import Attack, Event
from ..twin.io.readings.names import LEAST_SAMPLES_A_CYCLE, reading_of
from ..twin.simulation.recording.recording import Recording, Signal
from .page import BLUE, FONT, GREEN, GREY, RED, Figure, axis, packed

PANELS = (
    ("Phase voltage (V)", ("va_v", "vb_v", "vc_v")),
    ("Current (A)", ("ia_a", "ib_a", "ic_a")),
    ("Line RMS (V)", ("v_v",)),
    ("Power (W, var)", ("p_w", "q_var")),
    ("Frequency (Hz)", ("f_hz",)),
)
_READING_PANELS = (
    ("Phase RMS (V)", ("va_rms_v", "vb_rms_v", "vc_rms_v")),
    ("Phase RMS (A)", ("ia_rms_a", "ib_rms_a", "ic_rms_a")),
)
_UNITS = {"v": "V", "a": "A", "pu": "pu", "deg": "degrees", "s": "Hz/s"}
COLOURS = (BLUE, "#e07b00", GREEN, "#8e44ad", "#c2185b", "#00838f", "#6d4c41", GREY)
_MOST_POINTS = 6000
_MOST_METERED = 40_001  # samples; beyond this, RMS values would slow every report
_MOST_SPANS = 40
_PANEL_PX, _GAP, _LABEL_ROWS = 150, 0.03, 3
_LEGEND: Figure = {"x": 1.01, "yanchor": "top", "font": {"size": 11}}
_LEAST_SPAN = 1e-3  # of a panel's level, so that rounding noise does not fill it


class PlottedCurve(NamedTuple):
    """One signal in a plot, as it was received and, if given, as it truly was."""

    label: str
    t_s: Signal
    received: Signal
    truth: Signal | None = None


class Span(NamedTuple):
    """An event or attack, as a shaded stretch of time."""

    label: str
    at_s: float
    end_s: float
    colour: str


def sensor_figure(recording: Recording, sensor: str) -> Figure:
    scenario = recording.scenario
    rate_hz = scenario.rate_of(scenario.sensors[scenario.sensor_row(sensor)])
    has_readings = rate_hz >= LEAST_SAMPLES_A_CYCLE * recording.network.f_hz
    has_readings &= len(recording.times(sensor)) <= _MOST_METERED
    wanted = (*PANELS[:2], *_READING_PANELS * has_readings, *PANELS[2:])
    panels = {title: {c: f"{sensor}.{c}" for c in channels} for title, channels in wanted}
    return _figure(recording, [sensor], panels)


def readings_figure(recording: Recording) -> Figure | None:
    """Draw each reading that an expectation names."""
    panels: dict[str, dict[str, str]] = {}
    for signal in (expected.signal or "" for expected in recording.scenario.expect):
        if reading := reading_of(signal):
            kind = reading.kind.upper() if len(reading.kind) == 3 else reading.kind.capitalize()
            title = f"{kind.replace('Rocof', 'RoCoF')} ({_UNITS[signal.rpartition('_')[2]]})"
            panels.setdefault(title, {})[signal] = signal
    sensors = [signal.partition(".")[0] for named in panels.values() for signal in named]
    return _figure(recording, sensors, panels) if panels else None


def dc_figure(recording: Recording, sensors: list[str]) -> Figure:
    """Draw the sensors on DC sides together, to show how the stores share."""
    titles = {"Power (W)": "p_w", "Charge (pu)": "soc_pu"}
    panels = {
        title: {name: f"{name}.{channel}" for name in sensors} for title, channel in titles.items()
    }
    on_bus = [sensor.name for sensor in recording.scenario.sensors if sensor.side == "dc"]
    panels["DC voltage (V)"] = {name: f"{name}.vdc_v" for name in on_bus or sensors}
    return _figure(recording, sensors, panels, panel_px=260)


def devices_figure(recording: Recording, sensors: list[str]) -> Figure:
    """Draw the signals that plug-in devices give of themselves."""
    panels: dict[str, dict[str, str]] = {}
    for signal in recording.signals:
        sensor, _, channel = signal.partition(".")
        if sensor in sensors:
            panels.setdefault(channel, {})[sensor] = signal
    return _figure(recording, sensors, panels)


def _figure(
    recording: Recording,
    sensors: list[str],
    wanted: dict[str, dict[str, str]],
    panel_px: int = _PANEL_PX,
) -> Figure:
    panels = panels_of(recording, wanted)
    return figure(panels, recording.duration_s, spans_on(recording, sensors), panel_px)


def panels_of(
    recording: Recording, wanted: dict[str, dict[str, str]]
) -> dict[str, list[PlottedCurve]]:
    """Return the curves of those signals that there are, by title and with their labels."""
    signals, read = set(recording.signals), recording.read
    panels = {
        title: [
            PlottedCurve(label, recording.times(signal), read(signal), read(signal, truth=True))
            for label, signal in labelled.items()
            if _source_of(signal) in signals
        ]
        for title, labelled in wanted.items()
    }
    return {title: curves for title, curves in panels.items() if curves}


def _source_of(signal: str) -> str:
    reading = reading_of(signal)
    return f"{signal.partition('.')[0]}.{reading.waves[0]}" if reading else signal


def spans_on(recording: Recording, sensors: list[str]) -> list[Span]:
    """Return the attacks that these sensors would show, and the events."""
    attacks = [
        Span(f"{_named(attack)} attack", attack.at_s, attack.end_s or recording.duration_s, RED)
        for attack in recording.attacks
        if any(map(attack.touches, sensors)) or getattr(attack, "inverter", None)
    ]
    events = [Span(_named(x), x.at_s, x.end_s or x.at_s, GREY) for x in recording.events]
    return attacks[:_MOST_SPANS] + events[:_MOST_SPANS]


def _named(action: Event | Attack) -> str:
    return action.type.replace("_", " ")


def figure(
    panels: dict[str, list[PlottedCurve]],
    duration_s: float,
    spans: list[Span],
    panel_px: int = _PANEL_PX,
) -> Figure:
    """Stack panels over one time axis. One without curves is left for the caller to fill."""
    traces: list[Figure] = []
    layout = {
        "height": panel_px * len(panels) + 90,
        "margin": {"l": 75, "r": 150, "t": 40, "b": 45},
        "xaxis": axis("Time (s)", anchor=f"y{len(panels)}", range=[0, duration_s]),
        "font": FONT,
        "shapes": [shape for span in spans for shape in _shapes(span)],
        "annotations": [_label(span, k % _LABEL_ROWS) for k, span in enumerate(spans)],
    }
    for row, (title, curves) in enumerate(panels.items()):
        top, suffix = 1 - row / len(panels), str(row + 1) if row else ""
        traces += [
            x | {"yaxis": f"y{suffix}", "legend": f"legend{suffix}"} for x in _traces(curves)
        ]
        domain = [max(top - 1 / len(panels), 0), top - _GAP]
        layout[f"yaxis{suffix}"] = axis(title, domain=domain, range=_range(curves))
        layout[f"legend{suffix}"] = _LEGEND | {"y": top - _GAP}
    return {"data": traces, "layout": layout}


def _traces(curves: list[PlottedCurve]) -> list[Figure]:
    """Return the truth as wide pale lines, then what was received as thin ones over it."""
    pale, thin = [], []
    for (label, t_s, received, truth), colour in zip(curves, cycle(COLOURS)):
        if truth is not None:
            trace = _line(t_s, truth, f"{label} true", colour, 3.5)
            pale.append(trace | {"opacity": 0.3, "showlegend": len(curves) <= 3})
        thin.append(_line(t_s, received, label + " received" * (truth is not None), colour, 1))
    return pale + thin


def _line(t_s: Signal, values: Signal, name: str, colour: str, width: float) -> Figure:
    kept = _extremes(values)
    return {
        "x": packed(t_s[kept], "f8"),
        "y": packed(values[kept], "f4"),
        "name": name,
        "mode": "lines",
        "line": {"color": colour, "width": width},
        "showlegend": True,
    }


def _range(curves: list[PlottedCurve]) -> list[float]:
    drawn = [x[np.isfinite(x)] for c in curves for x in (c.received, c.truth) if x is not None]
    ends = [float(end) for x in drawn if len(x) for end in (x.min(), x.max())] or [0.0]
    low, high = min(ends), max(ends)
    margin = max(0.06 * (high - low), _LEAST_SPAN * max(abs(low), abs(high), 1))
    return [low - margin, high + margin]


def _extremes(values: Signal) -> Any:
    """Thin a long signal to each stretch's lowest and highest sample, so that no peak is lost."""
    if len(values) <= _MOST_POINTS:
        return slice(None)
    size = -(-2 * len(values) // _MOST_POINTS)
    stretches = np.pad(values, (0, -len(values) % size), mode="edge").reshape(-1, size)
    starts = size * np.arange(len(stretches))
    picks = starts + np.stack([stretches.argmin(axis=1), stretches.argmax(axis=1)])
    return np.unique(picks.clip(max=len(values) - 1))


def _shapes(span: Span) -> list[Figure]:
    place = {"xref": "x", "yref": "paper", "x0": span.at_s, "y0": 0, "y1": 1, "layer": "below"}
    shade = {"type": "rect", "x1": span.end_s, "fillcolor": span.colour, "opacity": 0.08}
    dashed = {"color": span.colour, "width": 1, "dash": "dash"}
    return [
        place | shade | {"line": {"width": 0}},
        place | {"type": "line", "x1": span.at_s, "line": dashed},
    ]


def _label(span: Span, row: int) -> Figure:
    place = {"x": span.at_s, "y": 1, "yref": "paper", "xanchor": "left", "yanchor": "top"}
    text = {"text": span.label, "font": {"color": span.colour}, "showarrow": False}
    return place | text | {"yshift": 30 - 15 * row}
