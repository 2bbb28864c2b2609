"""What every interface offers beside stepping."""

import copy
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from gymnasium.error import ResetNeeded
from numpy.typing import NDArray

from ...twin.core.errors import InputError
from ...twin.simulation.recording.recording import Recording
from ...twin.simulation.twin import Twin
from ...twin.simulation.vector import VectorSimulator
from ..core.agent_slices import AgentSlice
from ..core.building import core_for
from ..core.env_core import EnvCore
from ..core.export import write_episode
from ..core.registry import TaskSource
from ..core.signal_table import OUT_OF_TIME, REASONS, Vector

RENDER_MODES = ["rgb_array"]


class Adapter:
    """The base of every interface. It forks, records, exports and draws the core's episodes."""

    core: EnvCore
    render_mode: str | None

    def _open(self, core: EnvCore, render_mode: str | None) -> dict[str, Any]:
        """Take the core, and return what the adapter's `metadata` should say of it."""
        if render_mode not in (None, *RENDER_MODES):
            raise InputError(f"render_mode is {render_mode!r}, but can only be rgb_array")
        self.core, self.render_mode = core, render_mode
        return {
            "render_modes": RENDER_MODES,
            "render_fps": max(min(round(1 / self.interval_s), 50), 1),
        }

    @property
    def interval_s(self) -> float:
        """The simulated time of one step."""
        return self.core.task.interval_s

    @property
    def twin(self) -> Twin | None:
        """The running episode, where there is one lane."""
        if self.core.lanes > 1:
            raise InputError("several lanes have no one twin; use recording(lane)")
        return None if self.core.seeds[0] is None else self._simulator(0).twin()

    def fork(self) -> Self:
        """Return an independent environment in the same state, with the same future."""
        return copy.deepcopy(self)

    def recording(self, lane: int = 0) -> Recording:
        """Return a lane's episode so far."""
        return self._simulator(lane).recording(lane)

    def export(self, path: str | PathLike[str], lane: int = 0) -> None:
        """Write a lane's episode so far, as a scenario that replays it or as a recording."""
        if Path(path).suffix.lower() in (".yaml", ".yml"):
            write_episode(self.core.task.template, self._simulator(lane), lane, Path(path))
        else:
            self.recording(lane).save(path)

    def _simulator(self, lane: int) -> VectorSimulator:
        if not 0 <= lane < self.core.lanes:
            raise InputError(f"lane is {lane}, but there are {self.core.lanes}, counted from 0")
        self._check_started()
        if not isinstance(self.core.plants, VectorSimulator):
            raise InputError("only a simulated plant has a twin and a recording")
        return self.core.plants

    def _frame(self, lane: int) -> NDArray[np.uint8]:
        from ..core.rendering import frame

        return frame(self.recording(lane), self.core.task)

    def _check_ready(self) -> None:
        if not self.core.is_ready:
            raise ResetNeeded("call reset before step, and again when an episode has ended")

    def _check_started(self) -> None:
        if None in self.core.seeds:
            raise ResetNeeded("call reset first")

    def _scripted(self, agent: AgentSlice, name: str) -> Any:
        self._check_started()
        return self.core.scripted(agent, name)

    def _first_info(self, lane: int) -> dict[str, Any]:
        verdicts = self.core.task.verdicts
        return {"seed": self.core.seeds[lane]} | (
            {"verdicts": verdicts.info_of(lane)} if verdicts else {}
        )

    def _ending(self, lane: int) -> tuple[bool, bool, str]:
        """Return whether a lane is terminated, whether it is truncated, and why."""
        code = int(self.core.endings[lane])
        return code > OUT_OF_TIME, code == OUT_OF_TIME, REASONS[code]


class SingleAgentAdapter(Adapter):
    """An adapter for one agent. Scripts or frozen policies play any others."""

    def _open_task(
        self, task: TaskSource, lanes: int, render_mode: str | None, options: dict[str, Any]
    ) -> dict[str, Any]:
        metadata = self._open(core_for(task, lanes, **options), render_mode)
        if len(free := self.core.free_agents) != 1:
            cause = "name all but one in its `opponents`, or make it with parallel_env"
            raise InputError(f"{self.core.task.name} has {len(free)} agents to play; {cause}")
        (self.agent,) = free
        self.action_names = list(self.agent.action_names)
        self.observation_names = list(self.agent.observation_names)
        return metadata


class VectorAdapter(SingleAgentAdapter):
    """An adapter whose arrays have a row for each lane."""

    def _observations(self) -> Vector:
        return np.ascontiguousarray(self.core.observations[:, self.agent.observations])

    def scripted_action(self, script: str = "rule") -> Any:
        """Return what a script would do now in each lane."""
        return self._scripted(self.agent, script)
