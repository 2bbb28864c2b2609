"""The Gymnasium adapter."""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from ...twin.scenario.document import ScenarioSource
from ..core.registry import TaskSource
from ..core.signal_table import Vector
from .adapter import RENDER_MODES, SingleAgentAdapter


class TaskEnv(SingleAgentAdapter, gymnasium.Env[Vector, Any]):
    """A task, by name or as a class, as a Gymnasium environment (docs/studies/environments.md)."""

    metadata = {"render_modes": RENDER_MODES}  # noqa: RUF012

    def __init__(self, task: TaskSource, render_mode: str | None = None, **options: Any) -> None:
        self.metadata = self._open_task(task, 1, render_mode, options)
        self.action_space = self.agent.action_space()
        self.observation_space = self.agent.observation_space()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Vector, dict[str, Any]]:
        super().reset(seed=seed)
        self.core.reset([0], [seed], self.np_random)
        return self.core.observations[0, self.agent.observations], self._first_info(0)

    def step(self, action: Any) -> tuple[Vector, float, bool, bool, dict[str, Any]]:
        core, agent = self.core, self.agent
        self._check_ready()
        core.put(agent, action)
        has_ended = core.step()
        scores = core.scores.tolist()[0]
        info = dict(zip(agent.term_names, scores[agent.terms]))  # noqa: B905
        terminated = truncated = False
        if core.task.verdicts:
            info["verdicts"] = core.task.verdicts.info_of(0)
        if has_ended:
            (terminated, truncated, info["reason"]), core.is_ready = self._ending(0), False
        observation = core.observations[0, agent.observations]
        return observation, scores[agent.reward], terminated, truncated, info

    def scripted_action(self, script: str = "rule") -> Any:
        """Return what a script would do now: `rule`, the rule-based policy, or `idle`."""
        return self._scripted(self.agent, script)[0]

    def render(self) -> NDArray[np.uint8] | None:
        return self._frame(0) if self.render_mode else None


class ControlEnv(TaskEnv):
    """Control-v0 on a scenario, without Gymnasium's wrappers."""

    def __init__(self, scenario: ScenarioSource | None = None, **options: Any) -> None:
        super().__init__("Control-v0", scenario=scenario, **options)
