"""Signals in, verdict out. It knows recordings, not the simulator."""

from typing import TYPE_CHECKING

from ..twin.lazy import loader

if TYPE_CHECKING:
    from .dataset import Dataset as Dataset
    from .diagnoser import Diagnoser as Diagnoser
    from .diagnoser import load_model as load_model
    from .diagnoser import train as train
    from .neural import TorchDiagnoser as TorchDiagnoser
    from .shards import load_dataset as load_dataset
    from .spec import Spec as Spec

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
__getattr__ = loader(__name__, _HOMES)
