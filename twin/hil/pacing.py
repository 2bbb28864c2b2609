"""Holding a run to the wall clock, and saying how well it was held."""

import gc
import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import accumulate

# The system wakes a sleeper late, so the last stretch before a deadline is spun.
_SPIN_S = 250e-6
_EASED_SHARE = 0.2  # of each interval, by which an eased run catches up
_SWITCH_INTERVAL_S = 50e-6
_FINEST_S, _BINS_PER_DECADE, _DECADES = 1e-7, 50, 12


class Pacer:
    """Deadlines count from one anchor, so a late tick is caught up and nothing drifts.

    A tick is missed if it starts when the next one was due.
    """

    def __init__(
        self,
        interval_s: float,
        speed: float = 1.0,
        clock: Callable[[], float] = time.perf_counter,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        self.interval_s, self.speed, self._clock, self._sleep = interval_s, speed, clock, sleep
        self.ticks = self.missed = 0
        self.lateness_s = self.worst_lateness_s = 0.0
        self._counts = [0] * (_BINS_PER_DECADE * _DECADES)
        self._origin_s, self._owed_s = math.nan, 0.0

    def anchor(self, time_s: float) -> None:
        """Make this time of the run stand for now: at the start, after a pause, at a new speed."""
        self._origin_s, self._owed_s = self._clock() - time_s / self.speed, 0.0

    def ease(self, lag_s: float) -> None:
        """Make up this lag little by little, since a burst of ticks would outrun the peer."""
        self._owed_s = lag_s

    @property
    def is_easing(self) -> bool:
        return self._owed_s > 0

    def left_s(self, time_s: float) -> float:
        """Return the wall time until a time of the run is due."""
        return self._origin_s + time_s / self.speed - self._clock()

    def wait(self, time_s: float) -> None:
        clock, deadline_s = self._clock, self._origin_s + time_s / self.speed
        if owed_s := self._owed_s:
            self._owed_s = owed_s = max(owed_s - _EASED_SHARE * self.interval_s / self.speed, 0.0)
        if (nap_s := deadline_s + owed_s - clock() - _SPIN_S) > 0:
            self._sleep(nap_s)
        while (late_s := clock() - deadline_s) < owed_s:
            pass
        self.ticks += 1
        self.missed += late_s * self.speed >= self.interval_s
        self.lateness_s, self.worst_lateness_s = late_s, max(late_s, self.worst_lateness_s)
        decades = math.log10(max(late_s / _FINEST_S, 1))
        self._counts[min(int(decades * _BINS_PER_DECADE), len(self._counts) - 1)] += 1

    def lateness_quantile_s(self, share: float) -> float:
        """Return a quantile of all ticks' lateness, rounded up by at most 5%."""
        wanted = share * self.ticks
        row = next(k for k, total in enumerate(accumulate(self._counts)) if total >= wanted)
        return min(_FINEST_S * math.pow(10, (row + 1) / _BINS_PER_DECADE), self.worst_lateness_s)

    def figures(self) -> dict[str, float]:
        return {
            "ticks": self.ticks,
            "missed": self.missed,
            "median_lateness_s": self.lateness_quantile_s(0.5),
            "p99_lateness_s": self.lateness_quantile_s(0.99),
            "worst_lateness_s": self.worst_lateness_s,
            "drift_s": self.lateness_s,
        }


@contextmanager
def undisturbed() -> Iterator[None]:
    """Keep other threads, and the collector's tour of old objects, from holding up this one."""
    usual_s = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_INTERVAL_S)
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
        sys.setswitchinterval(usual_s)
