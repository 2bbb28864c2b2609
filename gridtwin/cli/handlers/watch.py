"""`gridtwin watch`: choose what to run for a scenario, serve its page, and keep the run."""

import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any

import typer

from ...dashboard import serving
from ...dashboard.course import WatchedRun, course_of
from ...dashboard.port import listen_on
from ...dashboard.saving import KINDS, Files, save_run
from ...diagnosis.core.diagnoser import shipped_models
from ...diagnosis.core.model_file import unpack
from ...diagnosis.data.spec import Spec
from ...diagnosis.online.observer import Observer
from ...hil import listeners_for, open_hil
from ...twin.components.inverter.dc.device import Store
from ...twin.components.scenario import Scenario
from ...twin.core.errors import DivergenceError, InputError
from ...twin.core.extras import require_extra
from ...twin.core.file_kinds import NETWORK, RECORDING
from ...twin.core.outputs import check_output, check_replaceable
from ...twin.hil.roles.linked import LinkedRun
from ...twin.hil.run import LiveRun, TwinRun
from ...twin.hil.signals import SignalMap
from ...twin.scenario.document import Document, built_in_scenarios, load_document
from ...twin.simulation.template import ScenarioTemplate
from ...twin.simulation.twin import Twin
from ...twin.simulation.writing import network_file_of
from ..terminal import progress_bar
from .hil import announce, stopped_by_signals

_TICK_S = 5e-3
_PLANT_KEYS = ("network", "inverters", "grids", "loads")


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
    course = course_of(run)
    written = [course.journal] if course.journal else []
    if kept:
        watched = WatchedRun(document, course, run.feed.time_s, bool(run.failure))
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


def template_to_watch(
    scenario: str, overrides: Mapping[str, Any], models: Sequence[str]
) -> ScenarioTemplate:
    """Add these observers, or a testbed's own model, and a sensor on each store that has none."""
    template = ScenarioTemplate(scenario, overrides)
    drawn = template.draw(0).scenario
    changes: dict[str, Any] = {}
    if models:
        changes["observers"] = [entry for model in models for entry in _entries(model, drawn)]
    elif not drawn.observers and (own := _model_of(template.document, drawn)):
        changes["observers"] = [{"model": own}]
    taken = {name for sensor in drawn.sensors for name in (sensor.name, sensor.device)}
    stores = [x.name for x in drawn.dc_devices if isinstance(x, Store) and x.name not in taken]
    if not drawn.hil:  # whose packets and record must stay as the rig expects them
        changes |= {
            f"sensors.{row}": {"name": name, "device": name, "rate_hz": 100}
            for row, name in enumerate(stores, len(drawn.sensors))
        }
    return ScenarioTemplate(scenario, dict(overrides) | changes) if changes else template


def _entries(model: str, scenario: Scenario) -> list[dict[str, str]]:
    """If several sensors would do, watch each of them: those on inverters, if there are any."""
    observer = Observer(model)
    channels = {name for name in observer.channels if "." not in name}
    able = [x for x in scenario.sensors if channels <= {*scenario.channels_of(x)}]
    if not channels or len(able) < 2 or observer.trained_sensor in [x.name for x in able]:
        return [{"model": model}]
    able = [sensor for sensor in able if sensor.inverter] or able
    name = re.sub(r"[^\w -]", "_", observer.name)
    return [{"model": model, "sensor": x.name, "name": f"{name} on {x.name}"[:64]} for x in able]


def _model_of(document: Document, scenario: Scenario) -> str | None:
    """Return a shipped model of this testbed: of its recipe's own method, if there is one."""
    headers = {name: unpack(path.read_bytes())[0] for name, path in shipped_models().items()}
    ranked = sorted(
        (header.method != source.method, name)
        for name, header in headers.items()
        if (source := header.source) and _is_testbed(document, source.scenario)
        if _are_received(scenario, header.spec)
    )
    return ranked[0][1] if ranked else None


def _is_testbed(document: Document, name: object) -> bool:
    """A file counts if it takes a testbed's plant as it is, as one that adds a link does."""
    if document.is_built_in:
        return document.name.removesuffix("_faults") == name
    if not isinstance(name, str) or name not in built_in_scenarios():
        return False
    testbed = load_document(built_in_scenarios()[name]).tree
    return all(document.tree.get(key) == testbed.get(key) for key in _PLANT_KEYS)


def _are_received(scenario: Scenario, spec: Spec) -> bool:
    """Say whether the scenario, or its outside plant, gives all that a model reads."""
    known = {f"{s.name}.{x}" for s in scenario.sensors for x in scenario.channels_of(s)}
    if scenario.hil and not scenario.hil.holds_plant:
        known = {wire.name for wire in SignalMap(scenario).received}
    prefixes = [f"{spec.sensor}."] if spec.sensor else [f"{s.name}." for s in scenario.sensors]
    return all(x in known or any(own + x in known for own in prefixes) for x in spec.channels)
