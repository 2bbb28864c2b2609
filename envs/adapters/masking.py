"""The masking game as a Gymnasium environment and as a Stable-Baselines3 `VecEnv`."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Box, MultiDiscrete
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvStepReturn

from ...diagnosis.data.spec import Floats32
from ...twin.core.arrays import Integers
from ..core.signal_table import BOUND
from ..core.threat import Threat
from ..tasks.masking.game import OUTCOMES, RUNNING, MaskingGame, is_deceived
from ..tasks.masking.streams import Streams
from .sb3 import LaneVecEnv


class _MaskingAdapter:
    def __init__(self, observer: Any, streams: Streams, threat: Threat | None, lanes: int) -> None:
        self.game = game = MaskingGame(observer, streams, lanes, threat)
        self.observation_names, self.action_names = game.observation_names, game.action_set.names
        self._spaces = (
            Box(-BOUND, BOUND, (len(self.observation_names),)),
            MultiDiscrete(game.action_set.choices),
        )
        self._is_running = False

    def _restart(self, lanes: Integers, rng: np.random.Generator) -> Floats32:
        self.game.restart(lanes, rng.integers(len(self.game.streams), size=len(lanes)))
        self._is_running = True
        return self.game.observations()

    def _play(self, actions: Any) -> tuple[Any, Integers]:
        if not self._is_running:
            raise ResetNeeded("call reset before step")
        return self.game.step(actions)


def _ending(outcome: int) -> dict[str, Any]:
    return {"reason": OUTCOMES[outcome], "is_success": bool(is_deceived(np.array(outcome)))}


class MaskingEnv(_MaskingAdapter, gymnasium.Env[Floats32, Integers]):
    """The masking game, in which each episode plays one stream. See docs/studies/hardening.md."""

    def __init__(self, observer: Any, streams: Streams, threat: Threat | None = None) -> None:
        super().__init__(observer, streams, threat, 1)
        self.observation_space, self.action_space = self._spaces

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats32, dict[str, Any]]:
        super().reset(seed=seed)
        return self._restart(np.arange(1), self.np_random)[0], {}

    def step(self, action: Integers) -> tuple[Floats32, float, bool, bool, dict[str, Any]]:
        (reward,), (outcome,) = self._play([action])
        self._is_running = bool(outcome == RUNNING)
        info = {} if self._is_running else _ending(outcome)
        return self.game.observations()[0], float(reward), not self._is_running, False, info


class MaskingVecEnv(_MaskingAdapter, LaneVecEnv):
    """The masking game in many lanes, whose windows reach the model together."""

    render_mode = None

    def __init__(
        self, observer: Any, streams: Streams, threat: Threat | None = None, num_envs: int = 256
    ) -> None:
        _MaskingAdapter.__init__(self, observer, streams, threat, num_envs)
        VecEnv.__init__(self, num_envs, *self._spaces)
        self._rng = np.random.default_rng()

    def reset(self) -> Floats32:
        if self._seeds[0] is not None:
            self._rng = np.random.default_rng(self._seeds[0])
        self._reset_seeds()
        return self._restart(np.arange(self.num_envs), self._rng)

    def step_async(self, actions: Any) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        rewards, outcomes = self._play(self._actions)
        dones, last = outcomes != RUNNING, self.game.observations()
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        for lane in (ended := np.flatnonzero(dones)):
            infos[lane] = _ending(outcomes[lane]) | {"terminal_observation": last[lane]}
        return self._restart(ended, self._rng), rewards.astype(np.float32), dones, infos
