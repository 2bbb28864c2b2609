"""What every transport offers, and who may use it."""

import os
import socket
from collections.abc import Sequence
from ipaddress import IPv4Address
from typing import Any, NamedTuple

from ...core.errors import ScenarioError
from ...scenario.hil import Hil, split_address
from ..health import Health
from ..signals import Wire

MapRow = dict[str, Any]

LARGEST_VALUE = 1e15


class Frame(NamedTuple):
    """One or more samples of the received signals, flat and in SI units."""

    values: Sequence[float]
    time_s: float | None = None
    sequence: int | None = None


class End:
    """Something that faces the outside."""

    label = "no link"
    address: str | None = None  # where it listens

    def open(self) -> None:
        """Bind or connect."""

    def close(self) -> None:
        """Deliver what was last sent, if that can be done, and let go."""


class Link(End):
    """A transport. It counts and drops what is malformed. This one itself carries nothing."""

    sequence_span = 0  # where the peer's sequence wraps
    is_stamped = False  # whether an answer says which sample it is for
    complaint = ""  # what has gone wrong since the last sound frame
    last_drop = ""  # why the last thing was dropped

    def __init__(self) -> None:
        self.health = Health()

    def rows(self) -> dict[str, list[MapRow]]:
        """Return the map of what is sent and received, for whoever wires the rig."""
        return {"send": [], "receive": []}

    def send(self, sequence: int, time_s: float, values: Sequence[float]) -> None:
        """Never blocks."""

    def receive(self, wait_s: float) -> Frame | None:
        """Return the next frame, or None if none comes in about this time."""
        return None

    def adopt_peer(self) -> None:
        """The last frame was accepted, so its sender is the peer."""

    def forget_peer(self) -> None:
        """The peer has fallen silent, and the next one may be another."""

    def drop(self, kind: str, complaint: str) -> None:
        setattr(self.health, kind, getattr(self.health, kind) + 1)
        self.complaint = self.last_drop = complaint


class Doorkeeper:
    """Admits the hosts that are named; or, if none is, this machine."""

    def __init__(self, settings: Hil, peer: str | None = None) -> None:
        self._hosts = {*settings.peers, *([split_address(peer)[0]] if peer else [])}

    def admits(self, host: str) -> bool:
        return host in self._hosts if self._hosts else IPv4Address(host).is_loopback


def bound(key: str, address: str, kind: socket.SocketKind) -> socket.socket:
    """Return a socket that listens and never blocks, or name the key whose address is taken."""
    try:
        if kind == socket.SOCK_STREAM:
            listener = socket.create_server(split_address(address))
        else:
            listener = socket.socket(type=kind)
            listener.bind(split_address(address))
    except OSError as error:
        cause = f"cannot listen on {address}: {os.strerror(error.errno or 0)}"
        raise ScenarioError(("hil", key, "listen"), cause) from None
    listener.setblocking(False)
    return listener


def map_row(wire: Wire, **where: Any) -> MapRow:
    return where | {"name": wire.name, "unit": wire.unit, "scale": wire.spec.scale}


def are_sound(values: Sequence[float]) -> bool:
    """Return whether no value is NaN, infinite, or beyond what any grid could show."""
    return sum(map(abs, values)) < LARGEST_VALUE
