"""What has been done to a live run: all that showing its events, or replaying it, takes."""

from pathlib import Path
from typing import NamedTuple

from ..twin.components.base.actions import Attack, Event
from ..twin.hil.roles.linked import LinkedRun
from ..twin.hil.run import LiveRun, TwinRun
from ..twin.scenario.document import Document


class RunActions(NamedTuple):
    """A run's seed, events and attacks, and the record of its link if it has one."""

    seed: int
    events: tuple[Event, ...]
    attacks: tuple[Attack, ...]
    asked: tuple[Event, ...]  # the events that the plant did not cause itself
    journal: Path | None


class WatchedRun(NamedTuple):
    """A run up to a time, with the scenario that it was made from."""

    document: Document
    actions: RunActions
    until_s: float
    has_failed: bool = False


def actions_of(run: LiveRun) -> RunActions:
    events, attacks = run.actions
    asked = run.terminals.asked_events if isinstance(run, TwinRun) else ()
    journal = run.journal.path if isinstance(run, LinkedRun) and run.journal else None
    return RunActions(run.start.seed, tuple(events), tuple(attacks), tuple(asked), journal)
