"""The columns of a sweep: what each run drew, and statistics of its signals."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..analysis.outline import STATISTICS
from ..analysis.summary import HEADLINE_CHANNELS
from ..twin.core.errors import InputError, ScenarioError, suggest
from ..twin.io.record import TRUTH_PREFIX
from ..twin.simulation.binding import ScenarioInstance
from ..twin.simulation.recording.recording import Recording
from ..twin.simulation.template import ScenarioTemplate
from .examining import CaseRun, Examiner, as_file
from .recordings import recording_path

Measure = Callable[[Recording], Any]
Measures = str | Sequence[str] | Mapping[str, str | Measure]

DRAWN_PREFIX = "drawn."
_USUAL_STATISTICS = ("lowest", "highest", "last")


@dataclass
class _Statistic:
    signal: str
    statistic: str
    truth: bool

    def __call__(self, recording: Recording) -> float:
        reduce: Any = STATISTICS[self.statistic]
        return float(reduce(recording.read(self.signal, self.truth)))


class Measurer(Examiner):
    """Adds a sweep's columns to each run, and its recording if that is to be kept."""

    def __init__(self, measures: Measures, folder: Path | None) -> None:
        self._folder = folder
        self._measures: dict[str, Measure] = {}
        if isinstance(measures, Mapping):
            self._measures = {k: x if callable(x) else _statistic(x) for k, x in measures.items()}
        else:
            for name in [measures] if isinstance(measures, str) else measures:
                is_signal = name.removeprefix(TRUTH_PREFIX).count(".") == 1
                self._measures |= _usual(name) if is_signal else {name: _statistic(name)}

    def prepare(self, run: CaseRun, template: ScenarioTemplate, draw: ScenarioInstance) -> None:
        run.values = {DRAWN_PREFIX + key: x for key, x in template.drawn_values(run.seed).items()}
        for name, measure in self._measures.items():
            try:
                if isinstance(measure, _Statistic):
                    draw.scenario.check_signal(measure.signal)
            except ScenarioError as error:
                raise InputError(f"the measure {name}: {error}") from None

    def examine(self, run: CaseRun, template: ScenarioTemplate, recording: Recording) -> None:
        super().examine(run, template, recording)
        slow = (signal for signal in recording.signals if signal.endswith(HEADLINE_CHANNELS))
        measures = self._measures or {k: x for signal in slow for k, x in _usual(signal).items()}
        run.values |= {name: measure(recording) for name, measure in measures.items()}
        if self._folder:
            path = str(recording_path(self._folder, run))
            run.values["recording"], run.files = path, {path: as_file(recording, ".parquet")}


def _usual(signal: str) -> dict[str, Measure]:
    return {name: _statistic(name) for name in (f"{signal}.{x}" for x in _USUAL_STATISTICS)}


def _statistic(name: str) -> _Statistic:
    signal, _, statistic = name.removeprefix(TRUTH_PREFIX).rpartition(".")
    if statistic not in STATISTICS:
        cause = "should be a sensor, a channel and a statistic, as in pcc.f_hz.lowest"
        raise InputError(f"the measure {name} {cause}{suggest(statistic, STATISTICS)}")
    return _Statistic(signal, statistic, name.startswith(TRUTH_PREFIX))
