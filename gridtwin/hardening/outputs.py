"""What a finished run leaves in its folder: the model, regression scenarios and the report."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np

from ..agents.search.masking import MaskingResult, lanes_for, play
from ..agents.search.masking_search import AIMS, Defence
from ..diagnosis.training.loop import on_one_thread
from ..envs.tasks.masking.streams import Streams
from ..report.page import write_page
from ..twin.core.atomic import replacing
from .judging import LEGEND, attack_table, remarks, strongest_of
from .pictures import caption, picture
from .regressions import worst_first, write_regressions
from .run import HardeningRun

_EPISODES_SHOWN = 200  # of each attack, from which scenarios and pictures are chosen
_PICTURES = 3  # for each model


@on_one_thread()
def finish(
    run: HardeningRun, as_text: Callable[[dict[str, Any]], str] | None = None
) -> dict[str, Any]:
    """Do what is left of a run, write its files, and return its results with their names."""
    result, folder = run.results(), run.folder
    kept, count = run.plan.rounds * (not result["worse"]), run.plan.regressions
    model, page, suite = (folder / x for x in ("hardened.model", "report.html", "regressions"))
    run.model(kept).save(model)
    with run.stages("Writing the report") as progress:
        episodes = {k: _episodes(run, k) for k in dict.fromkeys((0, kept))}
        progress(0.5)
        given = run.model_path(0)
        closed = write_regressions(
            run.recipe, *episodes[0], given, model, suite, count * bool(kept)
        )
        left = write_regressions(
            run.recipe, *episodes[kept], model, model, suite / "_open", count // 2
        )
    result = result | {
        "hardened": str(model),
        "report": str(page),
        "regressions": list(map(str, closed)),
        "open_regressions": list(map(str, left)),
    }
    signals = Defence(run.given, run.streams[1], run.plan.threat).programs.action_set.signals
    pictures = {
        f"Model {k}, episode {number}: {caption(streams, played, number)}": picture(
            streams, played, number, signals
        )
        for k, (streams, played) in episodes.items()
        for number in worst_first(played)[:_PICTURES]
    }
    rounds = [(attack_table(x, intervals=True), remarks(x)) for x in result["rounds"]]
    shown: dict[str, Any] = {"result": result, "pictures": pictures, "rounds": rounds}
    shown |= {
        "legend": LEGEND,
        "headline": headline(result),
        "printed": as_text and as_text(result),
    }
    write_page("hardening.html.jinja", page, title=f"Hardening {run.name}", **shown)
    with replacing(folder / "results.json") as draft:
        draft.write_text(json.dumps(result, indent=1))
    return result


def headline(result: dict[str, Any]) -> list[str]:
    """Say what hardening changed, and whether its model is handed back."""
    deceived, denied, last = result["deceived"], result["denied"], result["rounds"][-1]
    lines = [
        f"In {last['episodes']:,} unseen episodes, the strongest attack deceives in "
        f"{deceived['before']:.1%} before hardening and {deceived['after']:.1%} after. "
        f"The strongest denies in {denied['before']:.1%} before and {denied['after']:.1%} after."
    ]
    if result["worse"]:
        lines.append(
            f"The new model is worse: it {', and '.join(result['worse'])}. So hardened.model is "
            f"the model as given; the new one is rounds/model-{len(result['rounds']) - 1}.model."
        )
    return lines


def _episodes(run: HardeningRun, number: int) -> tuple[Streams, MaskingResult]:
    """Play a model's two strongest attacks on the same few unseen streams."""
    unseen, model, threat = run.streams[1], run.model(number), run.plan.threat
    count = max(min(_EPISODES_SHOWN, len(unseen), lanes_for(unseen) // len(AIMS)), 1)
    streams = unseen[np.tile(np.arange(count), len(AIMS))]
    attacks = [strongest_of(run.judgement(number), aim) for aim in AIMS]
    attacker = Defence(model, streams, threat).attacker(attacks)
    return streams, play(model, streams, attacker, threat=threat, keep=True)
