"""The state of many lanes in one array, and numpy's view of its fields.

A field is given as `SomeState.name`. Type checkers see that as the field's value, so it is typed
`Any` here.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..core.arrays import Array, Floats, Integers
from ..core.caching import typed_cache
from . import packs
from .layout import SHARED, SLOT_BYTES, FieldOf, Layout, Struct, aligned, layout_of, root_of

ALL = slice(None)  # as a row
Fields = Mapping[Any, ArrayLike]
_CACHE_LINE_SLOTS = 8


class Cell(NamedTuple):
    """One field of one row."""

    field: Any
    row: int


class _Stretch(NamedTuple):
    start: int
    rows: int
    layout: Layout


class Memory:
    """The root of some structs and its tables, once for each block of `width` lanes.

    Nothing in it is a pointer, so a copy of `data` is a copy of the state.
    """

    def __init__(
        self,
        structs: tuple[type[Struct], ...],
        width: int,
        blocks: int,
        counts: Mapping[type[Struct], int],
    ) -> None:
        self.structs, self.width, self.blocks, self.counts = structs, width, blocks, dict(counts)
        self.root = root = root_of(structs)
        self._root = _Stretch(0, 1, layout := layout_of(root, width))
        self._tables = {root: self._root}
        tables, slots = _tables_of(root, width)
        size = aligned(layout.size, _CACHE_LINE_SLOTS)
        headers: list[int] = []
        for struct, rows in tables:
            count = self.counts.setdefault(struct, 0)
            self._tables[struct] = _Stretch(size, count, rows)
            headers += size, count
            if count:
                size += aligned(count * rows.size, _CACHE_LINE_SLOTS)
        self._views: dict[FieldOf, Array] = {}
        self.data = _aligned_zeros(blocks, size)
        self.data.view(np.int64)[:, slots] = headers

    def __copy__(self) -> "Memory":
        memory = object.__new__(Memory)
        vars(memory).update(vars(self), data=_aligned_zeros(*self.data.shape), _views={})
        memory.data[...] = self.data
        return memory

    def __reduce__(self) -> tuple[Any, ...]:
        return Memory, (self.structs, self.width, self.blocks, self.counts), self.data

    def __setstate__(self, data: Floats) -> None:
        self.data[...] = data

    def view(self, field: Any) -> Array:
        """Return a field as (block, lane, row, part), or as (block, row) if lanes share it."""
        if (view := self._views.get(field)) is None:
            view = self._views[field] = self._new_view(field)
        return view

    def _new_view(self, field: FieldOf) -> Array:
        start, count, layout = self._tables.get(field.struct, self._root)
        offset, parts, is_integer, _, _ = layout.fields[field.name]
        data, width, first = self.data, self.width, (start + offset) * SLOT_BYTES if count else 0
        block, row = data.strides[0], layout.size * SLOT_BYTES
        if parts == SHARED:
            kind = np.int64 if is_integer else np.float64
            return np.ndarray((self.blocks, count), kind, data, first, (block, row))
        strides = block, SLOT_BYTES, row, width * SLOT_BYTES
        return np.ndarray((self.blocks, width, count, parts), np.float64, data, first, strides)

    def fill(self, fields: Fields, rows: Any = ALL) -> None:
        """Set fields in all lanes, from values that broadcast to (lane, row) or (lane, row, 3)."""
        for field, given in fields.items():
            view = self.view(field)
            if rows is ALL and type(given) in (int, float) and view.shape[-1] != packs.PHASOR:
                view.fill(given)
                continue
            value = np.asarray(given)
            if view.ndim == 2:
                view[:, rows] = value[0] if value.ndim == 2 else value
                continue
            value = _as_parts(value, view.shape[-1])
            if value.ndim == 3 and len(value) > 1:
                value = value.reshape(self.blocks, self.width, *value.shape[1:])
            view[:, :, rows] = value

    def add(self, field: Any, values: Array, rows: Any = ALL) -> None:
        """Add to a `Triple` field in all lanes, from values over (lane, row, 3)."""
        self.view(field)[:, :, rows] += values.reshape(self.blocks, self.width, *values.shape[1:])

    def reals(self, field: Any) -> Array:
        """Return a `Real` field over (lane, row)."""
        view = self.view(field)
        return view.reshape(self.blocks * self.width, view.shape[2])

    def get(self, lane: int, field: Any, row: Any = 0) -> Any:
        """Return a copy of one lane's field: a float, a complex number or three floats a row."""
        value = self.view(field)[divmod(lane, self.width)][row].copy()
        if value.shape[-1] == packs.TRIPLE:
            return value
        return (value.view(complex) if value.shape[-1] == packs.PHASOR else value)[..., 0][()]

    def put(self, lane: int, fields: Fields, row: Any = 0) -> None:
        """Set fields of one lane."""
        for field, value in fields.items():
            view = self.view(field)[divmod(lane, self.width)]
            view[row] = _as_parts(np.asarray(value), view.shape[-1])

    def slot(self, field: Any, row: int = 0) -> int:
        """Return where the first lane's field starts in a block, for use in a tight loop."""
        start, _, layout = self._tables.get(field.struct, self._root)
        return start + row * layout.size + layout.fields[field.name].offset

    def lane_fields(self, struct: type[Struct]) -> list[FieldOf]:
        """Return the fields of a struct that each lane has for itself."""
        fields = layout_of(struct, self.width).fields
        return [FieldOf(struct, name) for name, at in fields.items() if at.parts != SHARED]

    @cached_property
    def _lane_slots(self) -> Integers:
        """Where in a block the first lane's own values lie, table by table."""
        slots = []
        for start, count, layout in self._tables.values():
            fields = layout.fields.values()
            own = [f.offset + part * self.width for f in fields for part in range(f.parts)]
            slots.append((start + layout.size * np.arange(count)[:, None] + own).ravel())
        return np.concatenate(slots).astype(int)

    def adopt(self, lane: int, other: "Memory", source: int) -> None:
        """Give a lane another memory's values. The tables that grow are empty there."""
        (block, w), (from_block, from_w) = divmod(lane, self.width), divmod(source, self.width)
        values = other.data[from_block, from_w:].take(self._lane_slots[: other.lane_size])
        self.data[block, w:].put(self._lane_slots[: len(values)], values)
        self.data[block, w:].put(self._lane_slots[len(values) :], 0.0)

    @cached_property
    def lane_size(self) -> int:
        return sum(
            count * sum(f.parts for f in layout.fields.values())
            for _, count, layout in self._tables.values()
            if count
        )

    def resized(self, counts: Mapping[type[Struct], int]) -> "Memory":
        """Return a copy in which these tables are longer; the new rows are zero."""
        grown = Memory(self.structs, self.width, self.blocks, {**self.counts, **counts})
        for struct, (start, count, layout) in self._tables.items():
            to, size = grown._tables[struct].start, count * layout.size
            if struct is self.root:  # its tables' places are new
                for name in (name for name, at in layout.fields.items() if not at.rows):
                    grown.view(FieldOf(struct, name))[...] = self.view(FieldOf(struct, name))
            else:
                grown.data[:, to : to + size] = self.data[:, start : start + size]
        return grown

    def copy_rows(
        self, old: "Memory", fields: list[Any], pairs: list[tuple[int, int]] | None = None
    ) -> None:
        """Take fields from another memory: from each pair's first row to its second, or all."""
        before, after = (ALL, ALL) if pairs is None else np.array(pairs, int).reshape(-1, 2).T
        for field in fields:
            self.view(field)[:, :, after] = old.view(field)[:, :, before]


@typed_cache
def _tables_of(
    root: type[Struct], width: int
) -> tuple[list[tuple[type[Struct], Layout]], Integers]:
    """Return a root's tables in the order of memory, and the slots of their starts and counts."""
    tables = [(at.rows, at.offset) for at in layout_of(root, width).fields.values() if at.rows]
    tables.sort(key=lambda table: table[0].grows)  # those stand last, so that nothing else moves
    slots = np.array([offset + k for _, offset in tables for k in (0, 1)], int)
    return [(struct, layout_of(struct, width)) for struct, _ in tables], slots


def _aligned_zeros(blocks: int, size: int) -> Floats:
    spare = np.zeros(blocks * size + _CACHE_LINE_SLOTS)
    skip = -spare.ctypes.data // SLOT_BYTES % _CACHE_LINE_SLOTS
    return spare[skip : skip + blocks * size].reshape(blocks, size)


def _as_parts(value: Array, parts: int) -> Array:
    if parts == packs.TRIPLE:
        return value
    if parts == packs.PHASOR:
        return value.astype(complex)[..., None].view(float)
    return value[..., None]
