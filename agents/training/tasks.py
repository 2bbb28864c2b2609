"""Training on the tasks by name, with settings that suit each."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from ...envs.adapters.sb3 import TaskVecEnv
from ...envs.catalogue import TASKS, task_named
from ...envs.core.opponents import roles_in
from ...envs.policies.policy import Policy
from ...envs.tasks.duel import Duel
from ...twin.core.errors import InputError, ScenarioError
from ...twin.scenario.validation import validate
from ...twin.simulation.template import ScenarioTemplate, template_of
from ..evaluation.episodes import Progress
from ..evaluation.judging import UNNAMED
from .focus import FocusedAttacker, FocusedDefender
from .learning import learn
from .settings import Training

_DUEL = {"steps": 100_000, "lanes": 32, "rollout": 32, "batch": 256, "learning_rate": 3e-3}
_DUEL |= {"gamma": 0.95, "gae_lambda": 0.9}
_PPO: dict[str, dict[str, Any]] = {
    "Control-v0": {"steps": 1_500_000},
    "Storage-v0": {"steps": 500_000},
    "Diagnose-v0": {"steps": 40_000, "imitation": 40_000, "rollout": 32, "learning_rate": 2e-4},
    "Attack-v0": _DUEL | {"log_std": -1.6},
    "Defend-v0": _DUEL
    | {"log_std": -2.0, "gamma": 0.8, "steps": 40_000, "imitation": 120_000, "learning_rate": 2e-4},
}
# Deception pays at once for a good choice, which the plant would show only a second later.
# Replacing an honest signal rids it of noise, and the false alarm's weight must outdo that gain.
_DEFENCE = {"shadow": True, "weights": {"false_alarm": 0.03, "deception": 1.0}}
_POOL = ["idle", "bias", "stealthy", "erratic"]
_SAC = {"steps": 100_000, "lanes": 32, "batch": 256, "learning_rate": 1e-3}


def training_for(task: str, settings: Mapping[str, Any]) -> Training:
    is_sac = str(settings.get("algorithm")).lower() == "sac"
    try:
        return validate(Training, _PPO[task] | (_SAC if is_sac else {}) | dict(settings))
    except ScenarioError as error:
        raise InputError(str(error)) from None


def train(
    task: str,
    seed: int = 0,
    folder: Path | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Policy:
    """Train a policy on a task. `options` are the fields of `Training`, and the environment's.

    `folder` takes TensorBoard's logs and a checkpoint, from which the same call resumes.
    """
    task = task_named(task)
    own = {key: options.pop(key) for key in Training.model_fields if key in options}
    training = training_for(task, own)
    given, kind = {k: x for k, x in options.items() if x is not None}, TASKS[task][0]
    template = template_of(
        given.pop("scenario", kind.default_scenario), given.pop("overrides", None)
    )
    given = (_defence_in(template) if task == "Defend-v0" else {}) | given
    env = TaskVecEnv(task, training.lanes, scenario=template, **given)
    about: dict[str, Any] = {
        "task": task,
        "scenario": _named(options.get("scenario")),
        "overrides": dict(options.get("overrides") or {}),
        "opponent": _named(given.get("opponent")),
        "settings": env.arena.task.settings.model_dump(mode="json", exclude_unset=True)
        | {"interval_s": env.interval_s},
    }
    if (observers := _named(given.get("observers"))) and UNNAMED not in str(observers):
        about["settings"] |= {"observers": observers}
    if kind is not Duel or not training.focused:
        return learn(env, training, seed, folder, progress, about)
    focused = FocusedDefender(env) if task == "Defend-v0" else FocusedAttacker(env)
    return focused.widened(learn(focused, training, seed, folder, progress, about))


def _defence_in(template: ScenarioTemplate) -> dict[str, Any]:
    """Return what a defender trains with, where the scenario does not say."""
    written = template.document.tree.get("task") or {}
    pool = {} if "attacker" in roles_in(template) else {"opponent": _POOL}
    return pool | {key: value for key, value in _DEFENCE.items() if key not in written}


def _named(given: Any) -> Any:
    """Return what can be kept of an argument: its name, or the names in a pool."""
    if isinstance(given, list | tuple):
        return [_named(x) for x in given]
    return None if given is None else str(given) if isinstance(given, str | PathLike) else UNNAMED
