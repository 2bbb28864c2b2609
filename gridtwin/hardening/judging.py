"""An observer judged by the strongest attack that a search finds, on episodes that it never saw."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..agents.search.masking import idle, play
from ..agents.search.masking_search import AIMS, Defence
from ..agents.search.strongest import Attack
from ..envs.core.threat import Threat
from ..envs.tasks.masking.moves import KINDS
from ..envs.tasks.masking.streams import DEADLINE_S, LEAD_S, ONSETS_S, STEP_S, Streams
from ..twin.core.arrays import Floats
from ..twin.core.progress import Progress, quiet, within
from ..twin.parallel.pool import Workers
from ..twin.scenario.distributions import stream_key
from .plan import Plan
from .streams import StreamRecipe

LEGEND = (
    "Shares of episodes are in percent. Deceived is a wrong name, a false alarm or a missed fault "
    "with no attack flag. Denied is an unknown state, or any of those under the flag. A * marks "
    "the attack that was strongest on the validation episodes."
)
_STEPS_AN_EPISODE = (sum(ONSETS_S) / 2 + DEADLINE_S - LEAD_S) / STEP_S
_SEARCH_SHARE = 0.85  # of the time
_SEARCHED_AN_EPISODE = 4  # for each one that is reported on

Judgement = dict[str, Any]


def episodes_in(steps: int) -> int:
    return math.ceil(steps / _STEPS_AN_EPISODE)


def judge(
    observer: Any,
    streams: tuple[Streams, Streams],
    threat: Threat,
    budget: int,
    seed: int,
    known: Sequence[Floats] = (),
    progress: Progress = quiet,
) -> Judgement:
    """Search on the first streams, and return as plain data how the attacks fare on the second."""
    defence, unseen = Defence(observer, streams[0], threat), streams[1]
    searches = defence.search(budget, seed, known, within(progress, 0, _SEARCH_SHARE))
    scores: dict[tuple[int, int], dict[str, Any]] = {}

    def score(attack: Attack) -> dict[str, Any]:
        assert attack.program is not None
        if (key := (id(attack.program), id(attack.reaction))) not in scores:
            name = defence.programs.described(attack.program, attack.reaction)
            played = play(observer, unseen, defence.attacker([attack]), threat=threat)
            scores[key] = played.score() | {"name": name, "program": attack.program.tolist()}
            scores[key]["reaction"] = None if attack.reaction is None else attack.reaction.tolist()
        return scores[key]

    found: Judgement = {
        "episodes": len(unseen),
        "threat": dict(threat),
        "unseeable": [KINDS[kind] for kind in defence.programs.action_set.unseeable],
        "no_attack": play(observer, unseen, idle).score(),
    }
    for aim, search in searches.items():
        attacks = {kind: score(attack) for kind, attack in search.best.items()}
        own = attacks[search.kind]
        found[aim] = {"share": own[aim], "interval": own["intervals"][aim]}
        found[aim] |= {"strongest": search.kind, "attacks": attacks}
    progress(1.0)
    return found


def judge_afresh(
    observer: Any,
    recipe: StreamRecipe,
    threat: Threat,
    episodes: int,
    seed: int,
    workers: Workers | None = None,
    progress: Progress = quiet,
) -> tuple[Judgement, Streams]:
    """Judge on that many new episodes, which are returned too, after a search in proportion."""
    budget, told = _SEARCHED_AN_EPISODE * episodes, within(progress, 0, 0.1)
    seen = recipe.streams(min(budget, Plan().streams), seed, False, told, workers)
    unseen, key = recipe.streams(episodes, seed, True, quiet, workers), stream_key(seed, "search")
    return judge(
        observer, (seen, unseen), threat, budget, key, (), within(progress, 0.1, 1)
    ), unseen


def strongest_of(judgement: Judgement, aim: str) -> Attack:
    kind = judgement[aim]["strongest"]
    own = judgement[aim]["attacks"][kind]
    reaction = None if own["reaction"] is None else np.array(own["reaction"])
    return Attack(kind, own["name"], np.array(own["program"]), reaction)


def programs_of(judgement: Judgement) -> list[Floats]:
    found = (tuple(x["program"]) for aim in AIMS for x in judgement[aim]["attacks"].values())
    return [np.array(program) for program in dict.fromkeys(found)]


def attack_table(
    judgement: Judgement, intervals: bool = False, more: Mapping[str, Any] | None = None
) -> list[list[str]]:
    """Return a heading, and a row of text for each attack. `more` holds further scores by name."""

    def percent(score: Mapping[str, Any], key: str) -> str:
        form = "{:.1f} ({:.1f} to {:.1f})" if intervals else "{:.1f}"
        return form.format(*(100 * x for x in (score[key], *score["intervals"][key])))

    scores = {"no attack": judgement["no_attack"], **(more or {})}
    for aim, verb in (("deceived", "deceive"), ("denied", "deny")):
        for kind, score in judgement[aim]["attacks"].items():
            scores[f"best {kind} to {verb}{' *' * (kind == judgement[aim]['strongest'])}"] = score
    keys = ("deceived", "denied", "flagged")
    return [
        ["attack", *keys, "places"],
        *(
            [name, *(percent(x, key) for key in keys), f"{x['mean_places'] or 0:.2f}"]
            for name, x in scores.items()
        ),
    ]


def remarks(judgement: Judgement) -> list[str]:
    """Say what the two strongest attacks do, and what was left out."""
    lines = [
        f"The strongest attack to {verb} is {strongest_of(judgement, aim).name}."
        for aim, verb in (("deceived", "deceive"), ("denied", "deny"))
    ]
    if kinds := judgement["unseeable"]:
        cause = "no method that only listens can see them from an attacker who owns every sample"
        lines.append(f"Left out, since {cause}: {', '.join(kinds)}.")
    return lines
