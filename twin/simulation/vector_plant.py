"""What an environment needs of its plants, simulated or real. `taps` explains a table's names."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from ..core.arrays import Array
from .binding import ScenarioInstance

CONNECTED = "connected:"  # 1 while any inverter reaches a grid


class Described(NamedTuple):
    """What a task is told of a plant when an episode starts."""

    instance: ScenarioInstance
    full_scale: Array  # over (sensor, column)
    nominal_v: Array  # by sensor


class VectorPlant(Protocol):
    """Each is a row of a table, of which they write and read the columns that they know."""

    def restart(self, runs: Sequence[int], seeds: Sequence[int], table: Array) -> None:
        """Begin these rows anew, and fill in their first values."""

    def step(self, table: Array) -> None:
        """Send the table's commands, let one interval pass, and fill in the new values."""

    def describe(self, run: int) -> Described: ...

    def read(self, names: tuple[str, ...]) -> Array:
        """Return values that are not in the table, over (run, name)."""

    def newest(self, sensor: int, count: int) -> Array:
        """Return a sensor's newest received samples, over (run, sample, column of the tape)."""
