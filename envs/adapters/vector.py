"""Gymnasium's vector adapter, on the solver's lanes."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from ...twin.core.arrays import Floats
from ...twin.core.errors import InputError, suggest
from ...twin.simulation.template import whole_number
from ..core.registry import TaskSource
from ..core.signal_table import OUT_OF_TIME, REASONS, RUNNING, STEPS, Vector
from .adapter import RENDER_MODES, VectorAdapter

Mask = NDArray[np.bool_]
_REASONS = np.array([None, *REASONS[1:]], object)
_SPACES = ("action_space", "observation_space")
_MODES = {mode.value: mode for mode in AutoresetMode}


class TaskVectorEnv(VectorAdapter, VectorEnv[Vector, Any, Any]):
    """A task as a Gymnasium vector. Lane i plays as a `TaskEnv` first reset with `seed + i`."""

    metadata = {"render_modes": RENDER_MODES, "autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(
        self,
        task: TaskSource,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        **options: Any,
    ) -> None:
        self._most_steps = None
        if max_episode_steps not in (None, -1):  # as `gymnasium.make` takes it
            self._most_steps = whole_number("max_episode_steps", max_episode_steps, least=1)
        self._lanes_own: dict[str, tuple[Any, ...]] = {}
        name = getattr(autoreset_mode, "value", autoreset_mode)
        if name not in _MODES:
            raise InputError(f"autoreset_mode {name!r} is unknown{suggest(name, _MODES)}")
        self.autoreset_mode, self.num_envs = _MODES[str(name)], num_envs
        self.metadata = self._open_task(task, num_envs, render_mode, options)
        self.metadata["autoreset_mode"] = self.autoreset_mode
        self.single_action_space = self.agent.action_space()
        self.single_observation_space = self.agent.observation_space()
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self._finished: Mask | None = None  # lanes that wait for a reset, if any

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Vector, dict[str, Any]]:
        seeds: list[int | None] = [None] * self.num_envs
        if isinstance(seed, int | np.integer):
            super().reset(seed=int(seed))
            seeds = list(range(seed, seed + self.num_envs))
        elif seed is not None:
            seeds = list(seed)
        mask = np.asarray((options or {}).get("reset_mask", [True] * self.num_envs))
        if len(seeds) != self.num_envs or mask.shape != (self.num_envs,) or mask.dtype != bool:
            raise InputError(
                f"a list of seeds, or a reset_mask of booleans, has {self.num_envs} items"
            )
        info = self._restart(mask, seeds)
        if self._finished is not None:
            self._finished = left if (left := self._finished & ~mask).any() else None
        return self._observations(), info

    def step(self, actions: Any) -> tuple[Vector, Floats, Mask, Mask, dict[str, Any]]:
        core, agent, finished = self.core, self.agent, self._finished
        self._check_ready()
        if finished is not None and self.autoreset_mode is AutoresetMode.DISABLED:
            raise ResetNeeded(
                f"lanes {np.flatnonzero(finished)} have ended; reset with a reset_mask"
            )
        core.put(agent, actions, (self.num_envs,))
        core.step()
        scores, endings = core.scores.T.copy(), core.endings.astype(int)
        stepped = np.ones(self.num_envs, bool) if finished is None else ~finished
        is_cut: Mask | bool = False
        if self._most_steps:
            is_cut = (core.table.values[:, STEPS] >= self._most_steps) & stepped
            endings[is_cut & (endings == RUNNING)] = OUT_OF_TIME
        if finished is not None:
            scores[:, finished], endings[finished] = 0, RUNNING
        info = dict(zip(agent.term_names, scores[agent.terms], strict=True))
        info, ended = _masked(info | self._verdicts(), stepped), endings != RUNNING
        self._finished = ended if ended.any() else None
        if self._finished is not None:
            info |= _masked({"reason": _REASONS[endings]}, ended)
        if finished is not None:
            info |= self._restart(finished, is_stepping=True)
        elif self._finished is not None and self.autoreset_mode is AutoresetMode.SAME_STEP:
            info, self._finished = self._restart_at_once(ended, info), None
        terminated, truncated = endings > OUT_OF_TIME, (endings == OUT_OF_TIME) | is_cut
        return self._observations(), scores[agent.reward], terminated, truncated, info

    def _restart_at_once(self, ended: Mask, info: dict[str, Any]) -> dict[str, Any]:
        values = _unmasked(info)
        finals, observations = np.full(self.num_envs, None, object), self._observations()
        for lane in np.flatnonzero(ended):
            finals[lane] = observations[lane]
        last = _masked({"final_obs": finals, "final_info": values}, ended)
        del values["reason"]
        return _masked(values, ~ended) | last | self._restart(ended, is_stepping=True)

    def _restart(
        self, mask: Mask, seeds: Sequence[int | None] | None = None, is_stepping: bool = False
    ) -> dict[str, Any]:
        lanes = np.flatnonzero(mask).tolist()
        if lanes:
            self.core.reset(lanes, [seeds[k] if seeds else None for k in lanes], self.np_random)
        info = _masked({"seed": np.array([seed or 0 for seed in self.core.seeds])}, mask)
        return info | _masked(self._verdicts(), mask | is_stepping)

    def _verdicts(self) -> dict[str, Any]:
        verdicts = self.core.task.verdicts
        return {"verdicts": verdicts.info()} if verdicts else {}

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Return for each lane what a single environment's method or attribute would give."""
        lanes = range(self.num_envs)
        if name in ("reset", "step", "close", "fork"):
            raise InputError(f"lanes {name} together; use the vector's own {name}")
        if name in self._lanes_own:
            found = self._lanes_own[name]
        elif name in ("recording", "export"):
            found = tuple(partial(getattr(self, name), lane=lane) for lane in lanes)
        elif name in ("scripted_action", "render"):
            rows = getattr(self, name)(*args, **kwargs)
            return (None,) * len(lanes) if rows is None else tuple(rows)
        else:
            found = (getattr(self, f"single_{name}" if name in _SPACES else name),) * len(lanes)
        return tuple(x(*args, **kwargs) if callable(x) else x for x in found)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Set one value, or a list with one for each lane. The lanes share their own attributes."""
        values = tuple(values) if isinstance(values, list | tuple) else (values,) * self.num_envs
        if len(values) != self.num_envs:
            raise InputError(f"set_attr takes one value, or a list of {self.num_envs}")
        if name not in dir(self):
            self._lanes_own[name] = values
        elif all(x is values[0] or x == values[0] for x in values):
            setattr(self, f"single_{name}" if name in _SPACES else name, values[0])
        else:
            raise InputError(f"the lanes share {name}, so it takes one value")

    def render(self) -> tuple[NDArray[np.uint8], ...] | None:
        return tuple(map(self._frame, range(self.num_envs))) if self.render_mode else None


def _masked(info: dict[str, Any], mask: Mask) -> dict[str, Any]:
    """Add Gymnasium's `_key` beside each key, which says in which lanes it holds."""
    values = {k: _masked(x, mask) if isinstance(x, dict) else x for k, x in info.items()}
    return values | {f"_{key}": mask.copy() for key in info}


def _unmasked(info: dict[str, Any]) -> dict[str, Any]:
    return {
        k: _unmasked(x) if isinstance(x, dict) else x for k, x in info.items() if f"_{k}" in info
    }
