"""How well a policy plays, beside the task's scripts, on episodes that it has not seen."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..envs.arena import Arena
from ..envs.board import FREQUENCY_ERROR, REASONS, STEPS, VOLTAGE_ERROR, VOLTAGE_UNIT_PU, Floats
from ..envs.catalogue import SEATS, arena_for, task_named
from ..envs.policy import Policy
from ..twin.errors import InputError
from ..twin.study import whole_number
from .episodes import Progress, lanes_for, play

MOST_EPISODES = 1_000_000
UNNAMED = "(given in code)"  # a scenario or an opponent of which a policy can keep no name


def scores_of(
    arena: Arena, seat: str, seeds: Sequence[int], progress: Progress | None = None
) -> tuple[dict[str, Floats], list[str]]:
    """Return each episode's return, its terms and the plant's true errors, and why it ended."""
    chair, values = arena.chair(seat), arena.board.values
    columns = [chair.reward, *range(chair.terms.start, chair.terms.stop)]
    sums, reasons = np.zeros((len(seeds), len(columns))), [""] * len(seeds)
    means, peaks = np.zeros((2, len(seeds), 2))
    for lanes, episodes, is_over in play(arena, seeds, progress):
        errors = values[lanes][:, [FREQUENCY_ERROR, VOLTAGE_ERROR]] * [1, VOLTAGE_UNIT_PU]
        sums[episodes] += arena.scores[lanes][:, columns]
        means[episodes] += (errors - means[episodes]) / values[lanes, STEPS, None]
        peaks[episodes] = np.maximum(peaks[episodes], errors)
        for lane, k in zip(lanes[is_over], episodes[is_over], strict=True):
            reasons[k] = REASONS[int(arena.endings[lane])]
    names = ["return", *chair.term_names, "mean_error_hz", "mean_error_pu"]
    names += ["peak_error_hz", "peak_error_pu"]
    return dict(zip(names, np.hstack([sums, means, peaks]).T, strict=True)), reasons


def evaluate(
    agent: Any,
    task: str | None = None,
    episodes: int = 256,
    seed: int = 0,
    progress: Progress | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Play seeds from `seed` on, and return means with their standard errors.

    `agent` is anything that can take a seat, and `options` are the environment's. A `Policy`
    knows its task, and by default plays it as it was trained.
    """
    if isinstance(agent, Policy):
        task, options = task or agent.header.about.get("task"), as_trained(agent, options)
    if task is None:
        raise InputError("say which task this agent plays")
    if whole_number("episodes", episodes, least=1) > MOST_EPISODES:
        raise InputError(f"episodes is {episodes:,}, but can be at most {MOST_EPISODES:,}")
    arena = arena_for(task, lanes_for(episodes), agent=agent, **options)
    seat, first = SEATS[task_named(task)][0], whole_number("seed", seed, least=0)
    scores, reasons = scores_of(arena, seat, range(first, first + episodes), progress)
    root = np.sqrt(max(episodes - 1, 1))
    spreads = {
        k: {"mean": x.mean().item(), "error": (x.std() / root).item()} for k, x in scores.items()
    }
    return spreads | {"endings": dict(Counter(reasons))}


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
