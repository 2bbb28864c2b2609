"""Fewer actions and observations for the duel's learners.

Random offsets on every signal raise an alarm at once, so an attacker that explores them learns
nothing. And only some of a defender's choices matter. Each therefore acts along
a few directions, which its policy keeps, so that it plays the whole duel all the same.
"""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from scipy.linalg import orth
from stable_baselines3.common.vec_env import VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from ...envs.adapters.sb3 import TaskVecEnv
from ...envs.policies.policy import Policy
from ...envs.tasks.duel import Duel
from ...twin.core.arrays import Floats
from ...twin.simulation.twin import Twin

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
    """Actions, from `low` to 1, weigh the rows of a basis. Only what `patterns` names is seen."""

    def __init__(
        self, env: TaskVecEnv, rows: Iterable[Floats], patterns: list[str], low: float
    ) -> None:
        self._env, self.basis = env, np.array([row for row in rows if row.any()], np.float32)
        self.observation_names, self.action_names = env.observation_names, env.action_names
        self._is_seen = np.array(
            [any(fnmatchcase(x, p) for p in patterns) for x in self.observation_names]
        )
        super().__init__(env, action_space=Box(low, 1.0, (len(self.basis),), np.float32))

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


class FocusedAttacker(Focused):
    def __init__(self, env: TaskVecEnv) -> None:
        task, signals = env.arena.task, env.action_names
        twin, places = Twin(task.template), [task.scenario.signal_position(x) for x in signals]
        sizes = task.settings.size_pu * twin.recording().full_scale[*np.transpose(places)]
        rows = _attacks(unseen_offsets(twin, signals, sizes), *_channels_and_readings(env))
        super().__init__(env, rows, ["*.v_v", "*.f_hz", "alarm*", "detected"], low=-1.0)


class FocusedDefender(Focused):
    """It trusts or replaces each voltage and frequency, and all that the controller reads.

    It never holds: the controller would integrate one sample's noise for as long. False powers on
    other links are left to the shadow, which has nothing to go by without any.
    """

    def __init__(self, env: TaskVecEnv) -> None:
        (channels, is_read), verdicts = _channels_and_readings(env), env.arena.task.verdicts
        rows = np.diag(is_read | np.isin(channels, ("v_v", "f_hz")))
        # Powers would only be learnt by heart.
        patterns = ["*.v_v", "*.f_hz", "score.*", "suspect.*", "alarm*"]
        super().__init__(env, rows, patterns + (verdicts.labels if verdicts else []), low=0.0)

    def false_signals(self) -> Any:
        task = self._env.arena.task
        assert isinstance(task, Duel)
        return task.false_signals() @ self.basis.T


def _channels_and_readings(env: TaskVecEnv) -> tuple[Any, Any]:
    """Return each action's channel, and whether the controller reads its link."""
    controller = env.arena.task.scenario.controller
    links, channels = np.array([signal.split(".") for signal in env.action_names]).T
    return channels, links == (controller.sensor if controller else "")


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
