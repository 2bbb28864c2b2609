"""Observers on an environment that is already made."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box

from ...twin.core.errors import InputError
from ..core.signal_table import Vector
from ..core.verdicts import Verdicts
from .single import TaskEnv


class Observed(gymnasium.Wrapper[Vector, Any, Vector, Any], gymnasium.utils.RecordConstructorArgs):
    """Adds observers' verdicts to `info`, and with `verdicts=True` to the observation."""

    def __init__(
        self, env: gymnasium.Env[Vector, Any], observers: Any, verdicts: bool = False
    ) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(
            self, observers=observers, verdicts=verdicts, _disable_deepcopy=True
        )
        super().__init__(env)
        if not isinstance(env.unwrapped, TaskEnv):
            raise InputError("Observed wraps one gridtwin environment; others take `observers`")
        self._core = env.unwrapped.core
        self._verdicts, self._is_shown = Verdicts(self._core.task.template, 1, observers), verdicts
        self.observation_names = (
            env.get_wrapper_attr("observation_names") + self._verdicts.labels * verdicts
        )
        if verdicts and isinstance(space := env.observation_space, Box):
            zeros = np.zeros(len(self._verdicts.labels), np.float32)
            self.observation_space = Box(
                np.append(space.low, zeros), np.append(space.high, zeros + 1)
            )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Vector, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._verdicts.restart(self._core.plants, [0])
        return self._told(observation, info)

    def step(self, action: Any) -> tuple[Vector, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._verdicts.update(self._core.plants, self._core.times_s)
        observation, info = self._told(observation, info)
        return observation, reward, terminated, truncated, info

    def _told(self, observation: Vector, info: dict[str, Any]) -> tuple[Vector, dict[str, Any]]:
        if self._is_shown:
            observation = np.concatenate(
                [observation, self._verdicts.numbers()[0]], dtype=np.float32
            )
        return observation, info | {
            "verdicts": info.get("verdicts", {}) | self._verdicts.info_of(0)
        }
