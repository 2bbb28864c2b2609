"""Frames of IEEE C37.118.2-2011. All values are floats, and phasors are polar."""

import cmath
import struct
from binascii import crc_hqx
from collections.abc import Sequence
from typing import NamedTuple

DATA, HEADER, CONFIGURATION_1, CONFIGURATION_2, COMMAND = range(5)
TURN_OFF, TURN_ON, SEND_HEADER = 1, 2, 3
CONFIGURATION_FOR = {4: CONFIGURATION_1, 5: CONFIGURATION_2}  # by the command that asks for it
MOST_STATIONS = 200  # whose configuration still fits in one frame

_SYNC, _VERSION, _TIME_BASE, _FORMAT = 0xAA, 2, 1_000_000, 0b1111
_HEAD = struct.Struct(">BBHHII")
_COMMAND_BYTES = _HEAD.size + 4
_VOLTAGE, _CURRENT = 0, 1 << 24


class Stamp(NamedTuple):
    """The sender and the time of a frame."""

    id_code: int
    utc_s: float


class Station(NamedTuple):
    """One phasor measurement unit (PMU) in a configuration frame."""

    name: str
    has_current: bool

    @property
    def channels(self) -> list[str]:
        return ["VA", "VB", "VC", *["IA", "IB", "IC", "P", "Q"] * self.has_current]


class StationValues(NamedTuple):
    """One station's values in a data frame."""

    phasors: Sequence[complex]  # RMS
    f_hz: float
    hz_per_s: float
    analogs: Sequence[float]


def frame(kind: int, stamp: Stamp, body: bytes) -> bytes:
    second, fraction = divmod(round(stamp.utc_s * _TIME_BASE), _TIME_BASE)
    size = _HEAD.size + len(body) + 2
    data = _HEAD.pack(_SYNC, kind << 4 | _VERSION, size, stamp.id_code, second, fraction) + body
    return data + crc_hqx(data, 0xFFFF).to_bytes(2)


def configuration_frame(
    kind: int, stamp: Stamp, stations: Sequence[Station], f_hz: float, rate_hz: int
) -> bytes:
    body = struct.pack(">IH", _TIME_BASE, len(stations))
    for k, station in enumerate(stations):
        phasors = [_VOLTAGE] * 3 + [_CURRENT] * 3 * station.has_current
        analogs = [0] * 2 * station.has_current
        body += _name(station.name)
        body += struct.pack(">5H", stamp.id_code + k, _FORMAT, len(phasors), len(analogs), 0)
        body += b"".join(map(_name, station.channels))
        # Floats ignore the factor in each unit's low bytes.
        body += b"".join((unit | 1).to_bytes(4) for unit in phasors + analogs)
        body += struct.pack(">HH", f_hz == 50, 0)
    return frame(kind, stamp, body + struct.pack(">h", rate_hz))


def data_frame(stamp: Stamp, readings: Sequence[StationValues]) -> bytes:
    body = b""
    for phasors, f_hz, hz_per_s, analogs in readings:
        values = [*(x for phasor in phasors for x in cmath.polar(phasor)), f_hz, hz_per_s, *analogs]
        body += struct.pack(f">H{len(values)}f", 0, *values)
    return frame(DATA, stamp, body)


def commands_in(data: bytes, id_code: int) -> tuple[list[int], bytes]:
    """Return the sound commands for this stream, and the bytes that may yet begin one."""
    commands, at = [], 0
    while at + _COMMAND_BYTES <= len(data):
        sync, kind, size, addressee, _, _ = _HEAD.unpack_from(data, at)
        piece = data[at : at + _COMMAND_BYTES]
        if (sync, kind >> 4, size) == (_SYNC, COMMAND, len(piece)) and not crc_hqx(piece, 0xFFFF):
            commands += [int.from_bytes(piece[-4:-2])] * (addressee == id_code)
            at += len(piece)
        else:
            at += 1
    return commands, data[at:]


def _name(text: str) -> bytes:
    return text.encode("ascii", "replace")[:16].ljust(16)
