"""A network's table by columns, so that a large one is worked on as arrays."""

import copy
import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from ..core.arrays import Array, Floats, Integers
from .rows import NUMBERS, REQUIRED, Element, Row

_PLAIN = {float, int, bool, type(None)}


class Table(Mapping[int | str, Row]):
    """Rows by their index. Each is made when it is first asked for."""

    def __init__(
        self, network: str, kind: str, index: Sequence[int], columns: Mapping[str, Sequence[Any]]
    ) -> None:
        self._network, self.kind, self._columns, self._read = network, kind, columns, len(index)
        self.places: dict[Any, int] = dict(zip(index, range(len(index)), strict=True))
        self._made: dict[Any, Row] = {}  # which copies share
        self._edited: dict[Any, Row] = {}
        self._floats: dict[str, Floats] = {}

    def __getitem__(self, key: int | str) -> Row:
        if row := self._edited.get(key) or self._made.get(key):
            return row
        place = self.places[key]
        values = {column: cells[place] for column, cells in self._columns.items()}
        return self._made.setdefault(key, Row(self._network, Element(self.kind, key), values))

    def __contains__(self, key: object) -> bool:
        return key in self.places

    def __iter__(self) -> Iterator[int | str]:
        return iter(self.places)

    def __len__(self) -> int:
        return len(self.places)

    def has(self, column: str | None) -> bool:
        return column in self._columns or any(column in x.values for x in self._edited.values())

    def is_blank(self, column: str) -> bool:
        """Return whether a column surely holds only zeros and gaps."""
        return not (self._edited or any(self._columns.get(column, ())))

    def copy(self) -> "Table":
        table = copy.copy(self)
        table.places, table._edited = dict(self.places), dict(self._edited)
        return table

    def put(self, row: Row) -> None:
        self.places.setdefault(row.element.key, len(self.places))
        self._edited[row.element.key], self._floats = row, {}

    def floats(self, column: str) -> Floats:
        """Return a column, with NaN where nothing is given and infinity for what is no number."""
        if column not in self._floats:
            values = np.full(len(self.places), np.nan)
            if column in self._columns:
                values[: self._read] = _as_numbers(self._columns[column])
            for key, row in self._edited.items():
                values[self.places[key]] = _as_numbers([row.values.get(column)])[0]
            self._floats[column] = values
        return self._floats[column]

    def cells(self, column: str, keys: Sequence[int | str]) -> list[Any]:
        if self._edited:
            return [self[key].values.get(column) for key in keys]
        if (cells := self._columns.get(column)) is None:
            return [None] * len(keys)
        return [cells[self.places[key]] for key in keys]

    def rows(self, keys: Sequence[int | str] | None = None) -> "Rows":
        if keys is None:
            return Rows(self, list(self.places), slice(None))
        return Rows(self, list(keys), np.array([self.places[key] for key in keys], int))


def _as_numbers(cells: Sequence[Any]) -> Floats:
    if not _PLAIN.issuperset(map(type, cells)):
        cells = [x if x is None or isinstance(x, (*NUMBERS, np.bool_)) else math.inf for x in cells]
    return np.array(cells, float)


class Rows:
    """Some of a table's rows. Each method is that of `Row` for all of them, with its errors."""

    def __init__(self, table: Table, keys: list[Any], places: Integers | slice) -> None:
        self.table, self.kind, self.keys, self._places = table, table.kind, keys, places
        self._elements: list[Element] | None = None

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, k: int) -> Row:
        return self.table[self.keys[k]]

    def __iter__(self) -> Iterator[Row]:
        return map(self.table.__getitem__, self.keys)

    def where(self, is_kept: Array) -> "Rows":
        if is_kept.all():
            return self
        return self.table.rows([self.keys[k] for k in np.flatnonzero(is_kept).tolist()])

    def elements(self) -> list[Element]:
        if self._elements is None:
            # This skips the named tuple's constructor, which is Python and takes thrice the time.
            pairs = zip(repeat(self.kind), self.keys)
            self._elements = list(map(tuple.__new__, repeat(Element), pairs))
        return self._elements

    def given(self, column: str) -> Floats:
        """Return a column as `Table.floats` has it."""
        return self.table.floats(column)[self._places]

    def cells(self, column: str) -> list[Any]:
        return self.table.cells(column, self.keys)

    @property
    def in_service(self) -> Array:
        return np.asarray(self.given("in_service") != 0)

    def number(self, column: str, default: Array | float = REQUIRED) -> Floats:
        if default is not REQUIRED and not self.table.has(column):
            return np.zeros(len(self)) + default
        values = self.given(column)
        if math.isfinite(values.sum()):
            return values
        if default is not REQUIRED:
            values = np.where(np.isnan(values), default, values)
        if not (is_finite := np.isfinite(values)).all():
            self[int(is_finite.argmin())].number(column)
        return values

    def positive(self, column: str, default: Array | float = REQUIRED) -> Floats:
        values = self.number(column, default)
        if values.min(initial=1) <= 0:
            self[int(np.argmax(values <= 0))].positive(column)
        return values
