"""A recording as one self-contained HTML page."""

from os import PathLike
from pathlib import Path

from jinja2 import Environment, PackageLoader
from plotly.offline import get_plotlyjs

from ..summary import headline, signal_table, summarise, timeline
from ..twin.atomic import replacing
from ..twin.recording.recording import Recording
from .diagram import lay_out
from .waveforms import dc_figure, sensor_figure

_MOST_PLOTTED_SENSORS = 8


def write_report(
    recording: Recording, path: str | PathLike[str], failure: str | None = None
) -> None:
    """Write the one-line diagram, and true against received waveforms with events and attacks."""
    summary, attacked = summarise(recording), recording.attacked_sensors()
    on_dc = [
        sensor.name for sensor in recording.scenario.sensors if sensor.device or sensor.side == "dc"
    ]
    sensors = sorted(
        (x for x in recording.sensors if x not in on_dc), key=lambda x: x not in attacked
    )
    figures = (
        {"DC side": (dc_figure(recording, on_dc), bool(attacked.intersection(on_dc)))}
        if on_dc
        else {}
    )
    for name in sensors[:_MOST_PLOTTED_SENSORS]:
        figures[f"Sensor {name}"] = sensor_figure(recording, name), name in attacked
    templates = Environment(loader=PackageLoader("gridtwin"), autoescape=True, trim_blocks=True)
    page = templates.get_template("report.html.jinja").render(
        summary=summary,
        description=recording.scenario.description,
        headline=headline(summary),
        failure=failure,
        timeline=timeline(summary),
        table=signal_table(summary),
        diagram=lay_out(recording),
        figures=figures,
        unplotted=sensors[_MOST_PLOTTED_SENSORS:],
        plotly_js=get_plotlyjs(),
    )
    with replacing(Path(path)) as draft:
        draft.write_text(page, encoding="utf-8")
