"""Observing a recording, its parts, or a running twin."""

from collections.abc import Callable
from typing import Any, Protocol

from ...twin.core.signals import RECEIVED
from ...twin.simulation.recording.recording import Recording
from .observer_bank import ObserverBank
from .verdict import Verdict


class Running(Protocol):
    """Anything that has a present time and a recording up to it, as a `Twin` has."""

    @property
    def time_s(self) -> float: ...

    def recording(self) -> Recording: ...


def observe(
    recording: Recording, observers: Any = None, progress: Callable[[float], None] | None = None
) -> list[Verdict]:
    """Return each change of verdict over a recording, as live observers would have given it.

    `observers` is a model or an `Observer`, or a list of them; by default, the scenario's.
    """
    bank = bank_for(recording, observers)
    return bank.closed(take_part(bank, recording, progress))


def bank_for(recording: Recording, observers: Any = None) -> ObserverBank:
    plant = recording.scenario, recording.network, recording.full_scale
    return ObserverBank.for_scenario(*plant, 1, observers)


def take_part(
    bank: ObserverBank, part: Recording, progress: Callable[[float], None] | None = None
) -> list[Verdict]:
    """Bring a bank up to the end of a recording, which starts no later than the bank stands."""
    tapes = [tape[RECEIVED] for tape in part.samples]
    return bank.replay(tapes, part.first_samples, part.duration_s, progress)


class TwinObserver:
    """Observes a running `Twin`, from its start. `observers` is as for `observe`."""

    def __init__(self, twin: Running, observers: Any = None) -> None:
        self._twin, self._bank = twin, bank_for(twin.recording(), observers)
        self.changes: list[Verdict] = []

    def update(self) -> list[Verdict]:
        """Catch up with the twin, and return the verdicts that changed since the last call."""
        if self._twin.time_s < self._bank.due_s[0]:
            return []
        changes = take_part(self._bank, self._twin.recording())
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
        return fork
