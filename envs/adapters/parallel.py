"""The PettingZoo adapters."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Space
from gymnasium.utils import seeding
from numpy.typing import NDArray
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils import parallel_to_aec

from ...twin.core.code import Code, load_code
from ...twin.core.errors import InputError
from ..core.env_core import EnvCore
from ..core.registry import TaskSource, short_name, task_of
from ..core.signal_table import BOUND, Vector
from ..core.state import GlobalState
from .adapter import Adapter

Each = dict[str, Any]


class ParallelTaskEnv(Adapter, ParallelEnv[str, Vector, Any]):  # type: ignore[misc]
    """A task as a PettingZoo environment. `players` gives agents to scripts or policies."""

    def __init__(
        self, name: TaskSource, render_mode: str | None = None, code: Code = None, **options: Any
    ) -> None:
        load_code(code)
        kind = task_of(name)
        self.metadata = self._open(EnvCore(kind, **options), render_mode)
        self.metadata |= {"name": f"gridtwin_{short_name(kind.name)}_v0", "is_parallelizable": True}
        self._slices = {own.name: own for own in self.core.free_agents}
        if not self._slices:
            raise InputError("players takes every agent, so none is left to play")
        self.possible_agents = list(self._slices)
        self.agents: list[str] = []
        self.action_spaces = {name: x.action_space() for name, x in self._slices.items()}
        self.observation_spaces = {name: x.observation_space() for name, x in self._slices.items()}
        self.action_names = {name: list(x.action_names) for name, x in self._slices.items()}
        self.observation_names = {
            name: list(x.observation_names) for name, x in self._slices.items()
        }
        self._state = GlobalState(self.core)
        self.state_names = self._state.names
        self.state_space = Box(-BOUND, BOUND, (len(self.state_names),), np.float32)
        self.np_random, _ = seeding.np_random()

    def action_space(self, agent: str) -> Space[Any]:
        return self.action_spaces[agent]

    def observation_space(self, agent: str) -> Space[Any]:
        return self.observation_spaces[agent]

    def reset(self, seed: int | None = None, options: Each | None = None) -> tuple[Each, Each]:
        self.core.reset([0], [seed], self.np_random)
        self.agents = list(self.possible_agents)
        return self._observations(), {agent: self._first_info(0) for agent in self.agents}

    def step(self, actions: Mapping[str, Any]) -> tuple[Each, Each, Each, Each, Each]:
        core, slices = self.core, self._slices
        self._check_ready()
        if not isinstance(actions, Mapping) or actions.keys() != slices.keys():
            raise InputError(f"actions are a dict with one for each of {', '.join(slices)}")
        for name, own in slices.items():
            core.put(own, actions[name])
        has_ended = core.step()
        scores, rewards, infos = core.scores.tolist()[0], {}, {}
        for name, own in slices.items():
            rewards[name] = scores[own.reward]
            infos[name] = dict(zip(own.term_names, scores[own.terms]))  # noqa: B905
            if core.task.verdicts:
                infos[name]["verdicts"] = core.task.verdicts.info_of(0)
        terminated = truncated = False
        if has_ended:
            terminated, truncated, reason = self._ending(0)
            core.is_ready = False
            self.agents = []
            for info in infos.values():
                info["reason"] = reason
        endings = dict.fromkeys(slices, terminated), dict.fromkeys(slices, truncated)
        return self._observations(), rewards, *endings, infos

    def _observations(self) -> Each:
        row = self.core.observations[0]
        return {name: row[own.observations] for name, own in self._slices.items()}

    def scripted_actions(self, script: str = "rule") -> Each:
        """Return what a script would do now for each agent."""
        return {name: self._scripted(own, script)[0] for name, own in self._slices.items()}

    def state(self) -> Vector:
        """Return the truth, which `state_names` names. It is for critics, never for policies."""
        self._check_started()
        return self._state.of(self.core)[0]  # type: ignore[no-any-return]

    def render(self) -> NDArray[np.uint8] | None:
        return self._frame(0) if self.render_mode else None

    def close(self) -> None:
        """There is nothing to release."""


def parallel_env(name: TaskSource, **options: Any) -> ParallelTaskEnv:
    """Return a game such as `duel`, or any other task, in which all agents act at once."""
    return ParallelTaskEnv(name, **options)


def aec_env(name: TaskSource, **options: Any) -> AECEnv:
    """Return a game in which agents act in turn. Time passes when the last one has."""
    return parallel_to_aec(ParallelTaskEnv(name, **options))
