"""From a scenario's `hil` section to a run, live or replayed."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from itertools import count
from os import PathLike
from pathlib import Path

from ...core.errors import InputError
from ...core.extras import require_extra
from ...simulation.batch import start_batch
from ...simulation.template import ScenarioTemplate
from ...simulation.twin import Twin
from ..journal import Journal
from ..signals import SignalMap
from ..subscribers import Listeners
from ..transports.link import Link
from ..transports.udp import UdpLink
from .linked import Bench, LinkedRun
from .monitor import MonitorRun
from .nudging import check_wiring, with_secret
from .plant import CoupledRun, PlantRun
from .remote import RemoteRun

_ROLES: dict[str, Callable[[Bench], LinkedRun]] = {
    "plant": PlantRun,
    "monitor": MonitorRun,
    "coupled": CoupledRun,
    "remote": RemoteRun,
}


def build_run(
    template: ScenarioTemplate,
    seed: int = 0,
    listeners: Callable[[Twin], Listeners] = lambda twin: (),
    is_live: bool = True,
    probes: bool | None = None,
    key: int | None = None,
) -> LinkedRun:
    """Return the scenario's role. Neither its link nor its record is open yet.

    `probes` says whether an observer does, and `key` is the secret of a run that is replayed.
    """
    draw, probes = template.draw(seed), template.has_probes if probes is None else probes
    draw = draw._replace(scenario=with_secret(draw.scenario, probes, key))
    twin = Twin.of_batch(start_batch(template, [draw], width=1, is_bounded=False))
    with template.document.locating():
        check_wiring(signals := SignalMap(twin.scenario), probes)
        link = _link(template, signals, twin.recording().network.f_hz) if is_live else Link()
        role = _ROLES[signals.settings.role]
        return role(Bench(twin, signals, link, listeners(twin), is_live, probes))


def needs_arming(run: LinkedRun) -> bool:
    """Return whether the run would act on equipment, rather than be acted on."""
    settings = run.settings
    writes = bool(settings.modbus_client and run.signals.sent)
    return writes or run.probes or settings.role in ("coupled", "remote")


@contextmanager
def connected(
    run: LinkedRun,
    template: ScenarioTemplate,
    seed: int,
    arm: bool,
    record: str | PathLike[str] | None,
) -> Iterator[LinkedRun]:
    """Open a run's link and its record. However the block ends, it closes safe."""
    if needs_arming(run) and arm is not True:
        does = "probes with" if run.probes else "sends to"
        raise InputError(
            f"{template.document.name} {does} outside equipment over {run.link.label}. Check the "
            "wiring, then add --arm, or arm=True in Python. Nothing was sent."
        )
    with ExitStack() as stack:
        stack.callback(run.audience.close)
        with template.document.locating():
            for end in run.ends:
                end.open()
                stack.callback(end.close)
        now = datetime.now().astimezone()
        about = {"name": template.document.name, "seed": seed, "started": now.isoformat()}
        about |= run.about() | {
            "scenario": run.feed.scenario.model_dump(mode="json", exclude_unset=True)
        }
        run.journal = journal = Journal(record or _new_name(template.document.name, now), about)
        stack.callback(journal.close)
        stack.callback(lambda: journal.note({"kind": "summary"} | run.summary()))
        stack.callback(run.close)
        yield run


def _new_name(name: str, now: datetime) -> Path:
    stem = f"{name}-{now:%Y%m%d-%H%M%S}"
    paths = (Path(f"{stem}{f'-{k}' * (k > 1)}.hil") for k in count(1))
    return next(path for path in paths if not path.exists())


def _link(template: ScenarioTemplate, signals: SignalMap, f_hz: float) -> Link:
    settings = signals.settings
    if settings.udp:
        return UdpLink(settings.udp, signals)
    if settings.file:
        from ..transports.watched import FileLink

        folder = template.document.origin_of(("hil", "file", "path")).folder
        return FileLink(settings.file, signals, folder, f_hz)
    if not (settings.modbus_server or settings.modbus_client):
        return Link()
    require_extra("hil", "Modbus")
    from ..transports.modbus import ModbusClientLink, ModbusServerLink

    if settings.modbus_client:
        return ModbusClientLink(settings.modbus_client, signals)
    assert settings.modbus_server
    return ModbusServerLink(settings.modbus_server, signals)
