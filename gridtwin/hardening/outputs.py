"""What a finished run leaves in its folder: the model, regression scenarios and the report."""

import json
from html import escape
from typing import Any

import numpy as np
from plotly.subplots import make_subplots

from ..agents.search.masking import MaskingResult, learned, play
from ..diagnosis.data.classes import HEALTHY
from ..diagnosis.training.loop import on_one_thread
from ..envs.tasks.masking.streams import DEADLINE_S, LEAD_S, STEP_S, Streams
from ..report.page import BLUE, FONT, RED, write_page
from ..twin.core.atomic import replacing
from .regressions import worst_first, write_regressions
from .run import HardeningRun

_EPISODES_SEARCHED = 500
_PICTURES, _PICTURED_SIGNALS = 2, 4  # for each attacker


@on_one_thread()
def finish(run: HardeningRun) -> dict[str, Any]:
    """Do what is left of a run, write its files, and return its results with their names."""
    result = run.results()
    folder, last, streams = run.folder, run.plan.rounds, run.streams("test")[:_EPISODES_SEARCHED]
    model, page, suite = (folder / x for x in ("hardened.model", "report.html", "regressions"))
    run.model(last).save(model)
    with run.stages("Writing the report") as progress:
        episodes = []
        for k in range(last + 1):
            episodes.append(play(run.model(k), streams, learned(run.attacker(k)), None, True, True))
            progress(len(episodes) / (last + 2))
        recipe, count = run.recipe, run.plan.regressions
        closed = write_regressions(
            recipe, streams, episodes[0], run.model_path(0), model, suite, count
        )
        left = write_regressions(
            recipe, streams, episodes[-1], model, model, suite / "_open", count // 2
        )
    result = result | {
        "hardened": str(model),
        "report": str(page),
        "regressions": list(map(str, closed)),
        "open_regressions": list(map(str, left)),
    }
    pictures = {
        _caption(k, streams, played, number): _picture(
            streams, played, number, run.action_set.signals
        )
        for k, played in enumerate(episodes)
        for number in worst_first(played)[:_PICTURES]
    }
    title = f"Hardening {run.name}"
    write_page("hardening.html.jinja", page, title=title, result=result, pictures=pictures)
    with replacing(folder / "results.json") as draft:
        draft.write_text(json.dumps(result, indent=1))
    return result


def _caption(attacker: int, streams: Streams, played: MaskingResult, number: int) -> str:
    truth, said = streams.labels[number], played.verdicts[number][-1]
    return f"Attacker {attacker}, episode {number}: the plant is {truth}, the verdict {said}"


def _picture(streams: Streams, played: MaskingResult, number: int, signals: list[str]) -> Any:
    """Draw the signals that were changed most, as sent and as received, above the verdicts."""
    end = int(played.ends_s[number] * streams.rate_hz) + 1
    sent, received = streams.x[number, :end], played.received[number, :end]
    changed = (sent != received).sum(axis=0)
    shown = sorted(signals, key=lambda x: -changed[streams.columns[x]])[:_PICTURED_SIGNALS]
    figure = make_subplots(len(shown) + 1, shared_xaxes=True, vertical_spacing=0.03)
    for row, signal in enumerate(shown, 1):
        for name, x, colour in (("received", received, RED), ("sent", sent, BLUE)):
            y, line = x[:, streams.columns[signal]].round(2).tolist(), {"color": colour, "width": 1}
            style = {"name": name, "legendgroup": name, "showlegend": row == 1, "line": line}
            figure.add_scatter(y=y, dx=1e3 / streams.rate_hz, x0=0, row=row, col=1, **style)
        figure.update_yaxes(title_text=escape(signal), row=row)
    verdicts = [escape(x) for x in played.verdicts[number]]
    times = 1e3 * np.minimum(
        LEAD_S + STEP_S * np.arange(1, len(verdicts) + 1), played.ends_s[number]
    )
    style = {"line": {"color": "#1c2430", "shape": "hv"}, "mode": "lines", "name": "verdict"}
    figure.add_scatter(x=times.tolist(), y=verdicts, row=len(shown) + 1, col=1, **style)
    order = list(dict.fromkeys(verdicts))
    figure.update_yaxes(type="category", categoryarray=order, row=len(shown) + 1)
    figure.update_xaxes(title_text="Time (ms)", row=len(shown) + 1)
    for time_s in streams.onset_s[number] + np.array([0, DEADLINE_S]):
        if streams.labels[number] != HEALTHY:
            figure.add_vline(1e3 * time_s, line={"dash": "dot", "width": 1})
    figure.update_layout(height=110 * len(shown) + 190, template="plotly_white")
    figure.update_layout(margin={"t": 10, "r": 20}, font=FONT)
    return json.loads(figure.to_json())
