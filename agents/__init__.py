"""Trained agents: attackers, defenders and controllers, and the hardening of diagnosers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..envs.policy import Policy as Policy
    from ..envs.policy import load_policy as load_policy
    from .learning import learn as learn
    from .settings import Training as Training

# Names load on first use, so that playing a policy does not wait for torch.
_HOMES = {
    "Policy": "..envs.policy",
    "Training": ".settings",
    "learn": ".learning",
    "load_policy": "..envs.policy",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
