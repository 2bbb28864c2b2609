"""What `gridtwin agent train` and `gridtwin agent evaluate` do. Each returns data and text."""

import time
from functools import partial
from pathlib import Path
from typing import Any

from ...agents.evaluation.judging import as_trained, evaluate
from ...agents.training.settings import Training
from ...envs.core.registry import TASKS, short_name, task_of
from ...envs.policies.policy import load_policy
from ...suite.command_line import command_line
from ...twin.components.scenario import Scenario
from ...twin.core.errors import InputError, suggest
from ...twin.core.file_kinds import POLICY
from ...twin.core.outputs import check_output
from ...twin.parallel.pool import Workers
from ...twin.scenario.tasks import TaskSettings
from ..terminal import CommandResult, aligned, plain_settings, progress_bar

_MASK = "Mask-v0"  # it plays on a recipe's streams, and so is not a registered task


def train_agent(
    task: str,
    out: Path | None,
    chosen: dict[str, Any],
    scenario: str | None,
    opponents: list[str] | None,
    seed: int,
    settings: list[str],
    code: list[Path],
) -> CommandResult:
    is_mask = task.rpartition("/")[2].lower() in ("mask", _MASK.lower())
    task, started = _MASK if is_mask else task_of(task).name, time.perf_counter()
    is_named, out = bool(out), out or Path(f"{short_name(task)}.policy")
    check_output(out, {".policy": POLICY}, is_named)
    options = chosen | _options(scenario, opponents, settings, list(Training.model_fields))
    from ...agents.training.tasks import train  # which imports torch
    from ...hardening.agent import train_masker

    with progress_bar("Training") as progress:
        learner = train_masker if is_mask else partial(train, task)
        policy = learner(seed, folder := out.with_suffix(".training"), progress, **options)
    policy.save(out)
    header, seconds = policy.header, time.perf_counter() - started
    result = {"policy": str(out), "logs": str(folder), "steps": header.steps, "seconds": seconds}
    lines = [
        f"{header.algorithm.upper()} is at {header.steps:,} steps of {task} after {seconds:.0f} s.",
        f"Wrote {out}; test it with: {command_line(['agent', 'evaluate', str(out)], code)}",
        f"See how it learnt with: tensorboard --logdir {folder}",
    ]
    return result | header.about | {"seed": seed, "training": header.training}, "\n".join(lines)


def evaluate_agent(
    name: str,
    task: str | None,
    episodes: int,
    scenario: str | None,
    opponents: list[str] | None,
    seed: int,
    settings: list[str],
    pool: Workers,
) -> CommandResult:
    options = _options(scenario, opponents, settings, [])
    players: dict[str, Any] = {}
    if any(name in kind.scripts for _, kind in TASKS.items()):
        players[name] = name
    else:
        policy = load_policy(name)
        if policy.header.about.get("task") == _MASK:
            from ...hardening.agent import evaluate_masker

            return evaluate_masker(name, policy, episodes, seed, pool, **options)
        task, options = task or policy.header.about.get("task"), as_trained(policy, options)
        players[name] = policy
    if not task:
        raise InputError(f"say which task {name} plays, as in --task defend")
    players |= {x: x for x in ("rule", "idle") if x in task_of(task).scripts}
    scores = {}
    for label, player in players.items():
        with progress_bar(f"Playing {label}") as progress:
            scores[label] = evaluate(player, task, episodes, seed, progress, pool, **options)
    result = {"task": task_of(task).name, "episodes": episodes, "seed": seed, "scores": scores}
    rows = [
        [key, *(f"{x[key]['mean']:.4g} ± {x[key]['error']:.2g}" for x in scores.values())]
        for key in scores[name]
        if key != "endings"
    ]
    for reason in sorted({reason for x in scores.values() for reason in x["endings"]}):
        rows.append([reason, *(str(x["endings"].get(reason, 0)) for x in scores.values())])
    title = f"{result['task']}: means of {episodes:,} episodes, with their standard errors\n"
    return result, "\n".join([title, *aligned([["", *scores], *rows], numbers=True)])


def _options(
    scenario: str | None, opponents: list[str] | None, settings: list[str], own: list[str]
) -> dict[str, Any]:
    """Sort settings into `own` ones, the task's and the scenario's."""
    options: dict[str, Any] = {"scenario": scenario, "opponent": opponents, "overrides": {}}
    known = [*own, *TaskSettings.model_fields, *Scenario.model_fields]
    for written, value in plain_settings(settings).items():
        key = written.removeprefix("task.")
        first, _, rest = key.partition(".")
        if first.partition("[")[0] not in known:
            raise InputError(f"--set {key}: there is no such setting{suggest(first, known)}")
        if first == "weights" and rest:
            options[first] = options.get(first, {}) | {rest: value}
        elif key in own or key in TaskSettings.model_fields:
            options[key] = value
        else:
            options["overrides"][key] = value
    return options
