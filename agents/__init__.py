"""Trained agents: attackers, defenders and controllers, and the hardening of diagnosers."""

from typing import TYPE_CHECKING

from ..twin.lazy import loader

if TYPE_CHECKING:
    from ..envs.policy import Policy as Policy
    from ..envs.policy import load_policy as load_policy
    from .judging import evaluate as evaluate
    from .learning import learn as learn
    from .settings import Training as Training
    from .tasks import train as train

_HOMES = {
    "Policy": "..envs.policy",
    "Training": ".settings",
    "evaluate": ".judging",
    "learn": ".learning",
    "load_policy": "..envs.policy",
    "train": ".tasks",
}
__all__ = list(_HOMES)
__getattr__ = loader(__name__, _HOMES)
