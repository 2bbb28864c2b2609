"""The record beside the twin, before and after a calibration."""

from pathlib import Path

import numpy as np

from ..twin.core.atomic import replacing
from ..twin.core.file_kinds import PAGE, holds
from .candidates import Run
from .comparison import Trace

_TITLE = "The record, and the twin before and after calibration"
PLOT = PAGE._replace(name="calibration page", is_own=holds(_TITLE.encode()))
_PANEL_PX, _COLUMNS = 210, 2
_STYLES = {
    "record": {"color": "#b4bcc7", "width": 5},
    "before": {"color": "#e07b00", "width": 1.5, "dash": "dash"},
    "after": {"color": "#0b6bcb", "width": 1.5},
}


def write_plot(traces: list[Trace], before: Run, after: Run, path: Path) -> None:
    from plotly.subplots import make_subplots

    rows = -(-len(traces) // _COLUMNS)
    titles = [trace.name + " (RMS)" * trace.is_wave for trace in traces]
    figure = make_subplots(
        rows, _COLUMNS, subplot_titles=titles, vertical_spacing=0.28 / rows, x_title="Time (s)"
    )
    for k, trace in enumerate(traces):
        curves = trace.measured, before[trace.name], after[trace.name]
        for (name, style), values in zip(_STYLES.items(), curves, strict=True):
            figure.add_scatter(
                x=trace.block_s,
                y=np.abs(values) if trace.is_wave else values,
                mode="lines",
                line=style,
                name=name,
                legendgroup=name,
                showlegend=k == 0,
                row=1 + k // _COLUMNS,
                col=1 + k % _COLUMNS,
            )
    figure.update_xaxes(matches="x")
    figure.update_layout(
        template="plotly_white",
        title=_TITLE,
        height=_PANEL_PX * rows + 180,
    )
    with replacing(path) as draft:
        figure.write_html(draft, config={"displaylogo": False})
