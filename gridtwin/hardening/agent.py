"""What `gridtwin agent train mask` and `gridtwin agent evaluate` do with a masking attacker."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..agents.learning import learn
from ..agents.masking.faces import MaskingVecEnv
from ..agents.masking.playing import idle, learned, play
from ..agents.settings import Training
from ..diagnosis.diagnoser import Progress, quiet
from ..envs.policy import Policy
from ..twin.errors import InputError, ScenarioError
from ..twin.scenario.validation import validate
from .environment import opponents
from .plan import ATTACKER, LANES, TASK, Plan

_USUAL_MODEL = "fomads"


def train_masker(
    seed: int, folder: Path | None, progress: Progress = quiet, **options: Any
) -> Policy:
    """Keywords are `opponent`, a list of one model, `scenario`, and the settings of `Training`."""
    about = _about(options, {})
    try:
        training = validate(Training, ATTACKER.model_dump() | options)
    except ScenarioError as error:
        raise InputError(f"settings of training: {error}") from None
    streams = min(Plan().streams, training.steps // 10 + 1)  # an episode is longer than that
    game = opponents(about["opponent"], streams, about["scenario"], stream_seed=seed)
    return learn(MaskingVecEnv(*game, LANES), training, seed, folder, progress, about)


def evaluate_masker(
    name: str, policy: Policy, episodes: int, seed: int, **options: Any
) -> tuple[dict[str, Any], str]:
    """Return how the policy and doing nothing fare on unseen episodes, and that as text."""
    about = _about(options, policy.header.about)
    game = opponents(about["opponent"], episodes, about["scenario"], stream_seed=seed, is_test=True)
    scores = {x: play(*game, y).score() for x, y in ((name, learned(policy)), ("idle", idle))}
    lines = [f"{TASK} against {about['opponent']}, over {episodes:,} unseen episodes"]
    for player, score in scores.items():
        endings = ", ".join(f"{count} {ending}" for ending, count in score["outcomes"].items())
        lines.append(f"{player} wins {score['win_rate']:.1%}: {endings}")
    return about | {"episodes": episodes, "seed": seed, "scores": scores}, "\n".join(lines)


def _about(options: dict[str, Any], trained: Mapping[str, Any]) -> dict[str, Any]:
    """Take out the options that say whom it plays. By default, that is whom it was trained on."""
    models = options.pop("opponent", None) or [trained.get("opponent", _USUAL_MODEL)]
    if len(models) > 1 or options.pop("overrides", None):
        raise InputError(f"{TASK} takes one model as its opponent, and settings of training only")
    scenario = options.pop("scenario", None) or trained.get("scenario")
    return {"task": TASK, "opponent": models[0], "scenario": scenario}
