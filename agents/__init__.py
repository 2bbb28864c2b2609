"""Training and evaluating attackers, defenders and controllers by reinforcement learning."""

from typing import TYPE_CHECKING

from ..twin.core.lazy import loader

if TYPE_CHECKING:
    from ..envs.policies.policy import Policy as Policy
    from ..envs.policies.policy import load_policy as load_policy
    from .evaluation.judging import evaluate as evaluate
    from .training.learning import learn as learn
    from .training.settings import Training as Training
    from .training.tasks import train as train

_HOMES = {
    "Policy": "..envs.policies.policy",
    "Training": ".training.settings",
    "evaluate": ".evaluation.judging",
    "learn": ".training.learning",
    "load_policy": "..envs.policies.policy",
    "train": ".training.tasks",
}
__all__ = list(_HOMES)
__getattr__ = loader(__name__, _HOMES)
