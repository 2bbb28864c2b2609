"""`gridtwin watch`: choose what to run for a scenario, and serve its page."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import typer

from ...dashboard import serving
from ...dashboard.port import listen_on
from ...diagnosis.core.diagnoser import shipped_models
from ...diagnosis.core.model_file import unpack
from ...hil import listeners_for, open_hil
from ...twin.components.inverter.dc.device import Store
from ...twin.core.errors import DivergenceError, InputError
from ...twin.core.extras import require_extra
from ...twin.hil.roles.linked import LinkedRun
from ...twin.hil.run import LiveRun, TwinRun
from ...twin.simulation.template import ScenarioTemplate
from ...twin.simulation.twin import Twin
from .hil import announce, stopped_by_signals

_TICK_S = 5e-3


def watch_and_report(run: LiveRun, port: int, opens_browser: bool, seconds: float) -> bool:
    """Return whether it ended as planned."""
    with serving(run, port=port) as url, stopped_by_signals(run):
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
        print(f"Missed {run.pacer.missed} of {run.pacer.ticks} deadlines.")
    if isinstance(run, LinkedRun) and run.journal:
        print(f"Wrote {run.journal.path}")
    if run.failure:
        print(f"error: {run.failure}", file=sys.stderr)
    return not run.failure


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
    if arm or record:
        raise InputError("--arm and --record need a scenario with a hil section")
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
    if not (models or drawn.observers or drawn.hil or Path(scenario).is_file()):
        models = _trained_on(scenario.removesuffix("_faults"))
    if models:
        changes["observers"] = [{"model": model} for model in models]
    taken = {name for sensor in drawn.sensors for name in (sensor.name, sensor.device)}
    stores = [x.name for x in drawn.dc_devices if isinstance(x, Store) and x.name not in taken]
    if not drawn.hil:  # whose packets and record must stay as the rig expects them
        changes |= {
            f"sensors.{row}": {"name": name, "device": name, "rate_hz": 100}
            for row, name in enumerate(stores, len(drawn.sensors))
        }
    return ScenarioTemplate(scenario, dict(overrides) | changes) if changes else template


def _trained_on(scenario: str) -> list[str]:
    """Return one shipped model of a testbed: of its recipe's own method, if there is such a one."""
    headers = {name: unpack(path.read_bytes())[0] for name, path in shipped_models().items()}
    ranked = sorted(
        (header.method != source.method, name)
        for name, header in headers.items()
        if (source := header.source) and source.scenario == scenario
    )
    return [name for _, name in ranked[:1]]
