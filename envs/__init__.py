"""Environments. Importing this module registers them with Gymnasium."""

from typing import TYPE_CHECKING, Any

import gymnasium

from .adapters.parallel import aec_env, parallel_env
from .adapters.single import ControlEnv, TaskEnv
from .adapters.vector import TaskVectorEnv
from .adapters.wrapper import Observed
from .catalogue import TASKS

if TYPE_CHECKING:
    from .adapters.sb3 import TaskVecEnv

__all__ = [
    "ControlEnv",
    "Observed",
    "TaskEnv",
    "TaskVectorEnv",
    "aec_env",
    "parallel_env",
    "sb3_env",
]

for _task in TASKS:
    gymnasium.register(
        f"gridtwin/{_task}",
        entry_point=f"{__name__}:TaskEnv",
        vector_entry_point=f"{__name__}:TaskVectorEnv",
        kwargs={"task": _task},
    )
gymnasium.register("gridtwin/Remote-v0", entry_point=f"{__name__}.remote:RemoteEnv")


def sb3_env(task: str, num_envs: int = 1, **options: Any) -> "TaskVecEnv":
    """Return a task, such as `gridtwin/Control-v0`, as a Stable-Baselines3 `VecEnv`."""
    from .adapters.sb3 import TaskVecEnv  # which imports torch

    return TaskVecEnv(task, num_envs, **options)
