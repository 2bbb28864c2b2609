"""Training and evaluating attackers, defenders and controllers by reinforcement learning."""

from typing import TYPE_CHECKING

from ..twin.core.lazy import loader

if TYPE_CHECKING:
    from ..envs.policies.policy import Policy as Policy
    from ..envs.policies.policy import load_policy as load_policy
    from .evaluation.duel import attack as attack
    from .evaluation.judging import evaluate as evaluate
    from .evaluation.ranking import rank as rank
    from .export import to_minari as to_minari
    from .export import to_onnx as to_onnx
    from .training.learning import learn as learn
    from .training.self_play import train_duel as train_duel
    from .training.settings import Training as Training
    from .training.tasks import train as train

_HOMES = {
    "Policy": "..envs.policies.policy",
    "Training": ".training.settings",
    "attack": ".evaluation.duel",
    "evaluate": ".evaluation.judging",
    "learn": ".training.learning",
    "load_policy": "..envs.policies.policy",
    "rank": ".evaluation.ranking",
    "to_minari": ".export",
    "to_onnx": ".export",
    "train": ".training.tasks",
    "train_duel": ".training.self_play",
}
__all__ = list(_HOMES)
__getattr__ = loader(__name__, _HOMES)
