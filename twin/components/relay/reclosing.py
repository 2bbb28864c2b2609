"""A recloser's sequence of trips, dead times and lockout."""

from dataclasses import dataclass, field
from typing import NamedTuple

from ...network.rows import Element
from ..base.run import Run
from ..switchgear import Breaker, breaker_order
from .settings import Relay
from .state import RelayState


@dataclass
class _Sequences:
    """By each relay's row."""

    trips: dict[int, int] = field(default_factory=dict)
    closes_s: dict[int, float] = field(default_factory=dict)  # after its latest trip


class _Reclose(NamedTuple):
    """The order is given only when it is due, so a run that ends sooner does not list it."""

    order: Breaker

    def recur(self, run: Run) -> None:
        run.enter_timed(self.order)
        run.events.append(self.order)


class _Reclaim(NamedTuple):
    row: int
    closed_s: float

    def recur(self, run: Run) -> None:
        if run.kept(_Sequences).closes_s[self.row] == self.closed_s:  # it has not tripped since
            _count(run, self.row, 0)


def _count(run: Run, row: int, trips: int) -> None:
    run.kept(_Sequences).trips[row] = trips
    tms, earth_tms = run.instance.scenario.relays[row].multipliers(trips)
    run.put({RelayState.tms: tms, RelayState.earth_tms: earth_tms}, row)


def is_waiting(run: Run, row: int) -> bool:
    """Say whether a recloser has tripped, and is yet to close."""
    return run.time_s < run.kept(_Sequences).closes_s.get(row, 0)


def follow_trip(run: Run, row: int, relay: Relay, element: Element) -> str:
    """Arrange what comes after a recloser's trip, and return the words that end its cause."""
    assert relay.reclosing
    sequences, dead_s = run.kept(_Sequences), relay.reclosing.dead_s
    trips, closes_s = sequences.trips.get(row, 0), run.time_s + relay.breaker_s
    if recloses := trips < len(dead_s):
        closes_s += dead_s[trips]
        order = breaker_order(element, closes_s, "closed", f"relay {relay.name}, reclosing")
        run.enter(run.model.step_at(closes_s), _Reclose(order))
    sequences.closes_s[row] = closes_s
    _count(run, row, trips + 1)
    run.enter(run.model.step_at(closes_s + relay.reclosing.reclaim_s), _Reclaim(row, closes_s))
    return "" if recloses else ", lockout"
