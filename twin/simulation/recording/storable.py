"""What the writers need of a recording."""

from typing import Any, Protocol

from ...components.scenario import Scenario
from ...core.arrays import Floats
from ...network.network import Network


class Storable(Protocol):
    """A recording, as far as its files show it."""

    @property
    def name(self) -> str: ...
    @property
    def duration_s(self) -> float: ...
    @property
    def scenario(self) -> Scenario: ...
    @property
    def network(self) -> Network: ...

    def stored_columns(self) -> dict[str, Floats]: ...
    def metadata(self) -> dict[str, Any]: ...
