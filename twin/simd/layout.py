"""Where each field of a record lies in memory.

A record is a class with annotated fields. `int`, `float` and `bool` fields are shared by all lanes
of a block, and kernels may write only the last kind; `Real`, `Phasor` and `Triple` fields hold a
value for each lane, lanes side by side; `Table[Record]` fields, in the root record, hold rows.
"""

from collections.abc import Iterator
from functools import cache
from inspect import get_annotations
from typing import Any, NamedTuple, Protocol, TypeVar, get_args

from . import packs
from .values import Phasor, Real, Triple

Row = TypeVar("Row", covariant=True)

SHARED = 0
SLOT_BYTES = 8
_PARTS: dict[Any, int] = {Real: packs.REAL, Phasor: packs.PHASOR, Triple: packs.TRIPLE}


class Table(Protocol[Row]):
    """Rows of one record."""

    def __getitem__(self, index: int, /) -> Row: ...
    def __iter__(self) -> Iterator[Row]: ...
    def __len__(self) -> int: ...


class Field(NamedTuple):
    offset: int  # in slots from the start of the row
    parts: int
    is_integer: bool
    is_constant: bool  # while a kernel runs
    rows: type | None  # a table's record; its two slots hold the first row's offset and the count


class Layout(NamedTuple):
    fields: dict[str, Field]
    size: int


def aligned(slots: int, boundary: int) -> int:
    return -(-slots // boundary) * boundary


@cache
def layout_of(record: type, width: int) -> Layout:
    """Lay out a record for blocks of `width` lanes, in order but with shared fields first."""
    annotations = get_annotations(record)
    fields, offset = {}, 0
    for name in sorted(annotations, key=lambda name: annotations[name] in _PARTS):
        kind = annotations[name]
        parts = _PARTS.get(kind, SHARED)
        rows = next(iter(get_args(kind)), None)
        if parts == SHARED:
            slots, boundary = (2 if rows else 1), 1
        elif parts == packs.TRIPLE and width == 1:
            slots = boundary = packs.PADDED_TRIPLE
        else:
            slots, boundary = parts * width, width
        offset = aligned(offset, boundary)
        fields[name] = Field(offset, parts, kind in (int, bool), kind in (int, float), rows)
        offset += slots
    return Layout(fields, aligned(offset, max(width, packs.PADDED_TRIPLE)))
