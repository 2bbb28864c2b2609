"""Signals in, verdict out. It knows recordings, not the simulator."""

from typing import TYPE_CHECKING

from ..twin.core.lazy import loader

if TYPE_CHECKING:
    from .core.diagnoser import Diagnoser as Diagnoser
    from .core.diagnoser import load_model as load_model
    from .core.diagnoser import train as train
    from .data.dataset import Dataset as Dataset
    from .data.spec import Spec as Spec
    from .neural import TorchDiagnoser as TorchDiagnoser
    from .shards import load_dataset as load_dataset

_HOMES = {
    "Dataset": ".data.dataset",
    "Diagnoser": ".core.diagnoser",
    "Spec": ".data.spec",
    "TorchDiagnoser": ".neural",
    "load_dataset": ".shards",
    "load_model": ".core.diagnoser",
    "train": ".core.diagnoser",
}
__all__ = list(_HOMES)
__getattr__ = loader(__name__, _HOMES)
