"""An observer's verdicts as bands, above the signals that it reads."""

from collections.abc import Callable
from html import escape
from itertools import groupby, pairwise
from typing import Any

from ..twin.simulation.recording.recording import Recording, Signal
from .page import GREEN, RED, Figure
from .waveforms import PANELS, PlottedCurve, Span, figure, panels_of, spans_on

Data = dict[str, Any]  # an observer or a verdict, as `--json` gives it

_COLOURS = {
    "healthy": GREEN,
    "fault": "#b85400",
    "unknown": "#6b7683",
    "not flagged": "#dde2e8",
    "under attack": RED,
}
_TITLES = {channel: title for title, channels in PANELS for channel in channels}
_TITLES |= {"vdc_v": "DC voltage (V)", "idc_a": "DC current (A)", "soc_pu": "Charge (pu)"}
_MOST_PANELS, _MOST_BANDS = 6, 2000
_PANEL_PX = 140


def observer_figure(recording: Recording, observer: Data, verdicts: list[Data]) -> Figure:
    sensors = list(dict.fromkeys(signal.partition(".")[0] for signal in observer["signals"]))
    panels = panels_of(recording, _grouped(observer["signals"]))
    own = [verdict for verdict in verdicts if verdict["observer"] == observer["name"]]
    return _with_bands(panels, recording.duration_s, spans_on(recording, sensors), own)


def record_figure(t_s: Signal, signals: dict[str, Signal], verdicts: list[Data]) -> Figure:
    panels = {
        title: [PlottedCurve(label, t_s, signals[name]) for label, name in labelled.items()]
        for title, labelled in _grouped(list(signals)).items()
    }
    return _with_bands(panels, float(t_s[-1]), [], verdicts)


def _grouped(signals: list[str]) -> dict[str, dict[str, str]]:
    """Give each sensor's signals of one kind a panel."""
    sensors = {signal.rpartition(".")[0] for signal in signals}
    panels: dict[str, dict[str, str]] = {}
    for signal in signals:
        sensor, _, channel = signal.rpartition(".")
        title = f"{sensor}<br>" * (len(sensors) > 1) + _TITLES.get(channel, channel)
        panels.setdefault(title, {})[channel] = signal
    return dict(list(panels.items())[:_MOST_PANELS])


def _with_bands(
    panels: dict[str, list[PlottedCurve]],
    duration_s: float,
    spans: list[Span],
    verdicts: list[Data],
) -> Figure:
    drawn = figure({"": [], **panels}, duration_s, spans, _PANEL_PX)
    rows: dict[str, Callable[[Data], tuple[str, str]]] = {
        "Plant": lambda x: (x["state"], x["fault"] or x["state"]),
        "Data": lambda x: ("under attack" if x["under_attack"] else "not flagged",) * 2,
    }
    for row, kind_of in rows.items():
        starts = [next(alike) for _, alike in groupby(verdicts, kind_of)]
        bands = list(pairwise([*starts, {"t_s": duration_s}]))[:_MOST_BANDS]
        drawn["data"].append(
            {
                "type": "bar",
                "orientation": "h",
                "y": [row] * len(bands),
                "base": [first["t_s"] for first, _ in bands],
                "x": [following["t_s"] - first["t_s"] for first, following in bands],
                "text": [escape(kind_of(first)[1]) for first, _ in bands],
                "hovertext": [escape(f"{x['t_s']:g} s: {x['text']}") for x, _ in bands],
                "hoverinfo": "text",
                "marker": {"color": [_COLOURS[kind_of(first)[0]] for first, _ in bands]},
                "textposition": "inside",
                "insidetextanchor": "middle",
                "textangle": 0,
                "textfont": {"size": 14},
                "showlegend": False,
            }
        )
    drawn["layout"]["yaxis"] |= {"type": "category", "range": [1.5, -0.5], "showgrid": False}
    drawn["layout"]["barmode"] = "overlay"
    return drawn
