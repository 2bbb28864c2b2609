"""A recording as one self-contained HTML page."""

from os import PathLike
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader
from plotly.offline import get_plotlyjs

from ..summary import headline, signal_table, summarise, timeline
from ..twin.atomic import replacing
from ..twin.recording.recording import Recording, Signal
from .diagram import lay_out
from .verdicts import observer_figure, record_figure
from .waveforms import dc_figure, sensor_figure

_MOST_PLOTTED_SENSORS = 8


def write_report(
    recording: Recording,
    path: str | PathLike[str],
    failure: str | None = None,
    summary: dict[str, Any] | None = None,
) -> None:
    """Write the one-line diagram, verdicts, and true against received waveforms."""
    summary, attacked = summary or summarise(recording), recording.attacked_sensors()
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
    write_page(
        "report.html.jinja",
        path,
        title=summary["scenario"],
        summary=summary,
        description=recording.scenario.description,
        headline=headline(summary),
        failure=failure,
        timeline=timeline(summary),
        table=signal_table(summary),
        diagram=lay_out(recording),
        observers={
            x["name"]: observer_figure(recording, x, summary["verdicts"])
            for x in summary["observers"]
        },
        figures=figures,
        unplotted=sensors[_MOST_PLOTTED_SENSORS:],
    )


def write_diagnosis(
    result: dict[str, Any], headline: str, t_s: Signal, signals: dict[str, Signal], path: Path
) -> None:
    """Write a model's verdicts on a file, above the signals that it read."""
    write_page(
        "diagnosis.html.jinja",
        path,
        title=Path(result["file"]).name,
        result=result,
        headline=headline,
        timeline=[(f"{x['t_s']:.6g} s", "", x["text"]) for x in result["verdicts"]],
        figure=record_figure(t_s, signals, result["verdicts"]),
    )


def write_page(template: str, path: str | PathLike[str], **values: Any) -> None:
    """Fill a template that extends page.html.jinja."""
    templates = Environment(loader=PackageLoader("gridtwin"), autoescape=True, trim_blocks=True)
    page = templates.get_template(template).render(values, plotly_js=get_plotlyjs())
    with replacing(Path(path)) as draft:
        draft.write_text(page, encoding="utf-8")
