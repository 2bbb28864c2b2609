"""What `gridtwin agent train mask` and `gridtwin agent evaluate` do with a masking attacker."""

from collections.abc import Mapping
from typing import Any

from ..agents.search.masking import learned, play
from ..agents.search.masking_search import Defence
from ..envs.core.threat import Threat
from ..envs.policies.policy import Policy
from ..twin.core.errors import InputError
from ..twin.core.progress import Progress, quiet
from ..twin.parallel.pool import Workers
from ..twin.scenario.fields import described
from ..twin.scenario.settings import checked_settings
from .environment import opponents
from .judging import Judgement, episodes_in, judge_afresh
from .plan import TASK, Plan

_USUAL_MODEL = "fomads"


class Search(Threat):
    """The settings of `train_masker`."""

    steps: int = described("That the search plays.", 2 * Plan().steps, ge=1, le=10**9)


def train_masker(seed: int, progress: Progress = quiet, **options: Any) -> Policy:
    """Search for the policy that deceives a model most often.

    Keywords are `opponent`, a list of one model, `scenario`, and the settings of `Search`.
    """
    about = _about(options, {})
    search = checked_settings(Search, options, TASK)
    threat, budget = Threat(**search.model_dump(exclude={"steps"})), episodes_in(search.steps)
    observer, recipe = opponents(about["opponent"], about["scenario"])
    defence = Defence(observer, recipe.streams(min(budget + 1, Plan().streams), seed), threat)
    (found,) = defence.search(budget, seed, (), progress, ["deceived"]).values()
    return defence.policy(found.attack, seed, search.steps, about | {"threat": dict(threat)})


def evaluate_masker(
    policy: Policy,
    episodes: int,
    seed: int,
    workers: Workers,
    progress: Progress = quiet,
    **options: Any,
) -> Judgement:
    """Return how a policy fares on unseen episodes, beside attacks that are searched afresh."""
    about = _about(options, trained := policy.header.about)
    threat = checked_settings(Threat, trained.get("threat", {}) | options, TASK)
    observer, recipe = opponents(about["opponent"], about["scenario"])
    found, unseen = judge_afresh(observer, recipe, threat, episodes, seed, workers, progress)
    score = play(observer, unseen, learned(policy), threat=threat).score()
    return about | found | {"seed": seed, "policy": score}


def _about(options: dict[str, Any], trained: Mapping[str, Any]) -> dict[str, Any]:
    """Take out the options that say whom it plays. By default, that is whom it was trained on."""
    models = options.pop("opponent", None) or [trained.get("opponent", _USUAL_MODEL)]
    if len(models) > 1:
        raise InputError(f"{TASK} takes one model as its opponent")
    scenario = options.pop("scenario", None) or trained.get("scenario")
    return {"task": TASK, "opponent": models[0], "scenario": scenario}
