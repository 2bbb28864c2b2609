"""The PettingZoo faces."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Space
from gymnasium.utils import seeding
from numpy.typing import NDArray
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils import parallel_to_aec

from ...twin.core.errors import InputError, suggest
from ..catalogue import GAMES
from ..core.env_core import EnvCore
from ..core.signal_table import BOUND, Vector
from ..core.state import GlobalState
from .adapter import Adapter

Each = dict[str, Any]


class ParallelTaskEnv(Adapter, ParallelEnv[str, Vector, Any]):  # type: ignore[misc]
    """docs/environments.md lists the options. `players` gives seats to scripts or policies."""

    def __init__(self, name: str, render_mode: str | None = None, **options: Any) -> None:
        if name not in GAMES:
            raise InputError(f"no game is named {name!r}{suggest(name, GAMES)}")
        self.metadata = self._open(EnvCore(GAMES[name], **options), render_mode)
        self.metadata |= {"name": f"gridtwin_{name}_v0", "is_parallelizable": True}
        self._chairs = {chair.name: chair for chair in self.arena.agents}
        if not self._chairs:
            raise InputError("players takes every seat, so no agent is left")
        self.possible_agents = list(self._chairs)
        self.agents: list[str] = []
        self.action_spaces = {name: x.action_space() for name, x in self._chairs.items()}
        self.observation_spaces = {name: x.observation_space() for name, x in self._chairs.items()}
        self.action_names = {name: list(x.action_names) for name, x in self._chairs.items()}
        self.observation_names = {
            name: list(x.observation_names) for name, x in self._chairs.items()
        }
        self._state = GlobalState(self.arena)
        self.state_names = self._state.names
        self.state_space = Box(-BOUND, BOUND, (len(self.state_names),), np.float32)
        self.np_random, _ = seeding.np_random()

    def action_space(self, agent: str) -> Space[Any]:
        return self.action_spaces[agent]

    def observation_space(self, agent: str) -> Space[Any]:
        return self.observation_spaces[agent]

    def reset(self, seed: int | None = None, options: Each | None = None) -> tuple[Each, Each]:
        self.arena.reset([0], [seed], self.np_random)
        self.agents = list(self.possible_agents)
        return self._observations(), {agent: self._first_info(0) for agent in self.agents}

    def step(self, actions: Mapping[str, Any]) -> tuple[Each, Each, Each, Each, Each]:
        arena, chairs = self.arena, self._chairs
        self._check_ready()
        if not isinstance(actions, Mapping) or actions.keys() != chairs.keys():
            raise InputError(f"actions are a dict with one for each of {', '.join(chairs)}")
        for name, chair in chairs.items():
            arena.put(chair, actions[name])
        has_ended = arena.step()
        scores, rewards, infos = arena.scores.tolist()[0], {}, {}
        for name, chair in chairs.items():
            rewards[name] = scores[chair.reward]
            infos[name] = dict(zip(chair.term_names, scores[chair.terms]))  # noqa: B905
            if arena.task.verdicts:
                infos[name]["verdicts"] = arena.task.verdicts.info_of(0)
        terminated = truncated = False
        if has_ended:
            (terminated, truncated, reason), arena.is_ready, self.agents = (
                self._ending(0),
                False,
                [],
            )
            for info in infos.values():
                info["reason"] = reason
        endings = dict.fromkeys(chairs, terminated), dict.fromkeys(chairs, truncated)
        return self._observations(), rewards, *endings, infos

    def _observations(self) -> Each:
        row = self.arena.observations[0]
        return {name: row[chair.observations] for name, chair in self._chairs.items()}

    def scripted_actions(self, script: str = "rule") -> Each:
        """Return what a script would do now for each agent."""
        return {name: self._scripted(chair, script)[0] for name, chair in self._chairs.items()}

    def state(self) -> Vector:
        """Return the truth, which `state_names` names. It is for critics, never for policies."""
        self._check_started()
        return self._state.of(self.arena)[0]  # type: ignore[no-any-return]

    def render(self) -> NDArray[np.uint8] | None:
        return self._frame(0) if self.render_mode else None

    def close(self) -> None:
        """There is nothing to release."""


def parallel_env(name: str, **options: Any) -> ParallelTaskEnv:
    """Return the game `duel` or `cooperative`, in which all agents act at once."""
    return ParallelTaskEnv(name, **options)


def aec_env(name: str, **options: Any) -> AECEnv:
    """Return a game in which agents act in turn. Time passes when the last one has."""
    return parallel_to_aec(ParallelTaskEnv(name, **options))
