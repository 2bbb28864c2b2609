"""UDP, with one peer at a time."""

import socket
from collections import deque
from collections.abc import Sequence
from select import select

from ...core.errors import ScenarioError
from ...scenario.hil import Udp, split_address
from ..signals import SignalMap
from .link import Doorkeeper, Frame, Link, MapRow, bound
from .packets import LARGEST_BYTES, Malformed, PacketLayout

_BUFFER_BYTES = 4 << 20
_MOST_DROPS_A_CALL = 64  # or a flood of garbage would hold up the run


class UdpLink(Link):
    """The first admitted sender of a sound packet is the peer, until it falls silent.

    An empty datagram only says where to send.
    """

    def __init__(self, settings: Udp, signals: SignalMap) -> None:
        super().__init__()
        self._settings, self._door = settings, Doorkeeper(signals.settings, settings.peer)
        self._out = PacketLayout(settings, signals.sent)
        self._in = PacketLayout(
            settings, signals.received, takes_many=not signals.settings.holds_plant
        )
        self.sequence_span, self.is_stamped = self._in.sequence_span, self._in.is_stamped
        self.label = f"UDP ({settings.preset})" + f" to {settings.peer}" * bool(settings.peer)
        self._target = split_address(settings.peer) if settings.peer else None
        self._source: tuple[str, int] | None = None
        self._sender: tuple[str, int] | None = None
        self._unread = deque[Frame]()  # of the newest packet
        self._unsent: dict[int, bytes] = {}  # by sequence, until they fill a packet
        if settings.vectorize * self._out.size > LARGEST_BYTES:
            cause = f"at most {LARGEST_BYTES // self._out.size} of these samples fit in a packet"
            raise ScenarioError(("hil", "udp", "vectorize"), cause)

    def rows(self) -> dict[str, list[MapRow]]:
        return {"send": self._out.rows(), "receive": self._in.rows()}

    def open(self) -> None:
        self._socket = bound("udp", self._settings.listen, socket.SOCK_DGRAM)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER_BYTES)
        self.address = "{}:{}".format(*self._socket.getsockname())

    def send(self, sequence: int, time_s: float, values: Sequence[float]) -> None:
        if self._target and values:
            is_repeated = sequence in self._unsent  # so the run is waiting for an answer
            self._unsent[sequence] = self._out.pack(sequence, time_s, values)
            if is_repeated or len(self._unsent) >= self._settings.vectorize:
                self._flush()

    def _flush(self) -> None:
        if self._target and self._unsent:
            try:
                self._socket.sendto(b"".join(self._unsent.values()), self._target)
                self.health.sent += 1
            except OSError as error:
                self.complaint = f"a packet could not be sent: {error.strerror}"
        self._unsent.clear()

    def receive(self, wait_s: float) -> Frame | None:
        if self._unread:
            return self._unread.popleft()
        for _ in range(_MOST_DROPS_A_CALL):
            if not select([self._socket], [], [], wait_s)[0]:
                return None
            wait_s = 0
            try:
                data, source = self._socket.recvfrom(LARGEST_BYTES)
            except OSError:  # Windows reports an earlier send's refusal here
                continue
            if source != self._source and (self._source or not self._door.admits(source[0])):
                self.drop("strangers", "a packet from {}:{} was refused".format(*source))
                continue
            try:
                self._unread.extend(self._in.frames(data) if data else ())
            except Malformed as error:
                self.drop(*error.args)
                continue
            self._sender = source
            if not self._settings.peer:
                self._target = source
            if self._unread:
                return self._unread.popleft()
        return None

    def adopt_peer(self) -> None:
        self._source = self._sender

    def forget_peer(self) -> None:
        self._source = None

    def close(self) -> None:
        self._flush()
        self._socket.close()
