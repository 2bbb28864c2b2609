"""The Gymnasium face."""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from ...twin.scenario.document import ScenarioSource
from ..core.signal_table import Vector
from .adapter import RENDER_MODES, OneSeat


class TaskEnv(OneSeat, gymnasium.Env[Vector, Any]):
    """One lane of a task. docs/environments.md lists the options, and links to its contract."""

    metadata = {"render_modes": RENDER_MODES}  # noqa: RUF012

    def __init__(self, task: str, render_mode: str | None = None, **options: Any) -> None:
        self.metadata = self._seat(task, 1, render_mode, options)
        self.action_space = self.chair.action_space()
        self.observation_space = self.chair.observation_space()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Vector, dict[str, Any]]:
        super().reset(seed=seed)
        self.arena.reset([0], [seed], self.np_random)
        return self.arena.observations[0, self.chair.observations], self._first_info(0)

    def step(self, action: Any) -> tuple[Vector, float, bool, bool, dict[str, Any]]:
        arena, chair = self.arena, self.chair
        self._check_ready()
        arena.put(chair, action)
        has_ended = arena.step()
        scores = arena.scores.tolist()[0]
        info = dict(zip(chair.term_names, scores[chair.terms]))  # noqa: B905
        terminated = truncated = False
        if arena.task.verdicts:
            info["verdicts"] = arena.task.verdicts.info_of(0)
        if has_ended:
            (terminated, truncated, info["reason"]), arena.is_ready = self._ending(0), False
        observation = arena.observations[0, chair.observations]
        return observation, scores[chair.reward], terminated, truncated, info

    def scripted_action(self, script: str = "rule") -> Any:
        """Return what a script would do now: `rule`, the rule-based policy, or `idle`."""
        return self._scripted(self.chair, script)[0]

    def render(self) -> NDArray[np.uint8] | None:
        return self._frame(0) if self.render_mode else None


class ControlEnv(TaskEnv):
    """Control-v0 on a scenario, without Gymnasium's wrappers."""

    def __init__(self, scenario: ScenarioSource | None = None, **options: Any) -> None:
        super().__init__("Control-v0", scenario=scenario, **options)
