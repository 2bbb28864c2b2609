"""Listeners, such as observers, and the thread that keeps their work out of a paced loop."""

from collections import deque
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple, Protocol

from ..scenario.schema import Scenario
from .stream import KEPT_S, Feed, Samples, Stream

Finding = dict[str, Any]  # plain JSON, with at least `t_s` and a line of `text`

_LONGEST_BACKLOG = 1000  # deliveries
_ON_TIME_S = 1e-6
_ALL = 10**9


class Listener(Protocol):
    """It sees samples as received, and never the truth."""

    @property
    def due_s(self) -> float:
        """When it next wants to look, on the run's clock. Each look must move this on."""

    def restart(self, time_s: float) -> None:
        """Samples begin at this time: at the start, and after each gap."""

    def look(self, stream: Stream) -> Iterable[Finding]:
        """Look at a stream that ends at `due_s`, and return whatever is news."""


class _Delivery(NamedTuple):
    fresh_s: float | None  # where it starts, if it does not continue the one before
    time_s: float
    blocks: dict[str, tuple[int, Samples]]  # by sensor: the first sample's number, and samples


class Audience:
    """Listeners get the same looks whether they work aside, in a thread, or in turn."""

    def __init__(self, scenario: Scenario, listeners: Sequence[Listener], is_aside: bool) -> None:
        self.skipped = 0  # deliveries that listeners were too slow for
        self._listeners, self._stream = listeners, Stream(scenario, KEPT_S)
        self._counts: dict[str, int] = {}
        self._is_fresh = True
        self._pool = ThreadPoolExecutor(1, "listeners") if is_aside else None
        self._backlog: deque[Future[None]] = deque()
        self.findings: deque[Finding] = deque()

    def mark_gap(self) -> None:
        """The next samples do not continue those before."""
        self._is_fresh, self._counts = True, {}

    def offer(self, feed: Feed) -> None:
        """Hand over the samples that are new."""
        while self._backlog and self._backlog[0].done():
            self._backlog.popleft().result()
        if len(self._backlog) >= _LONGEST_BACKLOG:
            self.skipped += sum(work.cancel() for work in self._backlog)
            self._backlog = deque(work for work in self._backlog if not work.cancelled())
            self._is_fresh = True
        blocks, starts_s = {}, []
        for sensor, track in self._stream.tracks.items() if self._listeners else ():
            count = feed.sample_count(sensor)
            new = count - self._counts[sensor] if sensor in self._counts else _ALL
            if len(rows := feed.newest(sensor, new)):
                blocks[sensor], self._counts[sensor] = (count - len(rows), rows.copy()), count
                starts_s.append((count - len(rows)) / track.rate_hz)
        if not blocks:
            return
        delivery = _Delivery(min(starts_s) if self._is_fresh else None, feed.time_s, blocks)
        self._is_fresh = False
        if self._pool:
            self._backlog.append(self._pool.submit(self._deliver, delivery))
        else:
            self._deliver(delivery)

    def finish(self) -> None:
        """Wait until the listeners have seen all that was offered."""
        while self._backlog:
            self._backlog.popleft().result()

    def _deliver(self, delivery: _Delivery) -> None:
        stream = self._stream
        if delivery.fresh_s is not None:
            stream = self._stream = Stream(stream.scenario, KEPT_S)
            for listener in self._listeners:
                listener.restart(delivery.fresh_s)
        for sensor, block in delivery.blocks.items():
            stream.tracks[sensor].append(*block)
        for listener in self._listeners:
            while (due_s := listener.due_s) <= delivery.time_s + _ON_TIME_S:
                stream.time_s = due_s
                self.findings.extend(listener.look(stream))
