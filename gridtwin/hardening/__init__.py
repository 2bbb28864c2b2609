"""Hardening a diagnoser against learned attacks. Importing this registers `gridtwin/Mask-v0`."""

import gymnasium

from .environment import masking_env, masking_vec_env
from .plan import Plan
from .run import harden

__all__ = ["Plan", "harden", "masking_env", "masking_vec_env"]

gymnasium.register("gridtwin/Mask-v0", entry_point=f"{__name__}:masking_env")
