"""Where signals lie in one table of Modbus registers."""

import struct
from collections.abc import Sequence

from ...core.errors import ScenarioError
from ..signals import Wire
from .codec import Codec, Slot
from .link import MapRow, map_row

_MOST_A_REQUEST = 123


class Registers:
    """One table of Modbus registers, with the place of each signal in it."""

    def __init__(self, wires: Sequence[Wire], word_order: str, table: str) -> None:
        self._wires, self._table = wires, table
        self.slots: list[Slot] = []
        self.used: set[int] = set()
        for wire in wires:
            kind = wire.spec.type or ("float32" if wire.unit else "uint16")
            if kind == "uint8":
                raise ScenarioError((*wire.place, "type"), "a register holds at least 16 bits")
            following = self.slots[-1].end if self.slots else 0
            offset = following if wire.spec.address is None else 2 * wire.spec.address
            slot = Slot(offset, kind, "abcd" if "16" in kind else word_order, wire.factor)
            own = set(range(slot.offset // 2, slot.end // 2))
            if own & self.used or max(own) >= 2**16:
                cause = f"{wire.name} at register {min(own)} overlaps another, or the table's end"
                raise ScenarioError(wire.place, cause)
            self.slots.append(slot)
            self.used |= own
        self.count = max(self.used, default=-1) + 1
        self._order = sorted(range(len(wires)), key=self.slots.__getitem__)
        self._codec = Codec(sorted(self.slots), 2 * self.count)
        self._words = struct.Struct(f">{self.count}H")
        self.runs: list[tuple[int, int]] = []  # what one request can carry, with no gap in it
        for slot in self._codec.slots:
            start, end = slot.offset // 2, slot.end // 2
            if (
                self.runs
                and self.runs[-1][1] == start
                and end - self.runs[-1][0] <= _MOST_A_REQUEST
            ):
                start = self.runs.pop()[0]
            self.runs.append((start, end))

    def words(self, values: Sequence[float]) -> list[int]:
        return list(self._words.unpack(self._codec.pack([values[row] for row in self._order])))

    def values(self, words: Sequence[int]) -> list[float]:
        found = self._codec.unpack(self._words.pack(*words[: self.count]))
        return [value for _, value in sorted(zip(self._order, found, strict=True))]

    def rows_within(self, address: int, count: int) -> list[int]:
        """Return the signals in these registers, or none if one of them is there only in part."""
        start, end = 2 * address, 2 * (address + count)
        touched = {k: s for k, s in enumerate(self.slots) if s.offset < end and s.end > start}
        is_whole = all(start <= slot.offset and slot.end <= end for slot in touched.values())
        return list(touched) if is_whole else []

    def rows(self) -> list[MapRow]:
        return [
            map_row(wire, table=self._table, register=s.offset // 2, type=s.type, order=s.order)
            for wire, s in zip(self._wires, self.slots, strict=True)
        ]
