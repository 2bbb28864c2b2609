"""Whether a run shows what its scenario expects, judged over one recording or over its parts."""

import math
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..twin.core.archives import read_parquet
from ..twin.core.errors import InputError
from ..twin.core.progress import Progress
from ..twin.io.readings.meter import memory_s
from ..twin.io.readings.names import reading_of
from ..twin.io.record import TRUTH_PREFIX
from ..twin.scenario.monitoring import Expectation
from ..twin.simulation.binding import ScenarioInstance
from ..twin.simulation.recording.recording import Recording, Signal
from ..twin.simulation.template import ScenarioTemplate
from .outcome import Outcome, told_apart, window_text
from .outline import Outline

if TYPE_CHECKING:
    from .observed import ObservedRun

_SAME_TIME_S = 1e-9
_LEAST_SCALE_PU = 1e-3  # of its full scale, to judge a signal that is all but zero by


def check_before_run(template: ScenarioTemplate, draw: ScenarioInstance) -> None:
    """Refuse observers that do not fit the scenario, naming the file and line."""
    if draw.scenario.observers:
        from .observed import check_observers

        with template.document.locating():
            check_observers(draw)


class Judge:
    """Keeps only an outline of the signals that expectations name, so a run may be streamed."""

    def __init__(self) -> None:
        self._outlines: dict[int, Outline] = defaultdict(Outline)
        self.observed: ObservedRun | None = None
        self._recent: Recording | None = None  # readings look back across parts
        self._read_until_s = -math.inf

    def add(self, part: Recording, progress: Progress | None = None) -> None:
        if part.scenario.observers:
            from .observed import ObservedRun  # here, so that other runs do not wait for it

            self.observed = self.observed or ObservedRun(part)
            self.observed.add(part, progress)
        for row, expected in enumerate(part.scenario.expect):
            if part.start_s and (expected.matches or expected.alarm):
                raise InputError(
                    f"expect[{row}] needs the whole recording, so it cannot be streamed"
                )
        # A later part starts with a sample that the part before holds.
        self._outline(part, part.start_s or -math.inf, of_readings=False)
        if any(reading_of(expected.signal or "") for expected in part.scenario.expect):
            back_s, recent = memory_s(part.network.f_hz), self._recent
            from_s = max(self._read_until_s - back_s, 0)
            self._recent = part.following(recent, from_s) if recent else part
            if part.duration_s > from_s + 2 * back_s:
                self._outline_readings()

    def _outline_readings(self) -> None:
        if self._recent and self._recent.duration_s > self._read_until_s:
            self._outline(self._recent, self._read_until_s, of_readings=True)
            self._read_until_s = self._recent.duration_s

    def _outline(self, part: Recording, after_s: float, of_readings: bool) -> None:
        for row, expected in enumerate(part.scenario.expect):
            signal = None if expected.matches else expected.signal
            if signal and bool(reading_of(signal)) == of_readings:
                t_s = part.times(signal)
                inside = _inside(expected, t_s) & (t_s > after_s + _SAME_TIME_S)
                self._outlines[row].add(t_s[inside], part.read(signal, expected.truth)[inside])

    def outcomes(self, last: Recording, stored: dict[int, Path]) -> list[Outcome]:
        """`stored` gives the file of each expectation with `matches`; others are left out."""
        self._outline_readings()
        found = []
        for row, expected in enumerate(last.scenario.expect):
            until_s = last.scenario.duration_s if expected.until_s is None else expected.until_s
            window = f"over {window_text(expected.from_s, until_s)}"
            if expected.matches:
                found += [_compare(last, expected, stored[row], window)] if row in stored else []
            elif expected.verdict and self.observed:
                found += self.observed.outcomes(last, expected)
            elif expected.least_damping_pu is not None:
                from .damping import judge_damping  # here, so that other runs do not wait for it

                found.append(judge_damping(last, expected))
            elif expected.signal:
                found.append(_bound(expected, self._outlines[row], window))
            else:
                found.append(_occurrence(last, expected, window))
        return found


def _inside(expected: Expectation, t_s: Signal) -> np.typing.NDArray[np.bool_]:
    until_s = math.inf if expected.until_s is None else expected.until_s
    return (t_s >= expected.from_s - _SAME_TIME_S) & (t_s <= until_s + _SAME_TIME_S)


def _bound(expected: Expectation, outline: Outline, window: str) -> Outcome:
    t_s, values = outline.samples()
    low = -math.inf if expected.min is None else expected.min
    high = math.inf if expected.max is None else expected.max
    if expected.within is not None and (expected.near is not None or len(values)):
        centre = values[-1] if expected.near is None else expected.near
        low, high = centre - expected.within, centre + expected.within
    subject = f"{expected.stat} of " * bool(expected.stat) + "true " * expected.truth
    subject += str(expected.signal)
    by_s = expected.settles_by_s
    when = window if by_s is None else f"from {by_s:g} s on"

    def outcome(passed: bool, value: float, more: str = "", at_s: float | None = None) -> Outcome:
        least, most, got = told_apart(low, high, math.nan if passed else value)
        got = f"{value:.6g}" if passed else got
        return Outcome(bool(passed), f"{subject} within [{least}, {most}] {when}", got + more, at_s)

    if not len(values) or t_s[-1] <= (by_s or -1):
        return outcome(False, math.nan)._replace(got="no sample in that window")
    if expected.stat:
        value = outline.statistic(expected.stat)
        return outcome(low <= value <= high, value)
    excess = np.maximum(low - values, values - high)
    if by_s is not None:
        last = np.flatnonzero(~(excess <= 0)).max(initial=-1)
        return outcome(last < 0 or t_s[last] < by_s, values[last], " as late as", t_s[last])
    worst = excess.argmax()
    return outcome(excess[worst] <= 0, values[worst], at_s=t_s[worst])


def _occurrence(recording: Recording, expected: Expectation, window: str) -> Outcome:
    if expected.alarm:
        subject = "alarm" if expected.alarm == "any" else f"{expected.alarm} alarm"
        alarms = (a for a in recording.alarms() if expected.alarm in ("any", a.kind))
        seen = [(alarm.at_s, f"{alarm.kind} alarm, {alarm.detail},") for alarm in alarms]
    else:
        wanted = expected.cause or ""
        subject = f"{expected.event} event" + f" caused by {wanted!r}" * bool(wanted)
        events = [event for event in recording.events if event.type == expected.event]
        causes = [(event, getattr(event, "cause", None) or "") for event in events]
        seen = [(event.at_s, cause or event.type) for event, cause in causes if wanted in cause]
    seen = sorted(item for item in seen if item[0] <= recording.duration_s + _SAME_TIME_S)
    inside = [item for item in seen if _inside(expected, np.array(item[0]))]
    text = f"{'some' if expected.happens else 'no'} {subject} {window}"
    at_s, got = (inside or seen)[0] if seen else (None, "none")
    return Outcome(bool(inside) == expected.happens, text, got, at_s)


def _compare(recording: Recording, expected: Expectation, path: Path, window: str) -> Outcome:
    from pyarrow import ArrowException

    subject = expected.signal or "every signal"
    text = f"{subject} within {expected.tolerance_pu:g} pu of {path.name} {window}"
    if not path.is_file():
        return Outcome(False, text, f"no file {path}; `gridtwin test --update` writes it")
    try:
        table = read_parquet(path)
        stored = {name: table[name].to_numpy() for name in table.column_names}
    except (OSError, ValueError, ArrowException) as cause:
        raise InputError(f"{path}: not a Parquet recording: {cause}") from None
    ours = recording.stored_columns()
    t_s, stored_s = ours["t_s"], stored.get("t_s", ())
    if len(stored_s) != len(t_s) or not np.allclose(stored_s, t_s, rtol=0, atol=_SAME_TIME_S):
        return Outcome(False, text, "other sample times than the stored ones")
    if not (inside := _inside(expected, t_s)).any():
        return Outcome(False, text, "no sample in that window")
    errors = []
    for signal in [expected.signal] if expected.signal else recording.signals:
        for name in (signal, TRUTH_PREFIX + signal):
            if name not in stored:
                return Outcome(False, text, f"{name}, which is not stored")
            least = _LEAST_SCALE_PU * recording.full_scale_of(signal)
            scale = np.fmax.reduce(abs(stored[name]), initial=least)
            error = np.nan_to_num(np.abs(ours[name] - stored[name]) / scale, nan=math.inf)
            error[np.isnan(ours[name]) & np.isnan(stored[name])] = 0  # a bus that is dead in both
            k = np.where(inside, error, -1).argmax()
            got = f"{name} = {' for '.join(told_apart(ours[name][k], stored[name][k]))}"
            errors.append((error[k], got, t_s[k]))
    worst, got, at_s = max(errors)
    return Outcome(bool(worst <= expected.tolerance_pu), text, got, at_s)
