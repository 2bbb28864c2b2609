"""A model's verdicts on a file, above the signals that it read."""

from pathlib import Path

from ..diagnosis.online.files import Diagnosis
from .page import write_page
from .panels import channel_panels, view
from .tracks import Json, Series, Track, pack
from .verdicts import verdict_bands


def write_diagnosis(
    result: Json, found: Diagnosis, cycle_s: float, headline: str, printed: str, path: Path
) -> None:
    verdicts, series = result["verdicts"], {k: Series(x) for k, x in found.signals.items()}
    ranked = sorted(verdicts, key=lambda verdict: verdict["state"] != "fault")
    track = Track(0.0, result["rate_hz"], series)
    shown = {
        "tracks": pack([track], [verdict["t_s"] for verdict in ranked], cycle_s),
        "views": [view("Waveforms", channel_panels(list(series)))],
        "from_s": 0,
        "until_s": float(found.t_s[-1]),
        "cycle_s": cycle_s,
        "bands": verdict_bands(verdicts),
    }
    write_page(
        "diagnosis.html.jinja",
        path,
        title=Path(result["file"]).name,
        printed=printed,
        result=result,
        headline=headline,
        timeline=[(f"{x['t_s']:.6g} s", "", x["text"]) for x in verdicts],
        shown=shown,
    )
