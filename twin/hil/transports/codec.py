"""Values in SI units as bytes, and back."""

import struct
from collections.abc import Callable, Sequence
from itertools import chain, cycle
from operator import mul
from typing import NamedTuple

import numpy as np

_CODES = {
    "uint8": "B", "int16": "h", "uint16": "H", "int32": "i", "uint32": "I",
    "float32": "f", "float64": "d",
}  # fmt: skip


class Slot(NamedTuple):
    """Where and how one value lies in a packet."""

    offset: int
    type: str
    order: str  # abcd is big-endian and dcba little-endian; cdab and badc swap words or bytes
    factor: float = 1.0

    @property
    def size(self) -> int:
        return struct.calcsize(_CODES[self.type])

    @property
    def end(self) -> int:
        return self.offset + self.size


class Codec:
    """One record of `size` bytes, whose slots are in order. What does not fit a type saturates."""

    def __init__(self, slots: Sequence[Slot], size: int) -> None:
        self.slots, self.size = slots, size
        is_little = all(slot.order == "dcba" for slot in slots)
        text, at, places = "<" if is_little else ">", 0, list(range(size))
        for slot in slots:
            text, at = f"{text}{slot.offset - at}x{_CODES[slot.type]}", slot.end
            # Flipping bits of a byte's place reverses the value, its words, or each word.
            flips = {"abcd": 0, "dcba": 7, "cdab": 6, "badc": 1}[slot.order] * (not is_little)
            places[slot.offset : slot.end] = (
                slot.offset + (k ^ flips) % slot.size for k in range(slot.size)
            )
        self.struct = struct.Struct(f"{text}{size - at}x")
        self._places = None if places == sorted(places) else np.array(places)
        self._factors = [slot.factor for slot in slots]
        self._is_scaled = any(factor != 1 for factor in self._factors)
        self._is_plain = not self._is_scaled and all("float" in slot.type for slot in slots)
        self._bounds = [_bounds(slot.type) for slot in slots]

    def pack(self, values: Sequence[float]) -> bytes:
        if not self._is_plain:
            values = [
                kind(min(max(value / factor, least), most))
                for value, factor, (kind, least, most) in zip(
                    values, self._factors, self._bounds, strict=True
                )
            ]
        data = self.struct.pack(*values)
        return data if self._places is None else self._reordered(data)

    def unpack(self, data: bytes) -> Sequence[float]:
        """Return the values of one or more whole records, in one flat sequence."""
        if self._places is not None:
            data = self._reordered(data)
        if len(data) == self.size:
            values = self.struct.unpack(data)
        else:
            values = tuple(chain.from_iterable(self.struct.iter_unpack(data)))
        return tuple(map(mul, values, cycle(self._factors))) if self._is_scaled else values

    def _reordered(self, data: bytes) -> bytes:
        return np.frombuffer(data, np.uint8).reshape(-1, self.size)[:, self._places].tobytes()


def _bounds(name: str) -> tuple[Callable[[float], float], float, float]:
    if "float" in name:
        most = float(np.finfo(name).max)
        return float, -most, most
    return round, np.iinfo(name).min, np.iinfo(name).max
