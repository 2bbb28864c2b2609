"""Episodes in which a script or a policy plays every agent."""

import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...envs.core.building import core_of_scenario
from ...envs.core.env_core import EnvCore
from ...envs.core.players import roles_in
from ...envs.core.signal_table import RUNNING, STEPS, STEPS_LEFT
from ...twin.core.arrays import Integers
from ...twin.core.progress import Progress
from ...twin.simulation.recording.recording import Recording
from ...twin.simulation.runs import bytes_a_run
from ...twin.simulation.template import ScenarioTemplate
from ...twin.simulation.vector import VectorSimulator
from ...twin.solver.tape import refuse_if_too_large

_MOST_LANES = 64


class PlayedStep(NamedTuple):
    """The lanes that have just played a step that counts."""

    lanes: NDArray[np.int64]
    episodes: NDArray[np.int64]  # each one's place among the seeds
    is_over: NDArray[np.bool_]


def lanes_for(episodes: int) -> int:
    """Return lanes that share the episodes evenly."""
    return math.ceil(episodes / math.ceil(episodes / _MOST_LANES)) if episodes else 1


def play(
    core: EnvCore,
    seeds: Sequence[int],
    progress: Progress | None = None,
    to_the_end: bool = False,
    seated: Callable[[Integers], None] | None = None,
) -> Iterator[PlayedStep]:
    """Play each seed once, and yield after each step. With `to_the_end`, only time ends a run.

    `seated` is told each lane's place among the seeds, whenever that has changed.
    """
    episodes, values = np.arange(core.lanes), core.table.values
    due, begun, ended = episodes.copy(), core.lanes, 0
    while ended < len(seeds):
        if len(due):  # a lane with nothing left to do repeats a seed
            core.reset(due.tolist(), [seeds[k % len(seeds)] for k in episodes[due]], None)
            if seated:
                seated(episodes % len(seeds))
        core.step()
        is_over = values[:, STEPS_LEFT] <= 0 if to_the_end else core.endings != RUNNING
        lanes, due = np.flatnonzero(episodes < len(seeds)), np.flatnonzero(is_over)
        yield PlayedStep(lanes, episodes[lanes], is_over[lanes])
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
    """Run a scenario in which its `agents` play."""
    with template.document.locating():
        refuse_if_too_large(len(seeds) * bytes_a_run(template.draw(0)))
    core, found = core_of_scenario(template, lanes_for(len(seeds)), workers), {}
    assert isinstance(core.plants, VectorSimulator)
    for step in play(core, seeds, progress, to_the_end=True):
        for lane, k in zip(step.lanes[step.is_over], step.episodes[step.is_over], strict=True):
            recording = core.plants.recording(lane)
            agents = template.draw(seeds[k]).scenario.agents
            notes = [f"The {x} was {getattr(agents, x) or 'idle'}." for x in roles_in(template)]
            found[k] = dataclasses.replace(
                recording, notes=(*recording.notes, *notes, *core.task.notes)
            )
    return [found[k] for k in sorted(found)]
