"""Fitting a scenario's parameters to a record of the real plant."""

from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from ..twin.core.code import Code, load_code
from ..twin.core.errors import InputError, ScenarioError
from ..twin.io.reading import read_recording
from ..twin.io.record import Record
from ..twin.scenario.document import ScenarioSource
from ..twin.simulation.binding import ScenarioInstance
from ..twin.simulation.recording.recording import Recording
from ..twin.simulation.template import ScenarioTemplate
from ..twin.simulation.writing import write_scenario
from .candidates import Candidates
from .comparison import Trace
from .fitting import ParameterFit
from .outputs import write_plot
from .parameters import Wanted, parameters_of, usual_keys


class Calibration:
    """What `calibrate` found.

    Attributes
    ----------
    parameters
        Each one's `key`, `start`, `value`, `uncertainty` (95%) and `doubt`.
    errors
        Each signal's RMS difference from the record, before and after.
    is_explained
        Whether what is left of that difference looks like noise.
    """

    def __init__(
        self,
        candidates: Candidates,
        fit: ParameterFit,
        traces: list[Trace],
        base: ScenarioInstance,
        progress: Callable[[float], None],
    ) -> None:
        self.parameters = fit.solve(progress)
        before, after = fit.errors(fit.before), fit.errors(fit.after)
        self.errors = {signal: (before[signal], after[signal]) for signal in before}
        self.is_explained, self.runs = fit.is_explained, candidates.count
        self._document = candidates.template(fit.values).document
        self._network, self._base = candidates.network(fit.values), base
        self._curves = traces, fit.before, fit.after

    @property
    def values(self) -> dict[str, float]:
        return {parameter.key: parameter.value for parameter in self.parameters}

    @property
    def undetermined(self) -> list[str]:
        return [parameter.key for parameter in self.parameters if parameter.doubt]

    def save(self, path: str | PathLike[str]) -> list[Path]:
        """Write the fitted scenario, and return the files that it takes."""
        is_changed = self._network is not self._base.network
        return write_scenario(
            self._document, self._base.seed, self._network, is_changed, Path(path)
        )

    def plot(self, path: str | PathLike[str]) -> None:
        """Write a page with the record, and the twin before and after."""
        write_plot(*self._curves, Path(path))


def calibrate(
    scenario: ScenarioSource,
    recording: str | PathLike[str] | Record | Recording,
    fit: Wanted | None = None,
    *,
    sensor: str | None = None,
    seed: int = 0,
    overrides: Mapping[str, Any] | None = None,
    code: Code = None,
    progress: Callable[[float], None] = lambda share: None,
) -> Calibration:
    """Fit a scenario's parameters to a record of the disturbance that its events describe.

    Parameters
    ----------
    recording
        A file that `read_recording` takes, or a recording. Events are timed from its start.
    fit
        Keys as in `overrides`, or such as `network.line.cable1.length_km`; in a mapping, each
        with its start. By default inertias, droops, the grid's impedance and the load.
    sensor
        The scenario's sensor that took the record. By default, the channels' names say.
    seed
        Fixes the scenario's random values.
    code
        One or more Python files of plug-ins, which are run first.
    """
    load_code(code)
    base = ScenarioTemplate(scenario, overrides).draw(seed)
    parameters = parameters_of(base, [fit] if isinstance(fit, str) else fit or usual_keys(base))
    record = read_recording(recording) if isinstance(recording, str | PathLike) else recording
    traces = _traces(record, base, sensor)
    candidates = Candidates(scenario, overrides or {}, base, parameters, traces)
    return Calibration(
        candidates, ParameterFit(candidates, parameters, traces), traces, base, progress
    )


def _traces(record: Record | Recording, base: ScenarioInstance, sensor: str | None) -> list[Trace]:
    """Pair the record's channels with the scenario's signals, of one sensor or of all."""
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
    start_s = min(record.times(name)[0] for name in pairs.values())
    return [
        Trace(signal, record.times(name) - start_s, record.read(name), base.network.f_hz)
        for signal, name in pairs.items()
    ]
