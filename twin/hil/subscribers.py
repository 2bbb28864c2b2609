"""Listeners, such as observers, and how a run's samples reach them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol

from ..components.scenario import Scenario
from .stream import Feed, Samples, Stream
from .worker_process import WorkerProcess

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


Listeners = Sequence[Callable[[], Listener]]  # each is made in the process where it will work


class _Delivery(NamedTuple):
    fresh_s: float | None  # where it starts, if it does not continue the one before
    time_s: float
    blocks: dict[str, tuple[int, Samples]]  # by sensor: the first sample's number, and samples
    episode: int


class _Hall:
    """The listeners, with their own copy of the stream."""

    def __init__(self, scenario: Scenario, listeners: Listeners) -> None:
        self._listeners, self._stream = [make() for make in listeners], Stream(scenario)

    def __call__(self, delivery: _Delivery) -> Iterator[Finding]:
        stream = self._stream
        if delivery.fresh_s is not None:
            stream = self._stream = Stream(stream.scenario)
            stream.episode = delivery.episode
            for listener in self._listeners:
                listener.restart(delivery.fresh_s)
        for sensor, block in delivery.blocks.items():
            stream.tracks[sensor].append(*block)
        for listener in self._listeners:
            while (due_s := listener.due_s) <= delivery.time_s + _ON_TIME_S:
                stream.time_s = due_s
                yield from listener.look(stream)


class Subscribers:
    """Listeners get the same samples in another process as in turn with the run."""

    def __init__(self, scenario: Scenario, listeners: Listeners, is_aside: bool) -> None:
        self.skipped = 0  # deliveries that listeners were too slow for
        self.episode = 0
        self._rates_hz = {s.name: scenario.rate_of(s) for s in scenario.sensors if listeners}
        self._counts: dict[str, int] = {}
        self._is_fresh, self._findings = True, list[Finding]()
        self._hall = self._seated(partial(_Hall, scenario, listeners), is_aside and bool(listeners))

    def _seated(self, make: Callable[[], _Hall], is_aside: bool) -> WorkerProcess | _Hall:
        if is_aside:
            try:
                return WorkerProcess("the observers' process", make)
            except Exception as error:  # if the listeners are at fault, they fail here as well
                text = f"observers work in the run's loop, and may hold it up: {error!s:.200}"
                self._findings.append({"kind": "complaint", "t_s": 0.0, "text": text})
        return make()

    def mark_gap(self) -> None:
        """The next samples do not continue those before."""
        self._is_fresh, self._counts = True, {}

    def offer(self, feed: Feed) -> None:
        """Hand over the samples that are new."""
        hall, blocks = self._hall, {}
        for sensor in self._rates_hz:
            count = feed.sample_count(sensor)
            new = count - self._counts[sensor] if sensor in self._counts else _ALL
            if len(rows := feed.newest(sensor, new)):
                blocks[sensor], self._counts[sensor] = (count - len(rows), rows), count
        if not blocks:
            return
        if isinstance(hall, WorkerProcess) and len(hall.outbox) >= _LONGEST_BACKLOG:
            self.skipped, self._is_fresh = self.skipped + len(hall.outbox), True
            hall.outbox.clear()
        start_s = min(first / self._rates_hz[sensor] for sensor, (first, _) in blocks.items())
        delivery = _Delivery(start_s if self._is_fresh else None, feed.time_s, blocks, self.episode)
        self._is_fresh = False
        if isinstance(hall, WorkerProcess):
            hall.post(delivery)
        else:
            self._findings += hall(delivery)

    def news(self, can_wait: bool = False) -> list[Finding]:
        """Return what was found since the last call; with `can_wait`, in all that was offered."""
        if isinstance(self._hall, WorkerProcess):
            self._findings += self._hall.finish() if can_wait else self._hall.exchange()
        news, self._findings = self._findings, []
        return news

    def close(self) -> None:
        if isinstance(self._hall, WorkerProcess):
            self._hall.close()
