"""Signals in, verdict out. It knows recordings, not the simulator."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .dataset import Dataset as Dataset
    from .diagnoser import Diagnoser as Diagnoser
    from .diagnoser import load_model as load_model
    from .diagnoser import train as train
    from .neural import TorchDiagnoser as TorchDiagnoser
    from .shards import load_dataset as load_dataset
    from .spec import Spec as Spec

# Names load on first use, so that nothing waits for torch that does not need it.
_HOMES = {
    "Dataset": ".dataset",
    "Diagnoser": ".diagnoser",
    "Spec": ".spec",
    "TorchDiagnoser": ".neural",
    "load_dataset": ".shards",
    "load_model": ".diagnoser",
    "train": ".diagnoser",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
