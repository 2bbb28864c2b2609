"""Users' weights for a task's terms, and their own reward functions."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...twin.core.arrays import Floats
from ...twin.core.errors import InputError, ScenarioError, suggest
from ...twin.simulation.vector_plant import VectorPlant
from .agent_slices import AgentSlice
from .signal_table import Vector
from .task import Task

Reward = Callable[["RewardContext"], Any]


def weights_of(task: Task) -> Floats:
    terms = [term for spec in task.specs for term in spec.terms]
    given = {f"reward_{k.removeprefix('reward_')}": x for k, x in task.settings.weights.items()}
    known = dict.fromkeys(term.name for term in terms)
    for name in given.keys() - known:
        raise ScenarioError(("weights",), f"there is no term {name!r}{suggest(name, known)}")
    return np.array([math.copysign(given.get(x.name, x.weight), x.weight) for x in terms])


class RewardContext:
    """What a reward function is given. Every array has one row for each lane."""

    def __init__(
        self,
        plants: VectorPlant,
        agent: AgentSlice,
        time_s: Floats,
        actions: Floats,
        observations: Vector,
        scores: Floats,
    ) -> None:
        self._plants, self.agent, self.time_s = plants, agent.name, time_s
        self.terms = dict(zip(agent.term_names, scores[:, agent.terms].T, strict=True))
        self.action = agent.as_action(actions)
        self.observation = observations[:, agent.observations]

    def read(self, signal: str, truth: bool = False) -> Floats:
        return self._plants.read((f"{'truth' if truth else 'received'}:{signal}",))[:, 0]

    def judged_by(self, reward: Reward) -> Floats:
        rewards = np.asarray(reward(self), float)
        if rewards.shape not in ((), self.time_s.shape) or not np.isfinite(rewards).all():
            raise InputError(f"a reward is one finite number for each lane, not {rewards!r:.200}")
        return rewards
