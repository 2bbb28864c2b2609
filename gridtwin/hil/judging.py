"""Whether a HIL run shows what its scenario expects.

It is judged as its record is replayed, so that judging takes nothing from a live run's deadlines.
"""

import copy
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, NamedTuple

from ..analysis.expectations import Judge
from ..analysis.outcome import Outcome
from ..suite.cases import stored_paths
from ..twin.hil.roles.linked import LinkedRun
from ..twin.hil.roles.plant import PlantRun
from ..twin.hil.run import LiveRun
from ..twin.hil.subscribers import Finding
from ..twin.io.readings.names import reading_of
from ..twin.scenario.monitoring import Expectation
from ..twin.simulation.recording.recording import Recording
from ..twin.simulation.template import ScenarioTemplate


class Judgement(NamedTuple):
    """What `judge_hil` found. Each outcome has `passed`, and prints what was expected and came."""

    replay: LinkedRun
    outcomes: list[Outcome]
    left_out: list[str]  # each expectation that this role cannot show, and why

    @property
    def passed(self) -> bool:
        """Whether every outcome did, in a replay that agreed with its record."""
        return not self.replay.failure and all(outcome.passed for outcome in self.outcomes)


class ReplayJudge:
    """Make it before the replay, and ask for its `judgement` afterwards."""

    def __init__(self, template: ScenarioTemplate, run: LinkedRun, observers: Any = None) -> None:
        self._run, self._observers = run, observers
        self._expect = dict(enumerate(run.feed.scenario.expect))
        self._obstacles = {k: x for k, e in self._expect.items() if (x := _obstacle(run, e))}
        self._judges = {k: Judge() for k in self._expect if k not in self._obstacles}
        self._stored = _stored_paths(template, run.start.seed)
        self._last: Recording | None = None
        self._verdicts: list[Finding] = []
        self._heard = 0
        if isinstance(run, PlantRun):
            run.keeps_all = any(x.alarm or x.matches for x in self._expect.values())
        if self._judges:
            run.takers.append(self._take)
            run.watch(self._hear, every_s=0)

    def judgement(self) -> Judgement:
        outcomes = [outcome for row in self._judges for outcome in self._outcomes(row)]
        left_out = [f"expect[{row}] {why}" for row, why in self._obstacles.items()]
        return Judgement(self._run, outcomes, left_out)

    def _take(self, part: Recording) -> None:
        self._last = part
        for row, judge in self._judges.items():
            judge.add(_expecting(part, self._expect[row]))

    def _hear(self, run: LiveRun) -> None:
        self._verdicts += (x for x in run.findings_after(self._heard) if x["kind"] == "verdict")
        self._heard = run.finding_count

    def _outcomes(self, row: int) -> list[Outcome]:
        expected, judge, last = self._expect[row], self._judges[row], self._last
        if last is None or not self._run.elapsed_s:
            return [Outcome(False, f"expect[{row}]", "no run to judge")]
        needed_s = expected.until_s or expected.from_s
        if needed_s > last.duration_s + 1.5 / self._run.signals.rate_hz:
            wanted = f"expect[{row}] needs the run up to {needed_s:g} s"
            return [Outcome(False, wanted, "its end", last.duration_s)]
        if expected.verdict:
            judge.observed = self._observed()
        stored = {0: self._stored[row]} if expected.matches else {}
        return judge.outcomes(_expecting(last, expected), stored)

    def _observed(self) -> Any:
        from ..analysis.observed import ObservedRun
        from ..diagnosis.online.verdict import Verdict

        keys = [field.name for field in fields(Verdict)]
        changes = [Verdict(**{k: x[k] for k in keys if k in x}) for x in self._verdicts]
        return ObservedRun(self._run.start, self._observers, changes)


def _obstacle(run: LinkedRun, expected: Expectation) -> str | None:
    if isinstance(run, PlantRun) or expected.verdict:
        return None
    if expected.matches or not expected.signal:
        return "needs a simulated plant, and this one is outside"
    needed = [expected.signal]
    if reading := reading_of(expected.signal):
        needed = [f"{expected.signal.partition('.')[0]}.{wave}" for wave in reading.waves]
    if lacking := [signal for signal in needed if signal not in run.about()["receive"]]:
        return f"needs {', '.join(lacking)} in hil.receive"
    return None


def _expecting(part: Recording, expected: Expectation) -> Recording:
    """Return a part that expects only this, ends its scenario, and is not observed once more."""
    changes = {"expect": [expected], "observers": [], "duration_s": part.duration_s}
    return replace(part, scenario=part.scenario.model_copy(update=changes))


def _stored_paths(template: ScenarioTemplate, seed: int) -> dict[int, Path]:
    """Another port or watchdog is no reason for another stored recording."""
    plain = copy.copy(template)
    plain.overrides = {k: x for k, x in template.overrides.items() if k.partition(".")[0] != "hil"}
    return stored_paths(plain, seed)
