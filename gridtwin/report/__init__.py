"""A recording as one self-contained HTML page."""

from os import PathLike
from pathlib import Path
from typing import Any

from ..analysis.summary import headline, signal_table, summarise, timeline
from ..twin.simulation.recording.recording import Recording, Signal
from .diagram import lay_out
from .grading import grading_figure
from .page import write_page as write_page
from .verdicts import observer_figure, record_figure
from .waveforms import dc_figure, devices_figure, readings_figure, sensor_figure

_MOST_PLOTTED_SENSORS = 8


def write_report(
    recording: Recording,
    path: str | PathLike[str],
    failure: str | None = None,
    summary: dict[str, Any] | None = None,
) -> None:
    """Write the one-line diagram, verdicts, and true against received waveforms."""
    summary, attacked = summary or summarise(recording), recording.attacked_sensors()
    scenario = recording.scenario
    own = [x.name for x in scenario.sensors if x.side == "internal"]
    on_dc = [x.name for x in scenario.sensors if scenario.is_inside(x) and x.name not in own]
    on_ac = [x.name for x in scenario.sensors if not scenario.is_inside(x)]
    sensors, figures = sorted(on_ac, key=lambda name: name not in attacked), {}
    if readings := readings_figure(recording):
        figures["Expected readings"] = readings, False
    if on_dc:
        figures["DC side"] = dc_figure(recording, on_dc), not attacked.isdisjoint(on_dc)
    if own:
        figures["Inside devices"] = devices_figure(recording, own), not attacked.isdisjoint(own)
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
        grading=grading_figure(recording),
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
