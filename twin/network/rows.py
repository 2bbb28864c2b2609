"""One element of a network, and its row in a table."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..core.errors import ScenarioError
from .conductors import read_phase_data

BUS_COLUMNS = {
    "line": ("from_bus", "to_bus"),
    "impedance": ("from_bus", "to_bus"),
    "trafo": ("hv_bus", "lv_bus"),
    "trafo3w": ("hv_bus", "mv_bus", "lv_bus"),
}
# In a file that has only names, a number is its own index, and other names count up from this.
FIRST_UNNUMBERED = 10**15
NUMBERS = (float, int, np.floating, np.integer)
REQUIRED: Any = object()


class Element(NamedTuple):
    """A row of a pandapower table, or an inverter by its name."""

    kind: str
    key: int | str


class Row:
    """One element's data. NaN and absent columns both count as not given."""

    __slots__ = ("_network", "derived", "element", "in_service", "values")

    def __init__(self, network: str, element: Element, values: dict[str, Any]) -> None:
        self._network, self.element, self.values = network, element, values
        self.in_service = bool(self.get("in_service", True))
        self.derived: dict[str, Any] = {}  # what is costly to work out from the values

    def __str__(self) -> str:
        name, (kind, key) = self.get("name"), self.element
        if name and (name == str(key) or int(key) >= FIRST_UNNUMBERED):
            return f"{kind} {name}"
        return f"{kind} {key}" + (f" ({name})" if name else "")

    @property
    def phase_data(self) -> Any:
        """Its per-phase columns, as `conductors` defines them, or None if it has none."""
        if "phase_data" not in self.derived:
            try:
                data = read_phase_data(self.element.kind, self.get)
            except ScenarioError as error:
                raise self.error(str(error)) from None
            if data and {bus for bus, _ in data.conductors} != set(self.buses):
                raise self.error("its windings are not on the buses that its columns name")
            self.derived["phase_data"] = data
        return self.derived["phase_data"]

    def has(self, column: str) -> bool:
        return column in self.values

    def get(self, column: str, default: Any = None) -> Any:
        value = self.values.get(column)
        return default if value is None or value != value else value

    def text(self, column: str) -> str:
        """Return a word, or nothing. pandapower fills new text columns with "nan" or "None"."""
        word = str(self.get(column, ""))
        return "" if word in ("nan", "None", "<NA>") else word

    def limits(self, column: str) -> tuple[float, float]:
        """Return `min_` and `max_` of a column. One that is not given is infinite."""
        low, high = (
            edge if self.get(name) == edge else self.number(name, edge)
            for name, edge in ((f"min_{column}", -math.inf), (f"max_{column}", math.inf))
        )
        return low, high

    def number(self, column: str, default: float = REQUIRED) -> float:
        value = self.values.get(column)
        if isinstance(value, NUMBERS) and math.isfinite(value):
            return float(value)
        if self.get(column) is not None:
            raise self.error(f"{column} is {value!r:.40}, not a finite number")
        if default is REQUIRED:
            raise self.error(f"{column} is missing")
        return default

    def limit(self, column: str) -> float:
        """Return a rating or a ratio for which infinity, like absence, means none: zero."""
        return 0.0 if self.get(column) == math.inf else self.number(column, 0)

    def positive(self, column: str, default: float = REQUIRED) -> float:
        if (value := self.number(column, default)) <= 0:
            raise self.error(f"{column} is {value:g}, but must be above zero")
        return value

    @property
    def buses(self) -> list[int]:
        columns = BUS_COLUMNS.get(self.element.kind, ("bus",))
        if self.element.kind == "switch" and self.get("et") == "b":
            columns = ("bus", "element")
        return [int(self.number(column)) for column in columns]

    @property
    def has_buses(self) -> bool:
        return self.has(BUS_COLUMNS.get(self.element.kind, ("bus",))[0])

    def error(self, cause: str) -> ScenarioError:
        return ScenarioError(("network",), f"{self._network}: {self}: {cause}")
