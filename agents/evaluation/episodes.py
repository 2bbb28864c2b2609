"""Episodes of an arena in which every seat is taken."""

import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...envs.catalogue import TASKS, arena_for
from ...envs.core.env_core import EnvCore
from ...envs.core.opponents import Player, roles_in
from ...envs.core.signal_table import RUNNING, STEPS, STEPS_LEFT
from ...envs.tasks.duel import Duel
from ...twin.core.errors import ScenarioError
from ...twin.simulation.recording.recording import Recording
from ...twin.simulation.runs import bytes_a_run
from ...twin.simulation.template import ScenarioTemplate
from ...twin.simulation.vector import VectorSimulator
from ...twin.solver.tape import refuse_if_too_large

_MOST_LANES = 64
Progress = Callable[[float], None]


class Played(NamedTuple):
    """The lanes that have just played a step that counts."""

    lanes: NDArray[np.int64]
    episodes: NDArray[np.int64]  # each one's place among the seeds
    is_over: NDArray[np.bool_]


def lanes_for(episodes: int) -> int:
    """Return lanes that share the episodes evenly."""
    return math.ceil(episodes / math.ceil(episodes / _MOST_LANES)) if episodes else 1


def play(
    arena: EnvCore, seeds: Sequence[int], progress: Progress | None = None, to_the_end: bool = False
) -> Iterator[Played]:
    """Play each seed once, and yield after each step. With `to_the_end`, only time ends a run."""
    episodes, values = np.arange(arena.lanes), arena.board.values
    due, begun, ended = episodes.copy(), arena.lanes, 0
    while ended < len(seeds):
        if len(due):  # a lane with nothing left to do repeats a seed
            arena.reset(due.tolist(), [seeds[k % len(seeds)] for k in episodes[due]], None)
        arena.step()
        is_over = values[:, STEPS_LEFT] <= 0 if to_the_end else arena.endings != RUNNING
        lanes, due = np.flatnonzero(episodes < len(seeds)), np.flatnonzero(is_over)
        yield Played(lanes, episodes[lanes], is_over[lanes])
        if progress:
            shares = values[lanes, STEPS] / (values[lanes, STEPS] + values[lanes, STEPS_LEFT])
            progress((ended + shares.sum()) / len(seeds))
        episodes[due] = np.arange(begun, begun := begun + len(due))
        ended += int(is_over[lanes].sum())


def recordings(
    template: ScenarioTemplate,
    seeds: Sequence[int],
    workers: int = 1,
    progress: Progress | None = None,
) -> list[Recording]:
    """Run a scenario with its agents in their seats."""
    with template.document.locating():
        refuse_if_too_large(len(seeds) * bytes_a_run(template.draw(0)))
    arena, found = _arena_of(template, lanes_for(len(seeds)), workers), {}
    assert isinstance(arena.plants, VectorSimulator)
    for step in play(arena, seeds, progress, to_the_end=True):
        for lane, k in zip(step.lanes[step.is_over], step.episodes[step.is_over], strict=True):
            recording, agents = (
                arena.plants.recording(lane),
                template.draw(seeds[k]).scenario.agents,
            )
            notes = [f"The {x} was {getattr(agents, x) or 'idle'}." for x in roles_in(template)]
            found[k] = dataclasses.replace(recording, notes=(*recording.notes, *notes))
    return [found[k] for k in sorted(found)]


def _arena_of(template: ScenarioTemplate, lanes: int, workers: int) -> EnvCore:
    if "controller" not in (roles := roles_in(template)):
        idle = {role: "idle" for role in Duel.roles if role not in roles}
        return EnvCore(Duel, lanes, template, players=idle, workers=workers)
    player = Player.named_in(template, "controller", TASKS["Control-v0"][0].scripts)
    task = player.policies[0].header.about.get("task") if player.policies else "Control-v0"
    if task not in ("Control-v0", "Storage-v0"):
        with template.document.locating():
            cause = f"needs a policy of Control-v0 or Storage-v0, not of {task or 'another task'}"
            raise ScenarioError(("agents", "controller"), cause)
    return arena_for(task, lanes, agent=player, scenario=template, workers=workers)
