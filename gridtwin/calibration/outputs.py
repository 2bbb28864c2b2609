"""What a calibration found, as tables and as a page with the record beside the twin."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..report.page import BLUE, COLOURS, write_page
from ..report.panels import panel, view
from ..report.tracks import Series, Track, pack
from ..twin.core.arrays import Array
from ..twin.core.file_kinds import PAGE, holds
from .comparison import Trace
from .fitting import Fitted

_TITLE = "The record, and the twin before and after calibration"
PLOT = PAGE._replace(name="calibration page", is_own=holds(_TITLE.encode()))
_COLOURS = {"record": "#8a94a1", "before": COLOURS[1], "after": BLUE}
_MISFIT = (
    "The twin still differs from the record by more than noise, so these values may be making "
    "up for something else. Look at the plot; check the events, the signs and what is fitted."
)

Curves = Mapping[str, Mapping[str, Array]]  # `before` and `after`, each by signal


class Findings(NamedTuple):
    """The tables and warnings that are printed, and shown on the page."""

    parameters: list[tuple[str, ...]]
    doubts: list[str]
    errors: list[tuple[str, ...]]
    misfit: list[str]


def findings_of(
    parameters: Sequence[Fitted], errors: Mapping[str, tuple[float, float]], is_explained: bool
) -> Findings:
    values = [
        (p.key, f"{p.start:.5g}", f"{p.value:.5g}", "?" if p.doubt else f"{p.uncertainty:.2g}")
        for p in parameters
    ]
    rows = [(signal, f"{a:.3g}", f"{b:.3g}") for signal, (a, b) in errors.items()]
    return Findings(
        [("parameter", "start", "fitted", "+- (95%)"), *values],
        [f"The record cannot determine {p.key}: {p.doubt}." for p in parameters if p.doubt],
        [("RMS error", "before", "after"), *rows],
        [_MISFIT] * (not is_explained),
    )


class Comparison(NamedTuple):
    """The record, the twin's runs, and how far those are from it."""

    traces: list[Trace]
    runs: Curves
    differences: Curves
    f_hz: float


def write_plot(
    comparison: Comparison, findings: Findings, inputs: str, printed: str, path: Path
) -> None:
    """The root mean square of each difference that is drawn is the error that is printed."""
    traces, runs, differences, f_hz = comparison
    tracks, sources = [], []
    for trace in traces:
        levels = {"record": trace.measured} | {x: run[trace.name] for x, run in runs.items()}
        apart = {when: own[trace.name] for when, own in differences.items()}
        panels = []
        for title, curves in ((" (RMS)" * trace.is_wave, levels), (": difference", apart)):
            signals = {label: f"{trace.name}{title} {label}" for label in curves}
            series = {signals[x]: Series(_by_block(trace, curves[x])) for x in curves}
            tracks.append(Track(0.25 / f_hz, 2 * f_hz, series))
            panels.append(panel(trace.name + title, signals, map(_COLOURS.__getitem__, curves)))
        note = "A wave's difference is that of its phasors, so it holds errors of angle too."
        note = f"Each value is over half a cycle. {note * trace.is_wave}"
        sources.append(view(trace.name, panels, note))
    shown = {
        "tracks": pack(tracks),
        "views": sources,
        "view": max(traces, key=lambda x: _improvement(differences, x.name)).name,
        "from_s": 0,
        "until_s": max(float(trace.t_s[-1]) for trace in traces),
        "cycle_s": 1 / f_hz,
    }
    values = {"findings": findings, "inputs": inputs, "printed": printed, "shown": shown}
    write_page("calibration.html.jinja", path, title=_TITLE, **values)


def _improvement(differences: Curves, signal: str) -> float:
    before, after = (float(np.linalg.norm(differences[x][signal])) for x in ("before", "after"))
    return before / after if after else before


def _by_block(trace: Trace, values: Array) -> Array:
    even = np.full(trace.blocks[-1] + 1, np.nan)
    even[trace.blocks] = np.abs(values) if trace.is_wave else values.real
    return even
