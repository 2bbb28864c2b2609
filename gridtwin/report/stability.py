"""The pages of `modes` and `scan`: the s-plane, a root locus, and Bode and Nyquist plots."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..stability import wording
from ..stability.nyquist import Nyquist
from ..stability.studies import RootLocus
from .page import BLUE, FONT, GREEN, GREY, ORANGE, RED, Figure, axis, write_page

_RAYS = 0.05, 0.3, 0.7  # damping ratios
_SLOW_PER_S, _SLOW_HZ = 60.0, 15.0  # the corner that is drawn again, larger
_NYQUIST_REACH = 3.0
_SEQUENCES = {
    "": ("positive sequence", BLUE),
    "_negative": ("negative sequence", GREEN),
    "_zero": ("zero sequence", ORANGE),
    "_network": ("the network, positive sequence", GREY),
}
_AXES = {"_dd": ("dd", BLUE), "_qq": ("qq", GREEN), "_dq": ("dq", ORANGE), "_qd": ("qd", GREY)}
_PLANE_TEXT = (
    "Each pair is drawn once, and dotted lines are damping ratios. "
    "Point at a mode to see the states that take part."
)


def write_modes(name: str, table: pd.DataFrame, printed: str, path: Path) -> None:
    marker = {"size": 9, "color": np.where(table["real_per_s"] > 0, RED, BLUE).tolist()}
    sections = [("Modes", _PLANE_TEXT, _planes(table, marker))] if len(table) else []
    lines = [f"The plant is {wording.verdict(table)}"]
    _write(f"Modes of {name}", lines, sections, wording.mode_rows(table), table, printed, path)


def write_locus(name: str, locus: RootLocus, printed: str, path: Path) -> None:
    table, values = locus.modes, np.unique(locus.modes["value"])
    ticks = np.unique(np.linspace(0, len(values) - 1, min(len(values), 6)).round().astype(int))
    bar = {"tickvals": ticks.tolist(), "ticktext": [f"{x:.3g}" for x in values[ticks]]}
    marker = {
        "size": 7,
        "color": np.searchsorted(values, table["value"]).tolist(),
        "colorscale": "Viridis",
        "colorbar": bar | {"thickness": 12, "title": {"text": locus.key, "side": "right"}},
    }
    sections = [
        ("Root locus", _PLANE_TEXT, _planes(table, marker)),
        ("Least damping", "The plant is unstable where it is below zero.", _least_damping(locus)),
    ]
    lines, rows = wording.limit_lines(locus), wording.locus_rows(locus)
    _write(
        f"Root locus of {name}", lines, sections if len(table) else [], rows, table, printed, path
    )


def write_scan(
    title: str,
    sequence: pd.DataFrame,
    dq: pd.DataFrame,
    loop: Nyquist | None,
    lines: list[str],
    printed: str,
    path: Path,
) -> None:
    sections = [
        (heading, wording.passivity(table, frame) + shaded, _bode(table, curves))
        for heading, frame, table, curves in (
            ("Impedance by sequence", "sequence", sequence, _SEQUENCES),
            ("Impedance in the dq frame", "dq", dq, _AXES),
        )
        for shaded in [" That is shaded." * (not table["is_passive"].all())]
    ]
    if loop:
        text = (
            "The eigenvalues of the network's impedance times the unit's admittance, in the dq "
            "frame. Negative frequencies are dotted. Zoom out to see the whole loci."
        )
        sections.append(("Nyquist plot", text, _nyquist(loop)))
    _write(f"Impedance of {title}", lines, sections, [], sequence, printed, path)


def _write(
    title: str,
    lines: list[str],
    sections: list[tuple[str, str, Figure]],
    rows: list[list[str]],
    table: pd.DataFrame,
    printed: str,
    path: Path,
) -> None:
    values = {"lines": lines, "sections": sections, "rows": rows, "notes": table.attrs["notes"]}
    write_page("stability.html.jinja", path, title=title, printed=printed, **values)


def _figure(data: list[Figure], height: int, **layout: Any) -> Figure:
    common = {"height": height, "font": FONT, "margin": {"t": 30, "r": 20}, "hovermode": "closest"}
    return {"data": data, "layout": common | {"legend": {"orientation": "h", "y": 1.08}} | layout}


def _line(
    x: Any, y: Any, colour: str, dash: str = "solid", width: float = 2, **more: Any
) -> Figure:
    line = {"color": colour, "dash": dash, "width": width}
    points = {"x": np.asarray(x).tolist(), "y": np.asarray(y).tolist()}
    return points | {"mode": "lines", "line": line, "showlegend": "name" in more} | more


def _planes(table: pd.DataFrame, marker: Figure) -> Figure:
    """Draw all modes, and beside them the slow ones, which are the controls'."""
    real, f_hz = table["real_per_s"].to_numpy(), table["f_hz"].to_numpy()
    texts = [
        f"damping {mode.damping_pu:.3f}<br>"
        + wording.state_list(mode.states).replace("%, ", "%<br>")
        for mode in wording.modes_in(table)
    ]
    if "value" in table:
        texts = [f"at {x:.4g}: {text}" for x, text in zip(table["value"], texts, strict=True)]
    is_slow = (np.abs(real) < _SLOW_PER_S) & (f_hz < _SLOW_HZ)
    views = [np.ones(len(real), bool), *[is_slow] * bool(0 < is_slow.sum() < len(real))]
    data, layout = [], dict[str, Any](annotations=[])
    for k, (shown, tag) in enumerate(zip(views, ("", "2"), strict=False)):
        on = {"xaxis": f"x{tag}", "yaxis": f"y{tag}"}
        left, right = real[shown].min(initial=0), real[shown].max(initial=0)
        top, room = 1.1 * f_hz[shown].max(initial=-left / 20), 0.06 * (right - left)
        for ratio in _RAYS:
            slope = -2 * np.pi * ratio / np.sqrt(1 - ratio**2)
            end = min(top, (left - room) / slope)
            data.append(
                _line([0, slope * end], [0, end], "#b4bcc7", "dot", 1, hoverinfo="skip", **on)
            )
            label = {"x": 0.9 * slope * end, "y": 0.9 * end, "xref": f"x{tag}", "yref": f"y{tag}"}
            layout["annotations"].append(label | {"text": f"{ratio:g}", "showarrow": False})
        data.append(_line([0, 0], [-top, top], RED, width=1, hoverinfo="skip", **on))
        points = {"x": real.tolist(), "y": f_hz.tolist(), "text": texts, "hoverinfo": "x+y+text"}
        data.append(points | on | {"mode": "markers", "marker": marker, "showlegend": False})
        marker = marker | {"showscale": False}
        domain = [0, 1] if len(views) == 1 else [0.54 * k, 0.46 + 0.54 * k]
        title = "Real part (1/s)" + (", slow modes" if k else "")
        layout[f"xaxis{tag}"] = axis(
            title, range=[left - room, right + room], domain=domain, anchor=f"y{tag}"
        )
        layout[f"yaxis{tag}"] = axis("Frequency (Hz)", range=[-0.04 * top, top], anchor=f"x{tag}")
    return _figure(data, 460, **layout)


def _least_damping(locus: RootLocus) -> Figure:
    data = []
    for frame, name, colour in (("dq", "devices", BLUE), ("abc", "the passive network", GREY)):
        least = locus.modes[locus.modes["frame"] == frame].groupby("value")["damping_pu"].min()
        data.append(_line(least.index, least, colour, mode="lines+markers", name=name))
    across = {"type": "line", "line": {"color": RED, "width": 1}}
    shapes = [across | {"xref": "paper", "x0": 0, "x1": 1, "y0": 0, "y1": 0}] + [
        across
        | {"yref": "paper", "x0": limit.value, "x1": limit.value, "y0": 0, "y1": 1}
        | {
            "label": {
                "text": f"limit {limit.value:.4g}",
                "textposition": "end",
                "textangle": 0,
                "yanchor": "bottom",
            }
        }
        for limit in locus.limits
    ]
    xaxis = axis(locus.key, type="log" if locus.modes["value"].min() > 0 else "linear")
    return _figure(data, 340, xaxis=xaxis, yaxis=axis("Damping ratio"), shapes=shapes)


def _bode(table: pd.DataFrame, curves: dict[str, tuple[str, str]]) -> Figure:
    table, data = table.sort_values("f_hz"), []
    for key, (name, colour) in curves.items():
        if f"r{key}_ohm" in table:
            z = table[f"r{key}_ohm"].to_numpy() + 1j * table[f"x{key}_ohm"].to_numpy()
            angle = np.unwrap(np.angle(z, deg=True), period=360)
            angle -= 360 * np.round(np.median(angle) / 360)
            data.append(_line(table["f_hz"], np.abs(z), colour, name=name, legendgroup=name))
            data.append(_line(table["f_hz"], angle, colour, yaxis="y2", legendgroup=name))
    shade = {"type": "rect", "yref": "paper", "y0": 0, "y1": 1, "layer": "below", "opacity": 0.12}
    shapes = [
        shade | {"x0": low, "x1": high, "fillcolor": RED, "line": {"color": RED, "width": 4}}
        for low, high in wording.active_bands(table)
    ]
    return _figure(
        data,
        520,
        xaxis=axis("Frequency (Hz)", type="log", anchor="y2", dtick="D2"),
        yaxis=axis("Magnitude (ohm)", type="log", domain=[0.47, 1]),
        yaxis2=axis("Angle (degrees)", domain=[0, 0.42], dtick=90),
        shapes=shapes,
    )


def _nyquist(loop: Nyquist) -> Figure:
    circle, texts = np.exp(2j * np.pi * np.linspace(0, 1, 121)), [f"{f:.4g} Hz" for f in loop.f_hz]
    nearest = loop.least_distance * circle - 1
    data = [
        _line(circle.real, circle.imag, "#b4bcc7", width=1, hoverinfo="skip"),
        _line(nearest.real, nearest.imag, RED, "dash", 1, name="least distance", hoverinfo="skip"),
        _line([-1], [0], RED, mode="markers", marker={"symbol": "cross", "size": 11, "color": RED}),
    ]
    for k, (locus, colour) in enumerate(zip(loop.loci.T, (BLUE, GREEN), strict=True)):
        data.append(_line(locus.real, locus.imag, colour, name=f"locus {k + 1}", text=texts))
        data.append(_line(locus.real, -locus.imag, colour, "dot", 1, hoverinfo="skip"))
    reach = [-_NYQUIST_REACH, _NYQUIST_REACH]
    yaxis = axis("Imaginary part", range=[-2, 2], scaleanchor="x")
    return _figure(data, 560, xaxis=axis("Real part", range=reach), yaxis=yaxis)
