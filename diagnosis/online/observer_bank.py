"""All the observers of a run, or of many lanes, fed as their samples arrive."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from ...twin.components.scenario import Scenario
from ...twin.core.arrays import Floats
from ...twin.core.errors import InputError
from ...twin.core.progress import Progress
from ...twin.core.signals import CHANNEL_COUNT
from ...twin.network.network import Network
from ...twin.simulation.binding import ScenarioInstance
from .observer import observers_of
from .plant import check_places, check_probing, has_other_ratings
from .sample_buffer import SampleBuffer, SensorSpec, meters_of, with_own_arrays
from .sliding_window import SlidingWindow
from .verdict import Verdict
from .watermark import WatermarkCheck

Newest = Callable[[int, int], Any]

_LOOKS_AT_ONCE, _VALUES_AT_ONCE = 256, 4_000_000
_LEAST_LOOKS_A_LANE = 9
_STRETCHES_A_PULL = 4


class ObserverBank:
    """A plant's observers, with one buffer for each sensor that they read.

    Each lane has its own clock, from zero. `windows` holds the standing verdicts.
    """

    def __init__(self, meters: Sequence[SensorSpec], observers: Any, lanes: int = 1) -> None:
        self.windows: list[SlidingWindow] = []
        for observer in observers_of(observers):
            is_taken = any(window.name == observer.name for window in self.windows)
            name = observer.name + f" {len(self.windows) + 1}" * is_taken
            self.windows.append(SlidingWindow(observer, name, meters, lanes))
        if not self.windows:
            raise InputError("there is no observer: name one under `observers`, or pass one")
        shortest_s = min(window.interval_s for window in self.windows)
        looks = min(_LOOKS_AT_ONCE, *(_VALUES_AT_ONCE // x.look_size for x in self.windows))
        self._stretch_s = shortest_s * max(looks // lanes, _LEAST_LOOKS_A_LANE)
        kept_s = max(window.kept_s for window in self.windows) + self._stretch_s
        rows = {row for window in self.windows for row in window.sensor_rows}
        self._buffers = {row: SampleBuffer(meters[row], lanes, kept_s) for row in sorted(rows)}
        self._reached_s = np.zeros(lanes)
        self.watermark: WatermarkCheck | None = None
        self._schedule()

    @classmethod
    def for_scenario(
        cls,
        scenario: Scenario,
        network: Network,
        full_scale: Floats,
        lanes: int = 1,
        observers: Any = None,
    ) -> Self:
        """Observe a scenario's sensors, with its own observers unless others are given."""
        given = scenario.observers if observers is None else observers
        bank = cls(meters_of(scenario, network, full_scale), given, lanes)
        for window in bank.windows:
            check_places(window.observer, scenario, network)
            check_probing(window, scenario)
            if has_other_ratings(window.observer, scenario):
                window.least_share = 0.0
        return bank

    @property
    def reached_s(self) -> float:
        """How far the first lane has been observed."""
        return float(self._reached_s[0])

    def update(self, time_s: float | Floats, newest: Newest) -> list[Verdict]:
        """Take any looks that are due, and return the verdicts that changed.

        `newest(sensor_row, count)` returns each lane's newest received samples over (lane, sample,
        column), up to the one at `time_s`. A sample that never came is NaN.
        """
        is_due = (
            time_s >= self._soonest_s if type(time_s) is float else (time_s >= self.due_s).any()
        )
        return self.catch_up(time_s, newest) if is_due else []

    def catch_up(self, time_s: float | Floats, newest: Newest) -> list[Verdict]:
        """Like `update`, but pull the new samples even if no look is due."""
        now_s, changes = np.zeros(len(self.due_s)) + time_s, []
        if not (now_s >= self._reached_s).all():
            raise InputError("an observer's clock went back; restart its lane first")
        pulled = {row: self._pull(row, now_s, newest) for row in self._buffers}
        while True:
            is_last = (now_s - self._reached_s).max() <= self._stretch_s
            until_s = now_s if is_last else np.minimum(now_s, self._reached_s + self._stretch_s)
            for buffer, (new, ends) in zip(self._buffers.values(), pulled.values(), strict=True):
                buffer.take(new, ends, ends if is_last else buffer.meter.counts(until_s))
            if self.watermark:
                marks = {row: buffer.marks for row, buffer in self._buffers.items()}
                self.watermark.take(pulled, until_s, marks)
            for window in self.windows:
                changes += window.look(self._buffers, until_s)
            self._reached_s = until_s
            if is_last:
                self._schedule()
                return sorted(changes, key=lambda verdict: verdict.t_s)

    def replay(
        self,
        tapes: Sequence[Floats],
        firsts: Sequence[int],
        until_s: float,
        progress: Progress | None = None,
    ) -> list[Verdict]:
        """Run one lane over each sensor's stored (sample, column), which start at `firsts`."""

        def newest(row: int, count: int) -> Floats:
            start = self._buffers[row].counts[0] - firsts[row]
            if start < 0:
                raise InputError("this is a later part of a run; observe the run from its start")
            return tapes[row][None, start : start + count]

        changes = []
        while True:
            time_s = min(self._reached_s[0] + _STRETCHES_A_PULL * self._stretch_s, until_s)
            changes += self.catch_up(time_s, newest)
            if time_s == until_s:
                return changes
            if progress:
                progress(time_s / until_s)

    def closed(self, changes: list[Verdict]) -> list[Verdict]:
        """Add to one lane's changes an "unknown" for each observer that never reached a verdict."""
        heard = {verdict.observer for verdict in changes}
        return [window.verdict() for window in self.windows if window.name not in heard] + changes

    def restart(self, lanes: Any) -> None:
        """Forget these lanes, given by number or by mask. Their clocks start again at zero."""
        for buffer in self._buffers.values():
            buffer.restart(lanes)
        for window in self.windows:
            window.restart(lanes)
        self._reached_s[lanes] = 0
        self._schedule()

    def describe(self, lane: int, scenario: Scenario, network: Network, full_scale: Floats) -> None:
        """Give a restarted lane its own draw's noise, full scales and links, where they vary."""
        meters = meters_of(scenario, network, full_scale)
        for row, buffer in self._buffers.items():
            buffer.rules[lane] = meters[row].rules()[0]

    def check_watermark(self, lane: int, instance: ScenarioInstance, full_scale: Floats) -> None:
        """Look for the dither of a lane's new run, if its scenario has a watermark."""
        if instance.scenario.watermark and not self.watermark:
            lanes, rows = len(self._reached_s), list(self._buffers)
            self.watermark = WatermarkCheck(instance, full_scale, lanes, rows)
        elif self.watermark:
            self.watermark.restart(lane, instance, full_scale)

    def copied(self) -> Self:
        """Return an independent bank in the same state. The models are shared."""
        bank = with_own_arrays(self)
        bank.windows = [window.copied() for window in self.windows]
        bank._buffers = {row: with_own_arrays(buffer) for row, buffer in self._buffers.items()}
        bank.watermark = self.watermark and self.watermark.copied()
        return bank

    def _schedule(self) -> None:
        self.due_s: Floats = self.windows[0].due_s
        for window in self.windows[1:]:
            np.minimum(self.due_s, window.due_s, out=self.due_s)
        self._soonest_s = float(self.due_s.min())

    def _pull(self, row: int, now_s: Floats, newest: Newest) -> tuple[Any, Any]:
        buffer = self._buffers[row]
        ends = buffer.meter.counts(now_s)
        count = int((ends - buffer.counts).max())
        if not count:
            return np.empty((len(ends), 0, CHANNEL_COUNT)), ends
        new = np.require(newest(row, count), np.float64, ("C", "W"))
        if new.ndim != 3 or new.shape[::2] != (len(ends), CHANNEL_COUNT) or new.shape[1] < count:
            needed = len(ends), count, CHANNEL_COUNT
            raise InputError(f"samples of {buffer.meter.name} have shape {new.shape}, not {needed}")
        return new, ends
