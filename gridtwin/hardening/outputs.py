"""What a finished run leaves in its folder: the model, regression scenarios and the report."""

import json
from collections.abc import Callable
from typing import Any

from ..agents.search.masking import learned, play
from ..diagnosis.training.loop import on_one_thread
from ..report.page import write_page
from ..twin.core.atomic import replacing
from .pictures import caption, picture
from .regressions import worst_first, write_regressions
from .run import HardeningRun

_EPISODES_SEARCHED = 500
_PICTURES = 2  # for each attacker


@on_one_thread()
def finish(
    run: HardeningRun, as_text: Callable[[dict[str, Any]], str] | None = None
) -> dict[str, Any]:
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
        f"Attacker {k}, episode {number}: {caption(streams, played, number)}": picture(
            streams, played, number, run.action_set.signals
        )
        for k, played in enumerate(episodes)
        for number in worst_first(played)[:_PICTURES]
    }
    shown = {"result": result, "pictures": pictures, "printed": as_text and as_text(result)}
    write_page("hardening.html.jinja", page, title=f"Hardening {run.name}", **shown)
    with replacing(folder / "results.json") as draft:
        draft.write_text(json.dumps(result, indent=1))
    return result
