"""Hardening a diagnoser against searched attacks. Importing this registers `gridtwin/Mask-v0`."""

from os import PathLike
from pathlib import Path
from typing import Any

import gymnasium

from ..diagnosis.core.diagnoser import Diagnoser
from .environment import masking_env, masking_vec_env
from .outputs import finish
from .plan import QUICK, Plan
from .run import HardeningRun, Stages, silently

__all__ = ["Plan", "harden", "masking_env", "masking_vec_env"]

gymnasium.register("gridtwin/Mask-v0", entry_point=f"{__name__}:masking_env")


def harden(
    model: Diagnoser | str | PathLike[str],
    out: str | PathLike[str],
    seed: int = 0,
    quick: bool = False,
    stages: Stages = silently,
    **settings: Any,
) -> dict[str, Any]:
    """Harden a model into the folder `out`, or finish a run there, and return its results.

    Keywords are those of `Plan`. The model itself is left as it is.
    """
    run = HardeningRun(model, Path(out), seed, (QUICK if quick else {}) | settings, stages)
    return finish(run)
