"""Hardware in the loop from Python: a scenario's role with its observers, live or replayed."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from .twin.hil.audience import Listener
from .twin.hil.journal import HilRecord
from .twin.hil.linked import LinkedRun
from .twin.hil.plant import PlantRun
from .twin.hil.roles import build_run, connected
from .twin.live import Twin
from .twin.recording.files import table_writer
from .twin.scenario.document import ScenarioSource
from .twin.study import Study, study_of

__all__ = ["HilRecord", "listeners_for", "open_hil", "replay_hil"]


def listeners_for(twin: Twin, observers: Any = None) -> Sequence[Listener]:
    """Return what listens to a twin's scenario: these observers, or else its own."""
    if observers is None and not twin.scenario.observers:
        return []
    from .diagnosis.listening import ObserverListener

    return [ObserverListener(twin.recording(), observers)]


def _hil_listeners(study: Study, observers: Any, twin: Twin) -> Sequence[Listener]:
    listeners = list(listeners_for(twin, observers))
    if twin.scenario.hil and twin.scenario.hil.shadow:
        from .twin.shadow import Shadow, ShadowListener

        listeners.append(ShadowListener(Shadow(study)))
    return listeners


@contextmanager
def open_hil(
    scenario: ScenarioSource | Study,
    seed: int = 0,
    overrides: Mapping[str, Any] | None = None,
    *,
    arm: bool = False,
    record: str | PathLike[str] | None = None,
    observers: Any = None,
) -> Iterator[LinkedRun]:
    """Open the link of a scenario's `hil` section, and yield the run; `run.run(seconds)` starts it.

    `record` is the new file to record in, by default NAME-DATE-TIME.hil.
    """
    study = study_of(scenario, overrides)
    run = build_run(study, seed, partial(_hil_listeners, study, observers))
    with connected(run, study, seed, arm, record):
        yield run


def replay_hil(
    scenario: ScenarioSource | Study,
    record: str | PathLike[str],
    overrides: Mapping[str, Any] | None = None,
    *,
    out: str | PathLike[str] | None = None,
    observers: Any = None,
) -> LinkedRun:
    """Go through a record with no link, and return the finished run.

    `out` gets the twin's whole recording; or, if the plant was outside, what it sent.
    """
    study, recorded = study_of(scenario, overrides), HilRecord(record)
    listeners = partial(_hil_listeners, study, observers)
    run = build_run(study, recorded.about["seed"], listeners, is_live=False)
    with ExitStack() as stack:
        if out and isinstance(run, PlantRun):
            write = stack.enter_context(table_writer(out))
            run.on_part = lambda twin: write(twin.recording())
            stack.push(lambda failure, *_: None if failure else write(run.twin.recording()))
        elif out:
            recorded.save_received(Path(out))
        run.replay(recorded)
    return run
