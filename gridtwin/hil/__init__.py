"""Hardware in the loop from Python: a scenario's role with its observers, live or replayed."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from os import PathLike
from typing import Any

from ..twin.hil.journal import HilRecord
from ..twin.hil.roles.building import build_run, connected
from ..twin.hil.roles.linked import LinkedRun
from ..twin.hil.roles.plant import PlantRun
from ..twin.hil.subscribers import Listener, Listeners
from ..twin.scenario.document import ScenarioSource
from ..twin.simulation.recording.recording import Recording
from ..twin.simulation.recording.writers import table_writer
from ..twin.simulation.template import ScenarioTemplate, template_of
from ..twin.simulation.twin import Twin
from .judging import Judgement, ReplayJudge

__all__ = ["HilRecord", "Judgement", "judge_hil", "listeners_for", "open_hil", "replay_hil"]


def listeners_for(
    twin: Twin, observers: Any = None, shadow_of: ScenarioTemplate | None = None
) -> Listeners:
    """Return what listens to a twin: these observers or else its scenario's, and a shadow twin."""
    listeners = [partial(_shadow, shadow_of)] if shadow_of else []
    if observers is not None or twin.scenario.observers:
        listeners.insert(0, partial(_observers, twin.recording(), observers))
    return listeners


def _observers(start: Recording, observers: Any) -> Listener:
    from ..diagnosis.online.listening import ObserverListener

    return ObserverListener(start, observers)


def _shadow(template: ScenarioTemplate) -> Listener:
    from ..twin.shadow import Shadow, ShadowListener

    return ShadowListener(Shadow(template))


def _probes(observers: Any) -> bool:
    from ..diagnosis.online.observer import observers_of

    return any(observer.settings.probe for observer in observers_of(observers))


def _role(
    template: ScenarioTemplate, seed: int, observers: Any, replayed: HilRecord | None = None
) -> LinkedRun:
    def listeners(twin: Twin) -> Listeners:
        has_shadow = twin.scenario.hil and twin.scenario.hil.shadow
        return listeners_for(twin, observers, template if has_shadow else None)

    about = {} if replayed is None else replayed.about
    key = (about.get("scenario", {}).get("watermark") or {}).get("key")
    probes = None if observers is None else _probes(observers)
    return build_run(template, seed, listeners, replayed is None, probes, key)


@contextmanager
def open_hil(
    scenario: ScenarioSource | ScenarioTemplate,
    seed: int = 0,
    overrides: Mapping[str, Any] | None = None,
    *,
    arm: bool = False,
    record: str | PathLike[str] | None = None,
    observers: Any = None,
) -> Iterator[LinkedRun]:
    """Open the link of a scenario's `hil` section, and yield the run; `run.run(seconds)` starts it.

    `record` is the new file to record in, by default NAME-DATE-TIME.hil. Where the run keeps
    time, copies of the `observers` work in a process of their own.
    """
    template = template_of(scenario, overrides)
    with connected(_role(template, seed, observers), template, seed, arm, record) as run:
        yield run


def replay_hil(
    scenario: ScenarioSource | ScenarioTemplate,
    record: str | PathLike[str],
    overrides: Mapping[str, Any] | None = None,
    *,
    out: str | PathLike[str] | None = None,
    observers: Any = None,
) -> LinkedRun:
    """Go through a record with no link, and return the finished run.

    `out` gets the twin's whole recording; or, if the plant was outside, what it sent.
    """
    template, recorded = template_of(scenario, overrides), HilRecord(record)
    run = _role(template, recorded.about["seed"], observers, recorded)
    _replay(run, recorded, out)
    return run


def judge_hil(
    scenario: ScenarioSource | ScenarioTemplate,
    record: str | PathLike[str],
    overrides: Mapping[str, Any] | None = None,
    *,
    out: str | PathLike[str] | None = None,
    observers: Any = None,
) -> Judgement:
    """Replay a record as `replay_hil` does, and judge the scenario's `expect` over it."""
    template, recorded = template_of(scenario, overrides), HilRecord(record)
    run = _role(template, recorded.about["seed"], observers, recorded)
    judge = ReplayJudge(template, run, observers)
    _replay(run, recorded, out)
    with template.document.locating():
        return judge.judgement()


def _replay(run: LinkedRun, recorded: HilRecord, out: str | PathLike[str] | None) -> None:
    with ExitStack() as stack:
        if out and isinstance(run, PlantRun):
            run.takers.append(stack.enter_context(table_writer(out)))
        elif out:
            recorded.save_received(out)
        run.replay(recorded)
