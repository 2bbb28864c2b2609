"""What environments and controllers need of a plant, simulated or real."""

from collections.abc import Mapping, Sequence
from typing import Protocol, overload

import numpy as np
from numpy.typing import NDArray


class Plant(Protocol):
    """A plant that code can step, read and command, simulated or real."""

    @property
    def time_s(self) -> float:
        """The plant's clock, in seconds."""

    def advance(self, seconds: float) -> None:
        """Let time pass."""

    @overload
    def read(self, signal: str, truth: bool = False) -> float: ...  # type: ignore[overload-overlap]
    @overload
    def read(self, signal: Sequence[str], truth: bool = False) -> NDArray[np.float64]: ...
    def read(self, signal: str | Sequence[str], truth: bool = False) -> float | NDArray[np.float64]:
        """Return the newest sample of one signal, or of several."""

    def command(self, set_points: Mapping[str, float]) -> None:
        """Change set-points, named as `inverter.key`."""
