"""Fewer actions and observations for the duel's learners.

Random offsets on every signal raise an alarm at once, so an attacker that explores them learns
nothing. And only a few of a defender's choices reach the controller. Each therefore acts along
a few directions, which its policy keeps, so that it plays the whole duel all the same.
"""

from fnmatch import fnmatchcase
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from scipy.linalg import orth
from stable_baselines3.common.vec_env import VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from ..envs.board import Floats
from ..envs.policy import Policy
from ..envs.sb3 import TaskVecEnv
from ..envs.task import LEVELS
from ..twin.live import Twin

_UNNOTICED = 1.0  # deviations of residual, from a whole offset along one direction
_ALONE_PU = 0.1  # of a whole offset: about what one voltage can be off unnoticed


def unseen_offsets(twin: Twin, signals: list[str], sizes: Floats) -> Floats:
    """Return the projection of offsets, in units of `sizes`, on those that leave no residual."""
    estimator = twin.estimator
    places = np.array(estimator.signals)[:, None] == np.array(signals)
    moves = estimator.combination @ (places * sizes) / estimator.sigma[:, None]
    explained = orth(estimator.model.predict(estimator.model.flat)[1] / estimator.sigma[:, None])
    _, residuals, directions = np.linalg.svd(moves - explained @ (explained.T @ moves))
    seen = directions[: np.count_nonzero(residuals > _UNNOTICED)]
    return np.asarray(np.eye(len(signals)) - seen.T @ seen)


class Focused(VecEnvWrapper):
    def __init__(self, env: TaskVecEnv, seat: str) -> None:
        task, signals = env.arena.task, env.action_names
        controller, (links, channels) = task.scenario.controller, _parts(signals)
        is_read = links == (controller.sensor if controller else "")
        if seat == "attacker":
            twin = Twin(task.study)
            places = np.transpose([task.scenario.signal_position(x) for x in signals])
            sizes = task.settings.size_pu * twin.recording().full_scale[*places]
            rows = _attacks(unseen_offsets(twin, signals, sizes), channels, is_read)
            patterns = ["*.v_v", "*.f_hz", "alarm*", "detected"]
        else:
            rows = [channels == c for c in LEVELS]
            rows += [is_read & (channels == c) for c in ("v_v", "f_hz")]
            # Powers and their own last choices would only be learnt by heart.
            patterns = ["*.v_v", "*.f_hz", "score.*", "suspect.*", "alarm*"]
            patterns += [f"{x}*" for x in (task.verdicts.labels if task.verdicts else [])]
        self.basis = np.array([row for row in rows if row.any()], np.float32)
        self.observation_names, self.action_names = env.observation_names, signals
        self._is_seen = np.array(
            [any(fnmatchcase(x, p) for p in patterns) for x in self.observation_names]
        )
        super().__init__(env, action_space=Box(-1.0, 1.0, (len(self.basis),), np.float32))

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


def _parts(signals: list[str]) -> Any:
    return np.array([signal.split(".") for signal in signals]).T


def _attacks(unseen: Floats, channels: Any, is_read: Any) -> list[Floats]:
    """All voltages together, the controller's own readings, all frequencies, and every
    false flow that fits the network."""
    together = unseen @ (channels == "v_v")
    flows = unseen * np.isin(channels, ("p_w", "q_var"))
    directions, sizes, _ = np.linalg.svd(
        flows - np.outer(together, together @ flows) / max(together @ together, 1e-9)
    )
    stealthy = [x / max(np.abs(x).max(), 0.1) for x in (together, *directions.T[sizes > 0.5])]
    is_frequency = channels == "f_hz"
    own = [_ALONE_PU * (is_read & (channels == "v_v")), 0.5 * (is_read & is_frequency)]
    return [stealthy[0], *own, is_frequency, *(0.5 * x for x in stealthy[1:])]
