"""A calibration's files: the fitted scenario, and the record beside the twin before and after."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from ruamel.yaml import YAML

from ..twin.atomic import replacing
from ..twin.errors import Place
from ..twin.grid.export import as_pandapower
from ..twin.grid.network import Network
from ..twin.scenario.distributions import draw, mark_distributions
from ..twin.scenario.document import BUILT_IN_FOLDER, Document
from .candidates import Run
from .comparison import Trace

_PANEL_PX, _COLUMNS = 210, 2
_STYLES = {
    "record": {"color": "#b4bcc7", "width": 5},
    "before": {"color": "#e07b00", "width": 1.5, "dash": "dash"},
    "after": {"color": "#0b6bcb", "width": 1.5},
}


def _drawn_tree(document: Document, seed: int, folder: Path) -> dict[str, Any]:
    """Return a scenario with nothing left to chance, and its paths starting from `folder`."""

    def moved(value: Any, place: Place) -> Any:
        if type(value) is dict:
            return {key: moved(item, (*place, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [moved(item, (*place, row)) for row, item in enumerate(value)]
        if isinstance(value, str | Path) and Path(value).suffix and place != ("description",):
            path = document.origin_of(place).folder / value
            return Path(os.path.relpath(path, folder)).as_posix() if path.is_file() else value
        return value

    tree = {key: x for key, x in document.tree.items() if key not in ("matrix", "seeds")}
    return dict(moved(draw(mark_distributions(tree), seed), ()))


def write_scenario(
    document: Document, seed: int, network: Network, is_changed: bool, path: Path
) -> list[Path]:
    """A network that was fitted, or has no file of the user's own, is written beside it."""
    tree, paths = _drawn_tree(document, seed, path.parent), [path]
    is_built_in = document.origin_of(("network",)).folder == BUILT_IN_FOLDER
    is_built_in &= str(tree["network"]).endswith(".json")
    if is_changed or is_built_in or type(tree["network"]) not in (str, dict):
        import pandapower as pp

        paths.append(path.with_suffix(".network.json"))
        with replacing(paths[1]) as draft:
            draft.write_text(pp.to_json(as_pandapower(network)), encoding="utf-8")
        tree["network"] = paths[1].name
    with replacing(path) as draft:
        YAML().dump({"version": tree["version"]} | tree, draft)
    return paths


def write_plot(traces: list[Trace], before: Run, after: Run, path: Path) -> None:
    from plotly.subplots import make_subplots

    rows = -(-len(traces) // _COLUMNS)
    titles = [trace.signal + " (RMS)" * trace.is_wave for trace in traces]
    figure = make_subplots(
        rows, _COLUMNS, subplot_titles=titles, vertical_spacing=0.28 / rows, x_title="Time (s)"
    )
    for k, trace in enumerate(traces):
        curves = trace.measured, before[trace.signal], after[trace.signal]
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
        title="The record, and the twin before and after calibration",
        height=_PANEL_PX * rows + 180,
    )
    with replacing(path) as draft:
        figure.write_html(draft, config={"displaylogo": False})
