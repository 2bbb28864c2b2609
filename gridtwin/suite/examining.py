"""What a worker does with a piece of a suite or a sweep. Runs of one structure share lanes."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from ..analysis.expectations import Judge, check_before_run
from ..analysis.outcome import Outcome
from ..simulating import probed_run
from ..twin.core.errors import ControllerError, DivergenceError, InputError
from ..twin.scenario.document import Document
from ..twin.simulation.binding import ScenarioInstance, structure
from ..twin.simulation.recording.recording import Recording
from ..twin.simulation.runs import run_alike
from ..twin.simulation.template import ScenarioTemplate
from .cases import stored_paths

Piece = Sequence[tuple[int, int]]  # the point and the seed of each run

_TEMPLATES_KEPT = 64


@dataclass
class CaseRun:
    """What became of one seed at one point."""

    point: int
    seed: int
    error: str | None = None  # bad input or a crash, so that it could not be judged
    failed: list[Outcome] = field(default_factory=list)
    values: dict[str, Any] = field(default_factory=dict)  # a sweep's columns
    files: dict[str, bytes] = field(default_factory=dict)  # for the client to write, by path
    seconds: float = 0.0


class Examiner:
    """Judges runs by their scenarios' expectations."""

    def prepare(self, run: CaseRun, template: ScenarioTemplate, draw: ScenarioInstance) -> None:
        """Raise if a run is not worth starting."""

    def examine(self, run: CaseRun, template: ScenarioTemplate, recording: Recording) -> None:
        run.failed = failures(recording, stored_paths(template, run.seed))


def failures(recording: Recording, stored: dict[int, Path]) -> list[Outcome]:
    (judge := Judge()).add(recording)
    return [outcome for outcome in judge.outcomes(recording, stored) if not outcome.passed]


def as_file(recording: Recording, suffix: str) -> bytes:
    with TemporaryDirectory() as folder:
        recording.save(path := Path(folder, f"run{suffix}"))
        return path.read_bytes()


def described(error: Exception) -> str:
    return str(error) if isinstance(error, InputError) else f"crashed: {error!r}"


class _Ready(NamedTuple):
    run: CaseRun
    template: ScenarioTemplate
    draw: ScenarioInstance


@dataclass
class PieceRunner:
    """The task that a worker is sent. It runs and examines a piece of the runs."""

    documents: Sequence[Document]
    points: Sequence[tuple[int, dict[str, Any]]]  # each one's document, and its overrides
    examiner: Examiner

    def __call__(self, piece: Piece) -> list[CaseRun]:
        runs, alike = [CaseRun(*entry) for entry in piece], defaultdict[object, list[_Ready]](list)
        for run in runs:
            try:
                draw = (template := self._template(run.point)).draw(run.seed)
                self.examiner.prepare(run, template, draw)
                kind = template if template.has_agents or template.has_probes else structure(draw)
                alike[kind].append(_Ready(run, template, draw))
            except Exception as error:  # one scenario must not stop the rest
                run.error = described(error)
        for group in alike.values():
            self._run(group)
        return runs

    @cached_property
    def _template(self) -> Callable[[int], ScenarioTemplate]:
        @lru_cache(_TEMPLATES_KEPT)
        def template_at(point: int) -> ScenarioTemplate:
            document, overrides = self.points[point]
            template = ScenarioTemplate(self.documents[document], overrides)
            check_before_run(template, template.draw(0))
            return template

        return template_at

    def _run(self, group: list[_Ready]) -> None:
        started = time.perf_counter()
        try:
            for (run, template, _), recording in zip(group, _recorded(group), strict=True):
                self.examiner.examine(run, template, recording)
        except Exception as error:
            if len(group) > 1:  # to find whose it is
                for ready in group:
                    self._run([ready])
                return
            if isinstance(error, DivergenceError):
                got = f"divergence at {error.where}"
                if isinstance(error, ControllerError):
                    got = f"a failure of {error.where} ({error.cause})"
                group[0].run.failed = [Outcome(False, "a run to the end", got, error.time_s)]
            else:
                group[0].run.error = described(error)
        for ready in group:
            ready.run.seconds = (time.perf_counter() - started) / len(group)


def _recorded(group: list[_Ready]) -> list[Recording]:
    if group[0].template.has_probes:
        return [probed_run(ready.template, ready.run.seed) for ready in group]
    if not (template := group[0].template).has_agents:
        return run_alike(template, [ready.draw for ready in group])
    from ..agents.evaluation.episodes import recordings  # which imports Gymnasium

    return recordings(template, [ready.run.seed for ready in group])
