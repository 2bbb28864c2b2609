"""Gymnasium environments. Importing this module registers them."""

import gymnasium

from .control import ControlEnv

__all__ = ["ControlEnv"]

gymnasium.register("gridtwin/Control-v0", entry_point=f"{__name__}:ControlEnv")
