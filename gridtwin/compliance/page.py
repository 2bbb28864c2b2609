"""The report's plots: for each test, a column for each case."""

from collections.abc import Sequence

import numpy as np

from ..report.page import BLUE, FONT, GREEN, GREY, ORANGE, PURPLE, RED, Figure, axis, packed
from ..twin.core.arrays import Floats
from .procedures import CaseResult

_LINES = ("v", "voltage", BLUE), ("i", "current", ORANGE), ("p", "P", GREEN), ("q", "Q", PURPLE)
_SPANS = 400  # each is drawn by its least and its greatest value
_GAP, _LEAD_SHARE = 0.045, 0.08


def cases_figure(cases: Sequence[CaseResult]) -> Figure:
    data, titles = [], []
    layout: Figure = {"height": 380, "margin": {"l": 60, "r": 10, "t": 30, "b": 45}, "font": FONT}
    for k, case in enumerate(cases):
        traces, left = case.traces, k * (1 + _GAP) / len(cases)
        shown = traces.span(-_LEAD_SHARE * abs(traces.t_s[-1]))
        shown = shown if shown.any() else traces.span(-np.inf)
        x, upper, lower = (f"{n}" if n > 1 else "" for n in (k + 1, 2 * k + 1, 2 * k + 2))
        domain = [left, left + (1 + _GAP) / len(cases) - _GAP]
        layout[f"xaxis{x}"] = axis(
            "Time (s)", domain=np.clip(domain, 0, 1).tolist(), anchor=f"y{lower}"
        )
        first = k == 0
        layout[f"yaxis{upper}"] = axis("pu" * first, domain=[0.34, 1], anchor=f"x{x}")
        size = max(1.1 * np.nanmax(np.abs(traces.df_hz[shown]), initial=0), 0.5)
        layout[f"yaxis{lower}"] = axis(
            "Δf (Hz)" * first, domain=[0, 0.27], anchor=f"x{x}", range=[-size, size]
        )
        for field, name, colour in (*_LINES, ("df_hz", "frequency", GREY)):
            t_s, values = _thinned(traces.t_s[shown], getattr(traces, field)[shown])
            data.append(
                {
                    "x": packed(t_s, "f4"),
                    "y": packed(values, "f4"),
                    "xaxis": f"x{x}",
                    "yaxis": f"y{lower if field == 'df_hz' else upper}",
                    "name": name,
                    "legendgroup": name,
                    "showlegend": first,
                    "mode": "lines",
                    "line": {"color": colour, "width": 1.4},
                }
            )
        font = {} if all(check.passed for check in case.checks) else {"color": RED}
        place = {"xref": "paper", "yref": "paper", "x": sum(domain) / 2, "y": 1}
        anchors = {"xanchor": "center", "yanchor": "bottom", "showarrow": False}
        titles.append({"text": case.name, "font": font} | place | anchors)
    return {"data": data, "layout": layout | {"annotations": titles}}


def _thinned(t_s: Floats, values: Floats) -> tuple[Floats, Floats]:
    if (width := len(t_s) // _SPANS) < 3:
        return t_s, values
    spans = values[: len(values) // width * width].reshape(-1, width)
    extremes = np.sort([spans.argmin(axis=1), spans.argmax(axis=1)], axis=0)
    kept = np.append((extremes + width * np.arange(len(spans))).T, len(values) - 1)
    return t_s[kept], values[kept]
