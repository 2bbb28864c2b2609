"""A scenario's observers over one run: their verdicts, and whether those are as expected."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..diagnosis.data.classes import GROUP_MARK, parse_class
from ..diagnosis.online.looks import SAME_TIME_S
from ..diagnosis.online.observer_bank import ObserverBank
from ..diagnosis.online.observing import bank_for, take_part
from ..diagnosis.online.sliding_window import SlidingWindow
from ..diagnosis.online.verdict import HEALTHY, STATES, Verdict
from ..twin.core.errors import InputError, Place, ScenarioError, suggest
from ..twin.core.progress import Progress
from ..twin.core.signals import CHANNELS
from ..twin.scenario.monitoring import Expectation
from ..twin.simulation.binding import ScenarioInstance
from ..twin.simulation.recording.recording import Recording
from .outcome import Outcome, window_text

_ATTACK = "attack"
_ROUTINE = ("load_step", "setpoint")  # events that no deadline counts from, if there are others


def check_observers(draw: ScenarioInstance) -> None:
    """Raise, before a run, if an observer cannot observe it or cannot give an expected verdict."""
    scenario = draw.scenario
    plant = scenario, draw.network, np.ones((len(scenario.sensors), len(CHANNELS)))
    for row, entry in enumerate(scenario.observers):
        try:
            ObserverBank.for_scenario(*plant, observers=entry)
        except InputError as error:
            raise ScenarioError(("observers", row), str(error)) from None
    windows = ObserverBank.for_scenario(*plant).windows
    for row, expected in enumerate(scenario.expect):
        if expected.verdict:
            _concerned(windows, expected, ("expect", row))


def described(bank: ObserverBank, changes: Sequence[Verdict]) -> dict[str, Any]:
    """Return the observers and each change of verdict, as JSON values."""
    return {
        "observers": [{"name": window.name, "signals": window.signals} for window in bank.windows],
        "verdicts": [verdict.as_data() | {"text": str(verdict)} for verdict in changes],
    }


class ObservedRun:
    """Takes a run whole or part by part, or the `changes` that live observers have given."""

    def __init__(
        self, first: Recording, observers: Any = None, changes: Sequence[Verdict] = ()
    ) -> None:
        self.bank, self._changes = bank_for(first, observers), list(changes)

    def add(self, part: Recording, progress: Progress | None = None) -> None:
        self._changes += take_part(self.bank, part, progress)

    @property
    def changes(self) -> list[Verdict]:
        return self.bank.closed(self._changes)

    def as_data(self) -> dict[str, Any]:
        return described(self.bank, self.changes)

    def outcomes(self, last: Recording, expected: Expectation) -> list[Outcome]:
        return [
            _judged(last, expected, name, [x for x in self.changes if x.observer == name])
            for name in _concerned(self.bank.windows, expected, ("expect",))
        ]


def _plain(name: str | None) -> list[str]:
    return sorted((name or "").casefold().split())


def _names(verdict: str, wanted: str | None) -> bool:
    """A group, as in `inv1|inv2 a+`, also answers to each of its members."""
    group = parse_class(verdict).place
    rest = verdict.removeprefix(group)
    return _plain(wanted) in (_plain(place + rest) for place in (group, *group.split(GROUP_MARK)))


def _concerned(windows: Sequence[SlidingWindow], expected: Expectation, place: Place) -> list[str]:
    named = [window for window in windows if expected.observer in (None, window.name)]
    if not named:
        hint = suggest(expected.observer, (window.name for window in windows))
        raise ScenarioError((*place, "observer"), f"none is named {expected.observer!r}{hint}")
    known = {window: (*STATES, _ATTACK, *window.classes) for window in named}
    able = [
        window.name for window in named if any(_names(x, expected.verdict) for x in known[window])
    ]
    if not able:
        hint = suggest(expected.verdict, dict.fromkeys(x for xs in known.values() for x in xs))
        raise ScenarioError((*place, "verdict"), f"no observer gives {expected.verdict!r}{hint}")
    return able


def _fits(verdict: Verdict, wanted: str | None) -> bool:
    names = verdict.state, verdict.name, _ATTACK * verdict.under_attack
    return any(_names(name, wanted) for name in names)


def _judged(run: Recording, expected: Expectation, name: str, changes: list[Verdict]) -> Outcome:
    wanted, (from_s, until_s) = expected.verdict, _window(run, expected)
    start = max(sum(verdict.t_s <= from_s + SAME_TIME_S for verdict in changes) - 1, 0)
    standing = [verdict for verdict in changes[start:] if verdict.t_s <= until_s + SAME_TIME_S]
    when = f"over {window_text(from_s, until_s)}"
    if expected.within_s:
        when = f"within {1e3 * expected.within_s:g} ms of {from_s:g} s"
    text = (
        f"{name} says {wanted} {when}" if expected.happens else f"{name} never says {wanted} {when}"
    )
    if not standing:
        return Outcome(False, text, "no verdict in that window")
    right = next((verdict for verdict in changes[start:] if _fits(verdict, wanted)), None)
    if not expected.happens:
        wrong = [verdict for verdict in standing if _fits(verdict, wanted)]
    elif _plain(wanted) == [STATES[HEALTHY]] and not expected.within_s:
        wrong = [verdict for verdict in standing if not _fits(verdict, wanted)]
    elif right is None or right not in standing:
        wrong = [right or standing[-1]]
    elif expected.within_s and right.t_s < from_s - SAME_TIME_S:
        return Outcome(False, text, f"{right} already", right.t_s)
    elif _plain(wanted) == [_ATTACK]:
        wrong = []
    else:
        known = standing[0].fault if standing[0].t_s <= from_s else None
        wrong = [x for x in standing[: standing.index(right)] if _misleads(x, right, known)]
    return Outcome(False, text, str(wrong[0]), wrong[0].t_s) if wrong else Outcome(True, text, "")


def _misleads(earlier: Verdict, right: Verdict, known: str | None) -> bool:
    """Say whether a new fault was named on the way, other than a part of the right one."""
    is_part = earlier.place == right.place and set() < set(earlier.switches) < set(right.switches)
    return earlier.fault not in (None, known) and right.state != STATES[HEALTHY] and not is_part


def _window(run: Recording, expected: Expectation) -> tuple[float, float]:
    from_s = expected.from_s
    if not expected.within_s:
        return from_s, run.scenario.duration_s if expected.until_s is None else expected.until_s
    if "from_s" not in expected.model_fields_set:
        is_attack = _plain(expected.verdict) == [_ATTACK]
        faults = [event for event in run.events if event.type not in _ROUTINE]
        causes = run.attacks if is_attack else faults or run.events or run.attacks
        from_s = min((cause.at_s for cause in causes), default=0.0)
    return from_s, from_s + expected.within_s
