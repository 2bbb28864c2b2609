"""Reinforcement learning environments. Importing this module registers them with Gymnasium."""

from typing import TYPE_CHECKING, Any

import gymnasium

from ..twin.core.registry import load_installed_plug_ins
from .adapters.parallel import aec_env, parallel_env
from .adapters.single import ControlEnv, TaskEnv
from .adapters.vector import TaskVectorEnv
from .adapters.wrapper import Observed
from .core.registry import TASKS, TaskSource, register_task
from .core.signal_table import SignalTable
from .core.task import AgentSpec, Entry, Focus, RewardTerm, Task

if TYPE_CHECKING:
    from .adapters.sb3 import TaskVecEnv

__all__ = [
    "AgentSpec",
    "ControlEnv",
    "Entry",
    "Focus",
    "Observed",
    "RewardTerm",
    "SignalTable",
    "Task",
    "TaskEnv",
    "TaskVectorEnv",
    "aec_env",
    "parallel_env",
    "register_task",
    "sb3_env",
]


def sb3_env(task: TaskSource, num_envs: int = 1, **options: Any) -> "TaskVecEnv":
    """Return a task, such as `gridtwin/Control-v0`, as a Stable-Baselines3 `VecEnv`."""
    from .adapters.sb3 import TaskVecEnv  # which imports torch

    return TaskVecEnv(task, num_envs, **options)


# Gymnasium looks an id up before it calls anything here, so every task registers now.
gymnasium.register("gridtwin/Remote-v0", entry_point=f"{__name__}.remote:RemoteEnv")
TASKS.built_in()
load_installed_plug_ins()
