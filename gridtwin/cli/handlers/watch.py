"""`gridtwin watch`: start a live run, serve its page, and keep it."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path

import typer

from ...dashboard import serving
from ...dashboard.actions import WatchedRun, actions_of
from ...dashboard.port import listen_on
from ...dashboard.saving import KINDS, Files, save_run
from ...hil import listeners_for, open_hil
from ...twin.core.errors import DivergenceError, InputError
from ...twin.core.extras import require_extra
from ...twin.core.file_kinds import NETWORK, RECORDING
from ...twin.core.outputs import check_output, check_replaceable
from ...twin.hil.roles.linked import LinkedRun
from ...twin.hil.run import LiveRun, TwinRun
from ...twin.simulation.template import ScenarioTemplate
from ...twin.simulation.twin import Twin
from ...twin.simulation.writing import network_file_of
from ..terminal import progress_bar
from .hil import announce, stopped_by_signals

_TICK_S = 5e-3


def watch_and_report(
    opened: AbstractContextManager[LiveRun],
    template: ScenarioTemplate,
    kept: Files | None,
    port: int,
    opens_browser: bool,
    seconds: float,
) -> bool:
    """Return whether it ended as planned."""
    document = template.document
    with opened as run, serving(run, port=port, scenario=document) as url, stopped_by_signals(run):
        if isinstance(run, LinkedRun):
            announce(run)
        print(f"Watching {run.start.name} at {url}  (Ctrl-C stops it)", flush=True)
        if opens_browser and sys.stdout.isatty():
            typer.launch(url)
        try:
            run.run(seconds)
        except DivergenceError as error:
            run.failure = str(error)
    if run.pacer:
        print(f"Missed {run.pacer.missed} of {run.pacer.ticks} deadlines.", flush=True)
    if run.failure:
        print(f"error: {run.failure}", file=sys.stderr)
    actions = actions_of(run)
    written = [actions.journal] if actions.journal else []
    if kept:
        watched = WatchedRun(document, actions, run.feed.time_s, bool(run.failure))
        with progress_bar("Saving") as shown:
            written += save_run(watched, kept, shown)
    for path in dict.fromkeys(written):
        print(f"Wrote {path}")
    return not run.failure


def files_to_keep(record: Path | None, has_link: bool) -> tuple[Path | None, Files | None]:
    """Return the record of any link, and the files of the saved run, checked before it starts."""
    if not record or (has_link and record.suffix.lower() not in KINDS):
        return record, None
    files = Files.beside(record)
    for path in files:
        check_output(path, KINDS, is_named=path == record, option="--record")
    check_replaceable(files.matched(seed=1), RECORDING)
    check_replaceable(network_file_of(files.scenario), NETWORK)
    return files.journal if has_link else None, files


@contextmanager
def live_run(
    template: ScenarioTemplate,
    seed: int,
    has_shadow: bool,
    arm: bool,
    record: Path | None,
    port: int,
) -> Iterator[LiveRun]:
    """Yield the scenario's hil role, or else its twin paced to the clock."""
    require_extra("watch", "the dashboard")  # before a record is begun
    if template.draw(seed).scenario.hil:
        if has_shadow:
            raise InputError("--shadow is for a plain twin; with hil, set hil.shadow")
        listen_on(port).close()  # a busy port must leave no record, nor send anything
        with open_hil(template, seed, arm=arm, record=record) as role:
            yield role
        return
    if arm:
        raise InputError("--arm needs a scenario with a hil section")
    twin = Twin(template, seed)
    run = TwinRun(twin, listeners_for(twin, None, template if has_shadow else None), _TICK_S)
    with closing(run.audience):
        yield run
