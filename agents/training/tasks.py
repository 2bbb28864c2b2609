"""Training on a task, with the settings that it says suit it."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from ...envs.adapters.sb3 import TaskVecEnv
from ...envs.core.building import single_agent_task
from ...envs.core.registry import TaskSource
from ...envs.core.task import Task
from ...envs.policies.policy import Policy
from ...twin.core.code import Code
from ...twin.core.errors import InputError, ScenarioError
from ...twin.core.progress import Progress
from ...twin.scenario.validation import validate
from ...twin.simulation.template import template_of
from ..evaluation.judging import UNNAMED
from .focus import Focused
from .learning import learn
from .settings import Training

_SAC = {"steps": 100_000, "lanes": 32, "batch": 256, "learning_rate": 1e-3}


def training_for(kind: type[Task], settings: Mapping[str, Any]) -> Training:
    is_sac = str(settings.get("algorithm")).lower() == "sac"
    try:
        return validate(Training, dict(kind.training) | (_SAC if is_sac else {}) | dict(settings))
    except ScenarioError as error:
        raise InputError(str(error)) from None


def train(
    task: TaskSource,
    seed: int = 0,
    folder: Path | None = None,
    progress: Progress | None = None,
    code: Code = None,
    **options: Any,
) -> Policy:
    """Train a policy on a task. `options` are the fields of `Training`, and the environment's.

    `folder` takes TensorBoard's logs and a checkpoint, from which the same call resumes.
    `code` names plug-in files to run first.
    """
    kind = single_agent_task(task, code)
    own = {key: options.pop(key) for key in Training.model_fields if key in options}
    training = training_for(kind, own)
    given = {k: x for k, x in options.items() if x is not None}
    template = template_of(
        given.pop("scenario", kind.default_scenario), given.pop("overrides", None)
    )
    given = kind.training_options(template) | given
    env = TaskVecEnv(kind, training.lanes, scenario=template, **given)
    about: dict[str, Any] = {
        "task": kind.name,
        "scenario": named(options.get("scenario")),
        "overrides": dict(options.get("overrides") or {}),
        "opponent": named(given.get("opponent")),
        "settings": env.core.task.settings.model_dump(mode="json", exclude_unset=True)
        | {"interval_s": env.interval_s},
    }
    if (observers := named(given.get("observers"))) and UNNAMED not in str(observers):
        about["settings"] |= {"observers": observers}
    if not (focus := training.focused and env.core.task.focus()):
        return learn(env, training, seed, folder, progress, about)
    focused = Focused(env, focus)
    return focused.widened(learn(focused, training, seed, folder, progress, about))


def named(given: Any) -> Any:
    """Return what can be kept of an argument: its name, or the names in a pool."""
    if isinstance(given, list | tuple):
        return [named(x) for x in given]
    return None if given is None else str(given) if isinstance(given, str | PathLike) else UNNAMED
