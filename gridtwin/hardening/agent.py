"""What `gridtwin agent train mask` and `gridtwin agent evaluate` do with a masking attacker."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..agents.search.masking import MaskingResult, idle, learned, play
from ..agents.training.learning import learn
from ..agents.training.settings import Training
from ..datasets.generation import plan, shard_count, simulate_shard
from ..diagnosis.core.diagnoser import Progress, quiet
from ..diagnosis.online.observer import Observer
from ..envs.adapters.masking import MaskingVecEnv
from ..envs.policies.policy import Policy
from ..twin.core.errors import InputError
from ..twin.parallel.pool import Workers
from ..twin.scenario.settings import checked_settings
from .environment import opponents, source_of
from .plan import ATTACKER, LANES, TASK, Plan
from .streams import StreamRecipe, stream_recipe, streams_of

_USUAL_MODEL = "fomads"


def train_masker(
    seed: int, folder: Path | None, progress: Progress = quiet, **options: Any
) -> Policy:
    """Keywords are `opponent`, a list of one model, `scenario`, and the settings of `Training`."""
    about = _about(options, {})
    training = checked_settings(Training, ATTACKER.model_dump() | options, "training")
    streams = min(Plan().streams, training.steps // 10 + 1)  # an episode is longer than that
    game = opponents(about["opponent"], streams, about["scenario"], stream_seed=seed)
    return learn(MaskingVecEnv(*game, LANES), training, seed, folder, progress, about)


def evaluate_masker(
    name: str, policy: Policy, episodes: int, seed: int, workers: Workers, **options: Any
) -> tuple[dict[str, Any], str]:
    """Return how the policy and doing nothing fare on unseen episodes, and that as text."""
    about = _about(options, policy.header.about)
    observer, scenario = Observer(about["opponent"]), about["scenario"]
    source = plan(scenario) if scenario else source_of(observer.model, observer.name)
    recipe = stream_recipe(source, episodes, seed)
    shards = range(shard_count(recipe.source))
    parts = zip(*workers.map(partial(_play_shard, observer, recipe, policy), shards), strict=True)
    scores = {player: _score(own) for player, own in zip((name, "idle"), parts, strict=True)}
    lines = [f"{TASK} against {about['opponent']}, over {episodes:,} unseen episodes"]
    for player, score in scores.items():
        endings = ", ".join(f"{count} {ending}" for ending, count in score["outcomes"].items())
        lines.append(f"{player} wins {score['win_rate']:.1%}: {endings}")
    return about | {"episodes": episodes, "seed": seed, "scores": scores}, "\n".join(lines)


def _play_shard(
    observer: Observer, recipe: StreamRecipe, policy: Policy, number: int
) -> list[MaskingResult]:
    streams = streams_of(recipe, simulate_shard(recipe, number, is_test=True))
    return [play(observer, streams, attacker) for attacker in (learned(policy), idle)]


def _score(parts: Sequence[MaskingResult]) -> dict[str, Any]:
    return parts[0]._replace(outcomes=np.concatenate([part.outcomes for part in parts])).score()


def _about(options: dict[str, Any], trained: Mapping[str, Any]) -> dict[str, Any]:
    """Take out the options that say whom it plays. By default, that is whom it was trained on."""
    models = options.pop("opponent", None) or [trained.get("opponent", _USUAL_MODEL)]
    if len(models) > 1 or options.pop("overrides", None):
        raise InputError(f"{TASK} takes one model as its opponent, and settings of training only")
    scenario = options.pop("scenario", None) or trained.get("scenario")
    return {"task": TASK, "opponent": models[0], "scenario": scenario}
