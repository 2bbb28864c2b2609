"""The state of many lanes in one array, and numpy's view of its tables."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import packs
from .layout import SHARED, SLOT_BYTES, aligned, layout_of

ROOT = ""
_CACHE_LINE_SLOTS = 8


class Memory:
    """A root record and its tables, once for each block of `width` lanes.

    Nothing in it is a pointer, so a copy of `data` is a copy of the state.
    """

    def __init__(self, root: type, width: int, blocks: int, counts: Mapping[str, int]) -> None:
        self.root, self.width, self.blocks, self.counts = root, width, blocks, dict(counts)
        layout = layout_of(root, width)
        self._tables = {ROOT: (0, 1, layout)}
        size = aligned(layout.size, _CACHE_LINE_SLOTS)
        for name, field in layout.fields.items():
            if field.rows:
                rows = layout_of(field.rows, width)
                self._tables[name] = (size, counts[name], rows)
                size += aligned(counts[name] * rows.size, _CACHE_LINE_SLOTS)
        self._views: dict[tuple[str, str], NDArray[Any]] = {}
        spare = np.zeros(blocks * size + _CACHE_LINE_SLOTS)
        skip = -spare.ctypes.data // SLOT_BYTES % _CACHE_LINE_SLOTS
        self.data = spare[skip : skip + blocks * size].reshape(blocks, size)
        for name, (start, count, _) in self._tables.items():
            if name != ROOT:
                offset = layout.fields[name].offset
                self.data.view(np.int64)[:, offset : offset + 2] = start, count

    def __reduce__(self) -> tuple[Any, ...]:
        return Memory, (self.root, self.width, self.blocks, self.counts), self.data

    def __setstate__(self, data: NDArray[np.float64]) -> None:
        self.data[...] = data

    def view(self, table: str, name: str) -> NDArray[Any]:
        """Return a field as (block, lane, row, part), or as (block, row) if lanes share it."""
        if (view := self._views.get((table, name))) is None:
            view = self._views[table, name] = self._new_view(table, name)
        return view

    def _new_view(self, table: str, name: str) -> NDArray[Any]:
        start, count, layout = self._tables[table]
        field = layout.fields[name]
        block, row = self.data.strides[0], layout.size * SLOT_BYTES
        shape: tuple[int, ...] = (self.blocks, self.width, count, field.parts)
        strides: tuple[int, ...] = (block, SLOT_BYTES, row, self.width * SLOT_BYTES)
        if field.parts == SHARED:
            shape, strides = shape[::2], strides[::2]
        offset = (start + field.offset) * SLOT_BYTES if count else 0
        return np.ndarray(shape, int if field.is_integer else float, self.data, offset, strides)

    def fill(self, table: str, rows: Any = slice(None), /, **fields: ArrayLike) -> None:
        """Set fields in all lanes, from values that broadcast to (lane, row) or (lane, row, 3)."""
        for name, given in fields.items():
            view, value = self.view(table, name), np.asarray(given)
            if view.ndim == 2:
                view[:, rows] = value
                continue
            value = _as_parts(value, view.shape[-1])
            if value.ndim == 3 and len(value) > 1:
                value = value.reshape(self.blocks, self.width, *value.shape[1:])
            view[:, :, rows] = value

    def get(self, lane: int, table: str, row: Any, name: str) -> Any:
        """Return a copy of one lane's field: a float, a complex number or three floats a row."""
        value = self.view(table, name)[divmod(lane, self.width)][row].copy()
        if value.shape[-1] == packs.TRIPLE:
            return value
        return (value.view(complex) if value.shape[-1] == packs.PHASOR else value)[..., 0][()]

    def put(self, lane: int, table: str, row: Any, /, **fields: ArrayLike) -> None:
        """Set fields of one lane."""
        for name, value in fields.items():
            view = self.view(table, name)[divmod(lane, self.width)]
            view[row] = _as_parts(np.asarray(value), view.shape[-1])

    def slot(self, table: str, row: int, name: str) -> int:
        """Return where the first lane's field starts in a block, for use in a tight loop."""
        start, _, layout = self._tables[table]
        return start + row * layout.size + layout.fields[name].offset

    def lane_fields(self, table: str) -> list[str]:
        return [name for name, f in self._tables[table][2].fields.items() if f.parts != SHARED]

    @cached_property
    def _lane_slots(self) -> NDArray[np.int64]:
        """Where in a block the first lane's own values lie, table by table."""
        slots = []
        for start, count, layout in self._tables.values():
            fields = layout.fields.values()
            own = [f.offset + part * self.width for f in fields for part in range(f.parts)]
            slots.append((start + layout.size * np.arange(count)[:, None] + own).ravel())
        return np.concatenate(slots).astype(int)

    def adopt(self, lane: int, other: "Memory", source: int) -> None:
        """Give a lane another memory's values. Only the last tables may be longer here."""
        (block, w), (from_block, from_w) = divmod(lane, self.width), divmod(source, self.width)
        values = other.data[from_block, from_w:].take(self._lane_slots[: other.lane_size])
        self.data[block, w:].put(self._lane_slots[: len(values)], values)
        self.data[block, w:].put(self._lane_slots[len(values) :], 0.0)

    @cached_property
    def lane_size(self) -> int:
        return sum(
            count * sum(f.parts for f in layout.fields.values())
            for _, count, layout in self._tables.values()
        )

    def resized(self, **counts: int) -> "Memory":
        """Return a copy whose named tables are longer; the new rows are zero."""
        grown = Memory(self.root, self.width, self.blocks, self.counts | counts)
        for table, (_, count, layout) in self._tables.items():
            for name, field in layout.fields.items():
                if not field.rows:
                    rows = np.s_[:, :count] if field.parts == SHARED else np.s_[:, :, :count]
                    grown.view(table, name)[rows] = self.view(table, name)
        return grown


def _as_parts(value: NDArray[Any], parts: int) -> NDArray[Any]:
    if parts == packs.TRIPLE:
        return value
    if parts == packs.PHASOR:
        return value.astype(complex)[..., None].view(float)
    return value[..., None]
