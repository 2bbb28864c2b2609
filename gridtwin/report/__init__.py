"""A recording as one self-contained HTML page."""

from os import PathLike
from typing import Any

from ..analysis.summary import headline, signal_table, summarise, timeline
from ..twin.simulation.recording.recording import Recording
from .conditions import conditions_of
from .diagram import diagram_of
from .grading import grading_figure
from .page import write_page as write_page
from .run import waveforms_of
from .tracks import MOST_VALUES
from .verdicts import verdict_bands

_ROOM_OF_PLOTLY = 1_200_000  # in values


def write_report(
    recording: Recording,
    path: str | PathLike[str],
    failure: str | None = None,
    summary: dict[str, Any] | None = None,
    printed: str = "",
) -> None:
    """Write the one-line diagram, verdicts, and true against received waveforms."""
    summary, grading = summary or summarise(recording), grading_figure(recording)
    conditions = [x for x in conditions_of(recording) if x.action.at_s <= recording.duration_s]
    run = waveforms_of(recording, conditions, MOST_VALUES - _ROOM_OF_PLOTLY * bool(grading))
    run |= {
        "from_s": recording.start_s,
        "until_s": recording.duration_s,
        "cycle_s": 1 / recording.network.f_hz,
        "items": diagram_of(recording),
        "conditions": [condition.as_data() for condition in conditions],
        "bands": verdict_bands(summary["verdicts"]),
        "observed": [x.partition(".")[0] for own in summary["observers"] for x in own["signals"]],
    }
    write_page(
        "report.html.jinja",
        path,
        title=summary["scenario"],
        printed=printed,
        summary=summary,
        description=recording.scenario.description,
        headline=headline(summary),
        failure=failure,
        timeline=timeline(summary),
        table=signal_table(summary),
        grading=grading,
        run=run,
    )
