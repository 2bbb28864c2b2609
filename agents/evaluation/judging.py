"""How well a policy plays, beside the task's scripts, on episodes that it has not seen."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import chain
from os import PathLike
from typing import Any

import numpy as np

from ...diagnosis.online.observer import observers_of
from ...envs.core.building import core_for, single_agent_task
from ...envs.core.env_core import EnvCore
from ...envs.core.players import Player
from ...envs.core.registry import TASKS, TaskSource
from ...envs.core.signal_table import (
    FREQUENCY_ERROR,
    REASONS,
    STEPS,
    VOLTAGE_ERROR,
    VOLTAGE_UNIT_PU,
)
from ...envs.core.task import Task
from ...envs.policies.policy import Policy, load_policy
from ...twin.core.arrays import Floats
from ...twin.core.code import Code, load_code
from ...twin.core.errors import InputError
from ...twin.core.progress import Progress
from ...twin.parallel.choosing import workers_for
from ...twin.parallel.pool import Cluster
from ...twin.simulation.runs import in_chunks
from ...twin.simulation.template import template_of, whole_number
from ..search.strongest import mean_and_error
from .episodes import lanes_for, play

MOST_EPISODES = 1_000_000
UNNAMED = "(given in code)"  # a scenario or an opponent of which a policy can keep no name
# Chunks of episodes depend on their number alone, so the result is the same on any workers.
_FEWEST_CHUNKS, _MOST_ROUNDS_A_CHUNK = 16, 8


def scores_of(
    core: EnvCore, name: str, seeds: Sequence[int], progress: Progress | None = None
) -> tuple[dict[str, Floats], list[str]]:
    """Return each episode's return, its terms and the plant's true errors, and why it ended."""
    agent, values = core.agent(name), core.table.values
    columns = [agent.reward, *range(agent.terms.start, agent.terms.stop)]
    sums, reasons = np.zeros((len(seeds), len(columns))), [""] * len(seeds)
    means, peaks = np.zeros((2, len(seeds), 2))
    for lanes, episodes, is_over in play(core, seeds, progress):
        errors = values[lanes][:, [FREQUENCY_ERROR, VOLTAGE_ERROR]] * [1, VOLTAGE_UNIT_PU]
        sums[episodes] += core.scores[lanes][:, columns]
        means[episodes] += (errors - means[episodes]) / values[lanes, STEPS, None]
        peaks[episodes] = np.maximum(peaks[episodes], errors)
        for lane, k in zip(lanes[is_over], episodes[is_over], strict=True):
            reasons[k] = REASONS[int(core.endings[lane])]
    names = ["return", *agent.term_names, "mean_error_hz", "mean_error_pu"]
    names += ["peak_error_hz", "peak_error_pu"]
    return dict(zip(names, np.hstack([sums, means, peaks]).T, strict=True)), reasons


def evaluate(
    agent: Any,
    task: TaskSource | None = None,
    episodes: int = 256,
    seed: int = 0,
    progress: Progress | None = None,
    cluster: Cluster = None,
    code: Code = None,
    **options: Any,
) -> dict[str, Any]:
    """Play seeds from `seed` on, here or on a cluster, and return means with standard errors.

    `agent` is a script's name, a policy or its name or file, a function or a model. A policy knows
    its task, and by default plays it as it was trained. `code` names plug-in files to run first,
    and `options` are the environment's.
    """
    load_code(code)
    if task is None and isinstance(agent, str | PathLike) and not is_script(agent):
        agent = load_policy(agent)
    kind, options = task_and_options(agent, task, options)
    lanes, first = lanes_for(checked_episodes(episodes)), whole_number("seed", seed, least=0)
    rounds = min(max(episodes // (lanes * _FEWEST_CHUNKS), 1), _MOST_ROUNDS_A_CHUNK)
    chunks = in_chunks(range(first, first + episodes), lanes * rounds)
    play_chunk = partial(_played, kind, lanes, _loaded(kind, options | {"agent": agent}))
    with workers_for(cluster) as workers:
        scores, reasons = zip(*workers.map(play_chunk, chunks, progress), strict=True)
    joined = {name: np.concatenate([part[name] for part in scores]) for name in scores[0]}
    spreads: dict[str, Any] = {name: mean_and_error(x) for name, x in joined.items()}
    return spreads | {"endings": dict(Counter(chain.from_iterable(reasons)))}


def task_and_options(
    agent: Any, task: TaskSource | None, options: dict[str, Any]
) -> tuple[type[Task], dict[str, Any]]:
    """Return what an agent is to play. A policy plays as it was trained, unless told otherwise."""
    if isinstance(agent, Policy):
        task, options = task or agent.header.about.get("task"), as_trained(agent, options)
    if task is None:
        raise InputError("say which task this agent plays")
    return single_agent_task(task), options


def checked_episodes(episodes: int) -> int:
    if (count := whole_number("episodes", episodes, least=1)) > MOST_EPISODES:
        raise InputError(f"episodes is {count:,}, but can be at most {MOST_EPISODES:,}")
    return count


def is_script(name: Any) -> bool:
    return any(name in kind.scripts for _, kind in TASKS.items())


def _loaded(kind: type[Task], options: dict[str, Any]) -> dict[str, Any]:
    """Return the options with what they name in place of each name, so that it can travel."""
    given = {key: x for key, x in options.items() if x is not None}
    scenario = given.pop("scenario", kind.default_scenario)
    given["scenario"] = template_of(scenario, given.pop("overrides", None))
    for key in given.keys() & {"agent", "opponent"}:
        given[key] = Player.of(given[key], kind.scripts)
    if "observers" in given:
        given["observers"] = observers_of(given["observers"])
    return given


def _played(
    kind: type[Task], lanes: int, options: dict[str, Any], seeds: range
) -> tuple[dict[str, Floats], list[str]]:
    return scores_of(core_for(kind, lanes, **options), kind.agent_name, seeds)


def as_trained(policy: Policy, options: dict[str, Any]) -> dict[str, Any]:
    """Return the options of a policy's training, under these. Another scenario has its own."""
    about = policy.header.about
    if options.get("scenario") is not None:
        return options
    overrides = {**about.get("overrides", {}), **(options.get("overrides") or {})}
    trained: dict[str, Any] = {key: about.get(key) for key in ("scenario", "opponent")} | about.get(
        "settings", {}
    )
    options = trained | {k: x for k, x in options.items() if x is not None}
    for key in (x for x in ("scenario", "opponent") if UNNAMED in str(options[x])):
        raise InputError(f"this policy's {key} was given in code, so give it again")
    return options | {"overrides": overrides}
