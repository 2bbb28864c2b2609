"""Stable-Baselines3's vector adapter, on the solver's lanes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from ..core.registry import TaskSource
from ..core.signal_table import RUNNING, Vector
from ..core.verdicts import of_lane
from .adapter import VectorAdapter


class LaneVecEnv(VecEnv):
    """Lanes that are one object, and so share attributes and methods."""

    def close(self) -> None:
        """There is nothing to release."""

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        setattr(self, attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        return [getattr(self, method_name)(*args, **kwargs)] * len(list(self._get_indices(indices)))

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]


class TaskVecEnv(VectorAdapter, LaneVecEnv):
    """After `seed(s)`, lane i behaves as a single environment that was reset with `s + i`."""

    def __init__(
        self, task: TaskSource, num_envs: int = 1, render_mode: str | None = None, **options: Any
    ) -> None:
        metadata, self.num_envs = self._open_task(task, num_envs, render_mode, options), num_envs
        VecEnv.__init__(self, num_envs, self.agent.observation_space(), self.agent.action_space())
        self.metadata = metadata
        self._rng = np.random.default_rng()

    def reset(self) -> Vector:
        self._restart(list(range(self.num_envs)), self._seeds)
        self._reset_seeds()
        self._reset_options()
        return self._observations()

    def step_async(self, actions: Any) -> None:
        self._check_ready()
        self.core.put(self.agent, actions, (self.num_envs,))

    def step_wait(self) -> VecEnvStepReturn:
        core, agent = self.core, self.agent
        has_ended = core.step()
        names, dones = [*agent.term_names, "TimeLimit.truncated"], core.endings != RUNNING
        infos = [dict(zip(names, [*x, False])) for x in core.scores[:, agent.terms].tolist()]  # noqa: B905
        if core.task.verdicts:
            verdicts = core.task.verdicts.info()
            for lane, info in enumerate(infos):
                info["verdicts"] = of_lane(verdicts, lane)
        if has_ended:
            lanes, last = np.flatnonzero(dones).tolist(), self._observations()
            for lane in lanes:
                _, infos[lane]["TimeLimit.truncated"], infos[lane]["reason"] = self._ending(lane)
                infos[lane]["terminal_observation"] = last[lane]
            self._restart(lanes, [None] * len(lanes))
        return self._observations(), core.scores[:, agent.reward].astype(np.float32), dones, infos

    def _restart(self, lanes: list[int], seeds: Sequence[int | None]) -> None:
        self.core.reset(lanes, seeds, self._rng)
        for lane in lanes:
            self.reset_infos[lane] = self._first_info(lane)

    def get_images(self) -> list[NDArray[np.uint8]]:
        return [self._frame(lane) for lane in range(self.num_envs)]

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        """`recording` and `export` are called for each lane."""
        if method_name not in ("recording", "export"):
            return super().env_method(method_name, *args, indices=indices, **kwargs)
        method = getattr(self, method_name)
        return [method(*args, lane=lane, **kwargs) for lane in self._get_indices(indices)]
