"""Observing a recording, its parts, or a running twin."""

from collections.abc import Callable
from typing import Any, Protocol, cast

from ...twin.core.progress import Progress
from ...twin.core.signals import RECEIVED
from ...twin.simulation.recording.recording import Recording
from .idling import changes_s, idle_at
from .observer_bank import ObserverBank
from .probing import Commanded, Prober, answers
from .verdict import Verdict


class Running(Protocol):
    """Anything that has a present time and a recording up to it, as a `Twin` has."""

    @property
    def time_s(self) -> float: ...

    def recording(self) -> Recording: ...


def observe(
    recording: Recording, observers: Any = None, progress: Progress | None = None
) -> list[Verdict]:
    """Return each change of verdict over a recording, as live observers would have given it.

    `observers` is a model or an `Observer`, or a list of them; by default, the scenario's.
    """
    bank = bank_for(recording, observers)
    return bank.closed(take_part(bank, recording, progress))


def bank_for(recording: Recording, observers: Any = None) -> ObserverBank:
    plant = recording.scenario, recording.network, recording.full_scale
    bank = ObserverBank.for_scenario(*plant, 1, observers)
    if recording.instance:
        known = recording.instance._replace(scenario=recording.scenario)
        bank.check_watermark(0, known, recording.full_scale)
    for window in bank.windows:
        window.idle = idle_at(recording, window.bridges, 0.0)
    return bank


def take_part(
    bank: ObserverBank, part: Recording, progress: Progress | None = None
) -> list[Verdict]:
    """Bring a bank up to the end of a recording, which starts no later than the bank stands."""
    tapes = [tape[RECEIVED] for tape in part.samples]
    if bank.watermark:
        bank.watermark.tell(0, part.events)
    news: list[tuple[float, Callable[[float, Any], list[Verdict]], Any]] = []
    for window in bank.windows:
        for time_s in changes_s(part, bank.reached_s) if window.bridges else ():
            news.append((time_s, window.note_idle, idle_at(part, window.bridges, time_s)))
        if window.observer.settings.probe:
            news += [(time_s, window.hear_probe, x) for time_s, x in answers(part, window)]
    changes = []
    for time_s, tell, what in sorted(news, key=lambda item: item[0]):
        changes += bank.replay(tapes, part.first_samples, time_s) + tell(time_s, what)
    return changes + bank.replay(tapes, part.first_samples, part.duration_s, progress)


class TwinObserver:
    """Observes a running `Twin`, from its start. `observers` is as for `observe`.

    One with `probe` commands the twin in `update`, so call that every 20 ms or so.
    """

    def __init__(self, twin: Running, observers: Any = None) -> None:
        self._twin, self._bank = twin, bank_for(twin.recording(), observers)
        self.changes: list[Verdict] = []
        self._probers = {
            k: Prober(cast(Commanded, twin), window)
            for k, window in enumerate(self._bank.windows)
            if window.observer.settings.probe
        }

    def update(self) -> list[Verdict]:
        """Catch up with the twin, and return the verdicts that changed since the last call."""
        if self._twin.time_s < self._bank.due_s[0]:
            return []
        changes = take_part(self._bank, self._twin.recording())
        for k, prober in self._probers.items():
            is_its_turn = not any(x.is_busy for x in self._probers.values() if x is not prober)
            if is_its_turn and prober.act(cast(Commanded, self._twin), self._bank.windows[k]):
                changes += take_part(self._bank, self._twin.recording())
        self.changes += changes
        return changes

    @property
    def verdicts(self) -> list[Verdict]:
        """Each observer's verdict at the twin's present time."""
        self.update()
        return [window.verdict() for window in self._bank.windows]

    def fork(self, twin: Running) -> "TwinObserver":
        """Return an observer in the same state, for a fork of the twin."""
        fork = object.__new__(type(self))
        fork._twin, fork._bank, fork.changes = twin, self._bank.copied(), list(self.changes)
        fork._probers = {k: prober.copied() for k, prober in self._probers.items()}
        return fork
