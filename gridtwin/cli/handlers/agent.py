"""What `gridtwin agent train` and `gridtwin agent evaluate` do. Each returns data and text."""

import time
from pathlib import Path
from typing import Any

from ...agents.evaluation.duel import attack, duel_of
from ...agents.evaluation.judging import as_trained, evaluate, is_script
from ...agents.training.settings import SelfPlay, Training
from ...envs.core.registry import short_name, task_of
from ...envs.policies.policy import load_policy
from ...envs.tasks.duel.island import IslandDuel
from ...envs.tasks.duel.links import LinkGame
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
    if task.lower() in ("duel", IslandDuel.name):
        return _train_duel(out, chosen, scenario, opponents, seed, settings)
    is_mask = task.rpartition("/")[2].lower() in ("mask", _MASK.lower())
    task, started = _MASK if is_mask else task_of(task).name, time.perf_counter()
    is_named, out = bool(out), out or Path(f"{short_name(task)}.policy")
    check_output(out, {".policy": POLICY}, is_named)
    if is_mask:
        from .masking import train_mask

        steps = {key: x for key, x in chosen.items() if (key, x) != ("algorithm", "ppo")}
        return train_mask(out, seed, settings, code, scenario=scenario, opponent=opponents, **steps)
    options = chosen | sorted_options(scenario, opponents, settings, list(Training.model_fields))
    from ...agents.training.tasks import train  # which imports torch

    with progress_bar("Training") as progress:
        policy = train(task, seed, folder := out.with_suffix(".training"), progress, **options)
    policy.save(out)
    header, seconds = policy.header, time.perf_counter() - started
    result = {"policy": str(out), "logs": str(folder), "steps": header.steps, "seconds": seconds}
    lines = [
        f"{header.algorithm.upper()} is at {header.steps:,} steps of {task} after {seconds:.0f} s.",
        f"Wrote {out}; test it with: {command_line(['agent', 'evaluate', str(out)], code)}",
        f"See how it learnt with: tensorboard --logdir {folder}",
    ]
    return result | header.about | {"seed": seed, "training": header.training}, "\n".join(lines)


def _train_duel(
    out: Path | None,
    chosen: dict[str, Any],
    scenario: str | None,
    opponents: list[str] | None,
    seed: int,
    settings: list[str],
) -> CommandResult:
    if "algorithm" in chosen:
        raise InputError("--algorithm: the duel has its own; Attack-v1 and Defend-v1 take one")
    if out and out.suffix.lower() != ".policy":
        raise InputError(f"--out {out}: the name must end in .policy")
    paths = [(out or Path("duel")).with_suffix(f".{role}.policy") for role in IslandDuel.roles]
    for path in paths:
        check_output(path, POLICY, bool(out))
    options = chosen | sorted_options(scenario, opponents, settings, list(SelfPlay.model_fields))
    from ...agents.training.self_play import train_duel  # which imports torch

    started = time.perf_counter()
    with progress_bar("Training") as progress:
        trained = train_duel(seed, progress, **options)
    trained.save(*paths)
    report, seconds = trained.report, time.perf_counter() - started
    gaps = {role: _shown(x) for role, x in report["exploitability"].items()}
    lines = [
        f"Trained both sides for {len(report['rounds'])} rounds, in {seconds:.0f} s.\n",
        *_attack_lines(report, "the defender"),
        f"\nThe defender is exploitable by {gaps['defender']}, which the strongest attack adds.",
        f"The attacker is exploitable by {gaps['attacker']}, which a defender that has studied it "
        "takes back.",
        f"Wrote {paths[0]} and {paths[1]}; rank the defender with: "
        + command_line(["benchmark", str(paths[1])], []),
    ]
    files = dict(zip(IslandDuel.roles, map(str, paths), strict=True))
    return files | report | {"seed": seed, "seconds": seconds}, "\n".join(lines)


def _shown(score: dict[str, float]) -> str:
    return f"{score['mean']:.4g} ± {score['error']:.2g}"


def _attack_lines(found: dict[str, Any], defender: str) -> list[str]:
    rows = [["nobody", _shown(found["unattacked"]), ""]]
    for kind, x in found["attacks"].items():
        rows.append([f"the best {kind}", _shown(x), "strongest" * (kind == found["strongest"])])
    rows += [[name, _shown(x), ""] for name, x in found.get("rivals", {}).items()]
    title = f"The plant's error with {defender}, under attacks that were searched afresh:\n"
    return [title, *aligned([["attacker", "error", ""], *rows], numbers=True)]


def evaluate_agent(
    name: str,
    task: str | None,
    episodes: int,
    scenario: str | None,
    opponents: list[str] | None,
    seed: int,
    search: int | None,
    settings: list[str],
    pool: Workers,
) -> CommandResult:
    policy = None if is_script(name) else load_policy(name)
    if policy and policy.header.about.get("task") == _MASK:
        from .masking import evaluate_mask

        whom = {"scenario": scenario, "opponent": opponents}
        return evaluate_mask(name, policy, episodes, seed, settings, pool, **whom)
    options, players = sorted_options(scenario, opponents, settings, []), {name: policy or name}
    if policy:
        task, options = task or policy.header.about.get("task"), as_trained(policy, options)
    if not task:
        raise InputError(f"say which task {name} plays, as in --task defend")
    players |= {x: x for x in ("rule", "idle") if x in task_of(task).scripts}
    scores = {}
    for label, player in players.items():
        with progress_bar(f"Playing {label}") as progress:
            scores[label] = evaluate(player, task, episodes, seed, progress, pool, **options)
    result = {"task": task_of(task).name, "episodes": episodes, "seed": seed, "scores": scores}
    rows = [
        [key, *(_shown(x[key]) for x in scores.values())]
        for key in scores[name]
        if key != "endings"
    ]
    for reason in sorted({reason for x in scores.values() for reason in x["endings"]}):
        rows.append([reason, *(str(x["endings"].get(reason, 0)) for x in scores.values())])
    title = f"{result['task']}: means of {episodes:,} episodes, with their standard errors\n"
    lines, kind = [title, *aligned([["", *scores], *rows], numbers=True)], task_of(task)
    if search or (search is None and not opponents and issubclass(kind, LinkGame)):
        defender, rivals = players[name], {}
        if duel_of(kind) is not kind:
            defender, rivals = (
                options.get("opponent") or kind.opponents["defender"],
                {name: defender},
            )
        with progress_bar("Searching") as progress:
            found = attack(defender, kind, episodes, seed, search, progress, rivals, **options)
        result["strongest_attack"] = found
        lines += ["", *_attack_lines(found, "its opponent" if rivals else name)]
    return result, "\n".join(lines)


def sorted_options(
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
