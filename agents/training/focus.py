"""Learning with the fewer actions and observations of a task's `Focus`.

The policy keeps the directions, so that it plays the whole task all the same.
"""

from fnmatch import fnmatchcase
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from stable_baselines3.common.vec_env import VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from ...envs.adapters.sb3 import TaskVecEnv
from ...envs.core.task import Focus
from ...envs.policies.policy import Policy


class Focused(VecEnvWrapper):
    """An environment whose actions weigh a focus's directions, and which hides other entries."""

    def __init__(self, env: TaskVecEnv, focus: Focus) -> None:
        self._env, self.focus = env, focus
        self.basis = np.array([row for row in focus.directions if row.any()], np.float32)
        self.observation_names, self.action_names = env.observation_names, env.action_names
        self._is_seen = np.array(
            [any(fnmatchcase(x, p) for p in focus.observed) for x in self.observation_names]
        )
        super().__init__(env, action_space=Box(focus.low, 1.0, (len(self.basis),), np.float32))

    def scripted_action(self, script: str = "rule") -> Any:
        """Return the nearest to what a script would do."""
        return self._env.scripted_action(script) @ np.linalg.pinv(self.basis)

    def reset(self) -> Any:
        return self.venv.reset() * self._is_seen

    def step_async(self, actions: Any) -> None:
        self.venv.step_async(actions @ self.basis)

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, dones, infos = self.venv.step_wait()
        for lane in np.flatnonzero(dones):
            infos[lane]["terminal_observation"] = (
                infos[lane]["terminal_observation"] * self._is_seen
            )
        return observations * self._is_seen, rewards, dones, infos

    def widened(self, policy: Policy) -> Policy:
        """Return a policy that was learnt here as one of the whole task."""
        arrays = {"basis": self.basis, "weight0": policy.arrays["weight0"] * self._is_seen}
        header = policy.header.model_copy(update={"action_shape": [len(self.action_names)]})
        return Policy(header, policy.arrays | arrays)
