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
from ..catalogue import arena_for
from ..core.agent_slices import AgentSlice
from ..core.env_core import EnvCore
from ..core.export import write_episode
from ..core.signal_table import OUT_OF_TIME, REASONS, Vector

RENDER_MODES = ["rgb_array"]


class Adapter:
    arena: EnvCore
    render_mode: str | None

    def _open(self, arena: EnvCore, render_mode: str | None) -> dict[str, Any]:
        """Take the arena, and return what the face's `metadata` should say of it."""
        if render_mode not in (None, *RENDER_MODES):
            raise InputError(f"render_mode is {render_mode!r}, but can only be rgb_array")
        self.arena, self.render_mode = arena, render_mode
        return {
            "render_modes": RENDER_MODES,
            "render_fps": max(min(round(1 / self.interval_s), 50), 1),
        }

    @property
    def interval_s(self) -> float:
        """The simulated time of one step."""
        return self.arena.task.interval_s

    @property
    def twin(self) -> Twin | None:
        """The running episode, where there is one lane."""
        if self.arena.lanes > 1:
            raise InputError("several lanes have no one twin; use recording(lane)")
        return None if self.arena.seeds[0] is None else self._fleet(0).twin()

    def fork(self) -> Self:
        """Return an independent environment in the same state, with the same future."""
        return copy.deepcopy(self)

    def recording(self, lane: int = 0) -> Recording:
        """Return a lane's episode so far."""
        return self._fleet(lane).recording(lane)

    def export(self, path: str | PathLike[str], lane: int = 0) -> None:
        """Write a lane's episode so far, as a scenario that replays it or as a recording."""
        if Path(path).suffix.lower() in (".yaml", ".yml"):
            write_episode(self.arena.task.template, self._fleet(lane), lane, Path(path))
        else:
            self.recording(lane).save(path)

    def _fleet(self, lane: int) -> VectorSimulator:
        if not 0 <= lane < self.arena.lanes:
            raise InputError(f"lane is {lane}, but there are {self.arena.lanes}, counted from 0")
        self._check_started()
        if not isinstance(self.arena.plants, VectorSimulator):
            raise InputError("only a simulated plant has a twin and a recording")
        return self.arena.plants

    def _frame(self, lane: int) -> NDArray[np.uint8]:
        from ..core.rendering import frame

        return frame(self.recording(lane), self.arena.task)

    def _check_ready(self) -> None:
        if not self.arena.is_ready:
            raise ResetNeeded("call reset before step, and again when an episode has ended")

    def _check_started(self) -> None:
        if None in self.arena.seeds:
            raise ResetNeeded("call reset first")

    def _scripted(self, chair: AgentSlice, name: str) -> Any:
        self._check_started()
        return self.arena.scripted(chair, name)

    def _first_info(self, lane: int) -> dict[str, Any]:
        verdicts = self.arena.task.verdicts
        return {"seed": self.arena.seeds[lane]} | (
            {"verdicts": verdicts.info_of(lane)} if verdicts else {}
        )

    def _ending(self, lane: int) -> tuple[bool, bool, str]:
        """Return whether a lane is terminated, whether it is truncated, and why."""
        code = int(self.arena.endings[lane])
        return code > OUT_OF_TIME, code == OUT_OF_TIME, REASONS[code]


class OneSeat(Adapter):
    """A face with one agent. Scripts or frozen policies take any other seat."""

    def _seat(
        self, task: str, lanes: int, render_mode: str | None, options: dict[str, Any]
    ) -> dict[str, Any]:
        metadata = self._open(arena_for(task, lanes, **options), render_mode)
        (self.chair,) = self.arena.agents
        self.action_names, self.observation_names = (
            list(self.chair.action_names),
            list(self.chair.observation_names),
        )
        return metadata


class ManyLanes(OneSeat):
    """A face whose arrays have a row for each lane."""

    def _observations(self) -> Vector:
        return np.ascontiguousarray(self.arena.observations[:, self.chair.observations])

    def scripted_action(self, script: str = "rule") -> Any:
        """Return what a script would do now in each lane."""
        return self._scripted(self.chair, script)
