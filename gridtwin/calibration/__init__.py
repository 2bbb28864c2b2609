"""Fitting a scenario's parameters to a record of the real plant."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from ..twin.core.code import Code, load_code
from ..twin.core.progress import Progress, quiet
from ..twin.scenario.document import ScenarioSource
from ..twin.simulation.template import ScenarioTemplate
from ..twin.simulation.writing import write_scenario
from .candidates import Candidates
from .fitting import ParameterFit
from .outputs import Comparison, findings_of, write_plot
from .parameters import Wanted, parameters_of, usual_keys
from .records import RecordSource, name_of, traces_of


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

    def __init__(self, each: list[Candidates], pairs: list[str], progress: Progress) -> None:
        fit, first = ParameterFit(each), each[0]
        self.parameters = fit.solve(progress)
        before, after = fit.errors(fit.before), fit.errors(fit.after)
        self.errors = {signal: (before[signal], after[signal]) for signal in before}
        self.is_explained, self.runs = fit.is_explained, sum(x.count for x in each)
        template, self._seed = first.template(fit.values), first.base.seed
        self._document, self._as_read = template.document, template.whole_network(self._seed)
        self._network = first.network(fit.values, self._as_read)
        runs = {"before": fit.before, "after": fit.after}
        differences = {when: fit.difference(run) for when, run in runs.items()}
        self._comparison = Comparison(fit.traces, runs, differences, first.base.network.f_hz)
        self._inputs = f"{', and '.join(pairs)}; {self.runs:,} runs with seed {self._seed}"

    @property
    def values(self) -> dict[str, float]:
        return {parameter.key: parameter.value for parameter in self.parameters}

    @property
    def undetermined(self) -> list[str]:
        return [parameter.key for parameter in self.parameters if parameter.doubt]

    def save(self, path: str | PathLike[str]) -> list[Path]:
        """Write the first scenario as fitted, and return the files that it takes."""
        is_changed = self._network is not self._as_read
        return write_scenario(self._document, self._seed, self._network, is_changed, Path(path))

    def plot(self, path: str | PathLike[str], printed: str = "") -> None:
        """Write a page with the values and errors, the record, and the twin before and after."""
        findings = findings_of(self.parameters, self.errors, self.is_explained)
        write_plot(self._comparison, findings, self._inputs, printed, Path(path))


def calibrate(
    scenario: ScenarioSource,
    recording: RecordSource,
    fit: Wanted | None = None,
    *,
    also: Sequence[tuple[ScenarioSource, RecordSource]] = (),
    sensor: str | None = None,
    seed: int = 0,
    overrides: Mapping[str, Any] | None = None,
    code: Code = None,
    progress: Progress = quiet,
) -> Calibration:
    """Fit a scenario's parameters to a record of the disturbance that its events describe.

    Parameters
    ----------
    recording
        A file that `read_recording` takes, or a recording. Events are timed from its start.
    fit
        Keys as in `overrides`, or such as `network.line.cable1.length_km`; in a mapping, each
        with its start. By default inertias, droops, the grid's impedance and the load.
    also
        Further pairs of a scenario and its record, which share the fitted values.
    sensor
        The scenario's sensor that took the record. By default, the channels' names say.
    seed
        Fixes the scenario's random values.
    code
        One or more Python files of plug-ins, which are run first.
    """
    load_code(code)
    wanted, each, pairs = [fit] if isinstance(fit, str) else fit, [], []
    for k, (source, record) in enumerate([(scenario, recording), *also]):
        template = ScenarioTemplate(source, overrides)
        base = template.draw(seed)
        parameters = parameters_of(base, wanted or usual_keys(base))
        wanted = {parameter.key: parameter.start for parameter in parameters}
        tag = f" (record {k + 1})" if also else ""
        traces = traces_of(record, template.document, base, sensor, tag)
        each.append(Candidates(template, base, parameters, traces))
        pairs.append(f"{template.document.name} fitted to {name_of(record)}{tag}")
    return Calibration(each, pairs, progress)
