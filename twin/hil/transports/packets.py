"""The layout of a UDP packet, and the presets for simulators that labs use."""

import math
import re
import time
from collections.abc import Sequence
from typing import NamedTuple

from ...core.errors import ScenarioError
from ...scenario.hil import HeaderField, Udp
from ..signals import Wire
from .codec import Codec, Slot
from .link import Frame, MapRow, are_sound, map_row

LARGEST_BYTES = 65_507
_ORDERS = {"little": "dcba", "big": "abcd"}


class _Preset(NamedTuple):
    header: Sequence[tuple[str, str, int]]
    type: str
    byte_order: str = "little"
    most_values: float = math.inf


PRESETS = {
    "gridtwin": _Preset(
        [
            ("magic", "uint32", int.from_bytes(b"GTW1", "little")),
            ("sequence", "uint32", 0),
            ("time", "float64", 0),
        ],
        "float64",
    ),
    "opal_rt": _Preset(
        [("device", "int16", 1), ("sequence", "int32", 0), ("length", "int16", 0)],
        "float64",
        most_values=64,
    ),
    "gtnet": _Preset([], "float32", "big", most_values=300),
    "typhoon": _Preset([], "float32"),
    "simulink": _Preset([], "float64"),
    "villas_binary": _Preset(
        [
            ("magic", "uint8", 0x20),  # version 2, and the type of data
            ("device", "uint8", 0),
            ("count", "uint16", 0),
            *((name, "uint32", 0) for name in ("sequence", "seconds", "nanoseconds")),
        ],
        "float32",
        "big",
    ),
    "villas": _Preset([], "float32"),
    "villas_sequence": _Preset(
        [(name, "uint32", 0) for name in ("sequence", "seconds", "nanoseconds")], "float32"
    ),
}


class Malformed(ValueError):
    """A packet is `short` or `invalid`, as the first argument says; the second says why."""


class PacketLayout:
    """A header, then one sample of every signal; or, if `takes_many`, any number of samples."""

    def __init__(self, settings: Udp, wires: Sequence[Wire], takes_many: bool = False) -> None:
        preset, self._wires = PRESETS[settings.preset], wires
        self._repeats_header, self._takes_many = settings.repeats_header, takes_many
        usual = [
            HeaderField.model_validate({"name": name, "type": kind, "value": value})
            for name, kind, value in preset.header
        ]
        self.fields = usual if settings.header is None else settings.header
        order, kind = settings.byte_order or preset.byte_order, settings.type or preset.type
        self.header = _codec([(f.type, order, 1.0) for f in self.fields], settings.alignment)
        self.body = _codec(
            [(w.spec.type or kind, w.spec.byte_order or order, w.factor) for w in wires],
            settings.alignment,
        )
        self.size = self.header.size + self.body.size
        if len(wires) > preset.most_values or self.size > LARGEST_BYTES:
            cause = f"{len(wires)} signals are too many for one {settings.preset} packet"
            raise ScenarioError(wires[-1].place[:2], cause)
        self._at = at = {str(field.name): k for k, field in enumerate(self.fields)}
        self._spans = [2 ** (8 * slot.size) for slot in self.header.slots]
        # Packed as unsigned, so that a counter in a signed field wraps as it does in C.
        self._head = _codec(
            [(re.sub("^int", "uint", f.type), order, 1.0) for f in self.fields],
            settings.alignment,
        ).struct
        sizes = {"length": self.body.size, "count": len(wires)}
        self._blank: list[float] = [
            sizes.get(field.name, field.value) % span
            for field, span in zip(self.fields, self._spans, strict=True)
        ]
        self._magic, self._length, self._count = map(at.get, ("magic", "length", "count"))
        self._sequence, self._time = at.get("sequence"), at.get("time")
        self._has_date = "seconds" in at or "nanoseconds" in at
        self.sequence_span = 0 if self._sequence is None else self._spans[self._sequence]
        self.is_stamped = self._time is not None

    def pack(self, sequence: int, time_s: float, values: Sequence[float]) -> bytes:
        head = self._blank.copy()
        if self._sequence is not None:
            head[self._sequence] = sequence % self.sequence_span
        if self._time is not None:
            head[self._time] = time_s
        if self._has_date:
            date = zip(("seconds", "nanoseconds"), divmod(time.time_ns(), 10**9), strict=True)
            for name, value in date:
                if (at := self._at.get(name)) is not None:
                    head[at] = value % self._spans[at]
        return self._head.pack(*head) + self.body.pack(values)

    def frames(self, data: bytes) -> list[Frame]:
        """Return a packet's one frame, or one for each sample if the header is repeated."""
        if not self._repeats_header:
            return [self.unpack(data)]
        if len(data) % (size := self.size):
            cause = f"a packet has {len(data)} bytes, and not a multiple of {size}"
            raise Malformed("short", cause)
        return [self.unpack(data[start : start + size]) for start in range(0, len(data), size)]

    def unpack(self, data: bytes) -> Frame:
        start, each = self.header.size, self.body.size
        size = len(data) - start
        if not each or (size != each and not (self._takes_many and size > 0 == size % each)):
            raise Malformed("short", f"a packet has {len(data)} bytes, and not {start + each}")
        head, values = self._head.unpack_from(data), self.body.unpack(data[start:])
        if self._magic is not None and head[self._magic] != self._blank[self._magic]:
            raise Malformed("invalid", "a packet has the wrong magic number")
        if self._length is not None and head[self._length] != size:
            raise Malformed("invalid", f"a packet's header does not count its {size} bytes")
        if self._count is not None and head[self._count] != len(values):
            cause = f"a packet's header counts {head[self._count]} values, and not {len(values)}"
            raise Malformed("invalid", cause)
        time_s = None if self._time is None else head[self._time]
        if not (are_sound(values) and abs(time_s or 0) < 1e10):
            raise Malformed("invalid", "a packet holds NaN, or a number beyond all bounds")
        return Frame(values, time_s, None if self._sequence is None else head[self._sequence])

    def rows(self) -> list[MapRow]:
        orders = {order: name for name, order in _ORDERS.items()}

        def where(slot: Slot, start: int = 0) -> MapRow:
            return {"byte": start + slot.offset, "type": slot.type, "order": orders[slot.order]}

        header = [
            where(slot) | {"name": f"{f.name} = {f.value}" if f.value else f.name}
            for f, slot in zip(self.fields, self.header.slots, strict=True)
        ]
        body = [
            map_row(wire, **where(slot, self.header.size))
            for wire, slot in zip(self._wires, self.body.slots, strict=True)
        ]
        return header + body if body else []


def _codec(values: Sequence[tuple[str, str, float]], alignment: int) -> Codec:
    slots, size = [], 0
    for kind, order, factor in values:
        slots.append(slot := Slot(size, kind, _ORDERS[order], factor))
        size = math.ceil(slot.end / alignment) * alignment
    return Codec(slots, size)
