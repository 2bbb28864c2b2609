"""One sensor's true and received signals as a Plotly figure."""

from itertools import cycle
from typing import Any, NamedTuple

import numpy as np

from ..twin.recording.recording import Recording, Signal

PANELS = (
    ("Phase voltage (V)", ("va_v", "vb_v", "vc_v")),
    ("Current (A)", ("ia_a", "ib_a", "ic_a")),
    ("Line RMS (V)", ("v_v",)),
    ("Power (W, var)", ("p_w", "q_var")),
    ("Frequency (Hz)", ("f_hz",)),
)
_COLOURS = ("#0b6bcb", "#e07b00", "#1a9850", "#8e44ad", "#c2185b", "#00838f", "#6d4c41", "#555f6b")
_EVENT, ATTACK = "#555f6b", "#d7263d"
_MOST_POINTS = 6000
_MOST_MARKS = 40
_PANEL_PX, _GAP = 150, 0.03
_LEAST_SPAN = 1e-3  # of a panel's level, so that rounding noise does not fill it


class Curve(NamedTuple):
    label: str
    t_s: Signal
    received: Signal
    truth: Signal | None = None


def sensor_figure(recording: Recording, sensor: str) -> dict[str, Any]:
    panels = {title: {c: f"{sensor}.{c}" for c in channels} for title, channels in PANELS}
    return _figure(recording, [sensor], panels)


def dc_figure(recording: Recording, sensors: list[str]) -> dict[str, Any]:
    """Draw the sensors on DC sides together, to show how the stores share."""
    titles = {"Power (W)": "p_w", "Charge (pu)": "soc_pu"}
    panels = {
        title: {name: f"{name}.{channel}" for name in sensors} for title, channel in titles.items()
    }
    on_bus = [sensor.name for sensor in recording.scenario.sensors if sensor.side == "dc"]
    panels["DC voltage (V)"] = {name: f"{name}.vdc_v" for name in on_bus or sensors}
    return _figure(recording, sensors, panels, panel_px=260)


def _figure(
    recording: Recording,
    sensors: list[str],
    wanted: dict[str, dict[str, str]],
    panel_px: int = _PANEL_PX,
) -> dict[str, Any]:
    panels = panels_of(recording, wanted)
    return figure(panels, recording.duration_s, marks_on(recording, sensors), panel_px)


def panels_of(recording: Recording, wanted: dict[str, dict[str, str]]) -> dict[str, list[Curve]]:
    """Return the curves of those signals that there are, by title and with their labels."""
    signals = set(recording.signals)
    return {
        title: [
            Curve(
                label, recording.times(signal), recording.read(signal), recording.read(signal, True)
            )
            for label, signal in labelled.items()
            if signal in signals
        ]
        for title, labelled in wanted.items()
        if signals & set(labelled.values())
    }


def marks_on(recording: Recording, sensors: list[str]) -> list[tuple[Any, str]]:
    """Return the events, and the attacks that these sensors would show, each with its colour."""
    attacks = [
        attack
        for attack in recording.attacks
        if any(map(attack.touches, sensors)) or getattr(attack, "inverter", None)
    ]
    marks: list[tuple[Any, str]] = [(attack, ATTACK) for attack in attacks[:_MOST_MARKS]]
    return marks + [(event, _EVENT) for event in recording.events[:_MOST_MARKS]]


def figure(
    panels: dict[str, list[Curve]],
    duration_s: float,
    marks: list[tuple[Any, str]],
    panel_px: int = _PANEL_PX,
) -> dict[str, Any]:
    """Stack panels over one time axis. One without curves is left for the caller to fill."""
    traces, layout = [], _layout(duration_s, marks, len(panels), panel_px)
    for row, (title, curves) in enumerate(panels.items(), 1):
        top, suffix = 1 - (row - 1) / len(panels), str(row) if row > 1 else ""
        drawn = []
        for is_truth in (True, False):
            for curve, colour in zip(curves, cycle(_COLOURS)):
                if (values := curve.truth if is_truth else curve.received) is None:
                    continue
                side = "" if curve.truth is None else " true" if is_truth else " received"
                trace = _trace(curve.t_s, values, curve.label + side, colour, is_truth)
                trace["showlegend"] = len(curves) <= 3 or not is_truth
                traces.append(trace | {"yaxis": f"y{suffix}", "legend": f"legend{suffix}"})
                if len(finite := values[np.isfinite(values)]):
                    drawn += [finite.min(), finite.max()]
        low, high = float(min(drawn, default=0)), float(max(drawn, default=0))
        margin = max(0.06 * (high - low), _LEAST_SPAN * max(abs(low), abs(high), 1))
        layout[f"yaxis{suffix}"] = {
            "title": {"text": title},
            "domain": [max(top - 1 / len(panels), 0), top - _GAP],
            "range": [low - margin, high + margin],
            "gridcolor": "#eceff3",
            "zeroline": False,
        }
        layout[f"legend{suffix}"] = {
            "x": 1.01,
            "y": top - _GAP,
            "yanchor": "top",
            "font": {"size": 11},
        }
    return {"data": traces, "layout": layout}


def _trace(t_s: Signal, values: Signal, name: str, colour: str, is_truth: bool) -> dict[str, Any]:
    kept = _extremes(values)
    return {
        "x": t_s[kept].round(9).tolist(),
        "y": [float(f"{value:.7g}") for value in values[kept].tolist()],
        "name": name,
        "mode": "lines",
        "opacity": 0.3 if is_truth else 1,
        "line": {"color": colour, "width": 3.5 if is_truth else 1},
    }


def _extremes(values: Signal) -> Any:
    """Thin a long signal to each stretch's lowest and highest sample, so that no peak is lost."""
    if len(values) <= _MOST_POINTS:
        return slice(None)
    size = -(-2 * len(values) // _MOST_POINTS)
    stretches = np.pad(values, (0, -len(values) % size), mode="edge").reshape(-1, size)
    picks = np.stack([stretches.argmin(axis=1), stretches.argmax(axis=1)]) + size * np.arange(
        len(stretches)
    )
    return np.unique(picks.clip(max=len(values) - 1))


def _layout(
    duration_s: float, marks: list[tuple[Any, str]], panels: int, panel_px: int
) -> dict[str, Any]:
    shapes, labels = [], []
    for k, (action, colour) in enumerate(marks):
        end_s = action.end_s or (duration_s if colour == ATTACK else action.at_s)
        span = {"xref": "x", "yref": "paper", "x0": action.at_s, "y0": 0, "y1": 1, "layer": "below"}
        shapes.append(
            span
            | {
                "type": "rect",
                "x1": end_s,
                "fillcolor": colour,
                "opacity": 0.08,
                "line": {"width": 0},
            }
        )
        shapes.append(
            span
            | {
                "type": "line",
                "x1": action.at_s,
                "line": {"color": colour, "width": 1, "dash": "dash"},
            }
        )
        text = action.type.replace("_", " ") + " attack" * (colour == ATTACK)
        labels.append(
            {"x": action.at_s, "y": 1, "yref": "paper", "xanchor": "left", "yanchor": "top",
             "yshift": 30 - 15 * (k % 3), "text": text, "showarrow": False,
             "font": {"color": colour}}
        )  # fmt: skip
    return {
        "height": panel_px * panels + 90,
        "margin": {"l": 75, "r": 150, "t": 40, "b": 45},
        "xaxis": {
            "title": {"text": "Time (s)"},
            "anchor": f"y{panels}",
            "range": [0, duration_s],
            "gridcolor": "#eceff3",
            "zeroline": False,
        },
        "font": {"family": "system-ui, sans-serif", "size": 12},
        "shapes": shapes,
        "annotations": labels,
    }
