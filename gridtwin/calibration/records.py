"""A record's channels as a scenario's signals, on that scenario's clock."""

import math
from os import PathLike
from pathlib import Path

from ..twin.core.errors import InputError, ScenarioError
from ..twin.io.reading import read_recording
from ..twin.io.record import Record
from ..twin.scenario.document import Document
from ..twin.simulation.binding import ScenarioInstance
from ..twin.simulation.recording.recording import Recording
from .comparison import Trace

RecordSource = str | PathLike[str] | Record | Recording


def plays_a_voltage(draw: ScenarioInstance) -> bool:
    """Such a run has the record's own phase, and cannot outlast what is played."""
    return any(grid.recording for grid in draw.scenario.grids)


def traces_of(
    source: RecordSource, document: Document, base: ScenarioInstance, sensor: str | None, tag: str
) -> list[Trace]:
    """Return what can be compared. `tag` tells these signals from another record's."""
    record = read_recording(source) if isinstance(source, str | PathLike) else source
    pairs = _pairs(record, base, sensor)
    start_s = min(record.times(name)[0] for name in pairs.values())
    start_s += _skipped_s(record, document, base)
    end_s = base.scenario.duration_s if plays_a_voltage(base) else math.inf
    traces = []
    for signal, name in pairs.items():
        t_s = record.times(name) - start_s
        within = (t_s >= 0) & (t_s <= end_s)
        traces.append(Trace(signal, t_s[within], record.read(name)[within], base.network.f_hz, tag))
    return traces


def _skipped_s(record: Record | Recording, document: Document, base: ScenarioInstance) -> float:
    """Return where the run starts in a record whose own voltages it plays."""
    for row, grid in enumerate(base.scenario.grids):
        if grid.recording and isinstance(record, Record):
            played = document.origin_of(("grids", row, "recording")).folder / grid.recording
            if played.resolve() == record.path.resolve():
                return grid.start_s
    return 0.0


def _pairs(
    record: Record | Recording, base: ScenarioInstance, sensor: str | None
) -> dict[str, str]:
    """Pair the scenario's signals, of one sensor or of all, with the record's channels."""
    scenario = base.scenario
    try:
        sensors = [scenario.sensors[scenario.sensor_row(sensor)]] if sensor else scenario.sensors
    except ScenarioError as error:
        raise InputError(f"--sensor: {error.cause}") from None
    known = [f"{s.name}.{channel}" for s in sensors for channel in scenario.channels_of(s)]
    pairs = {signal: signal for signal in known if signal in record.signals}
    if not pairs and len(sensors) == 1 and isinstance(record, Record):
        pairs = {signal: c for signal in known if record.has(c := signal.partition(".")[2])}
    if not pairs:
        raise InputError(
            f"the record's channels ({', '.join(record.signals[:8])}) match no signal of the "
            f"scenario; say which sensor took them with --sensor "
            f"({', '.join(s.name for s in sensors[:8])}), or what they are with --channels"
        )
    return pairs


def name_of(record: RecordSource) -> str:
    if isinstance(record, Recording):
        return f"a run of {record.name}"
    return Path(record.path if isinstance(record, Record) else record).name
