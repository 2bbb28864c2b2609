"""Running cases side by side. Runs of one structure share lanes, whichever file they are from."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from ..expectations import Judge, Outcome, check_before_run
from ..twin.errors import DivergenceError, InputError, ScenarioError
from ..twin.recording.recording import Recording
from ..twin.runs import run_alike
from ..twin.setup.rig import structure
from ..twin.study import Draw, Study
from .cases import Case, stored_paths

_RUNS_A_GROUP = 16


class _Run(NamedTuple):
    case: Case
    study: Study
    draw: Draw


def run_cases(
    cases: Sequence[Case],
    workers: int = 1,
    update: bool = False,
    progress: Callable[[float], None] | None = None,
) -> None:
    """Fill in each case's outcome. With `update`, stored recordings are written first."""
    alike: dict[object, list[_Run]] = defaultdict(list)
    for case in (case for case in cases if not case.error):
        try:
            runs = _runs_of(case)
        except Exception as error:  # one scenario must not stop the rest
            case.error = _described(error)
            continue
        for run in runs:
            alike[run.study if run.study.has_agents else structure(run.draw)].append(run)
    groups = [
        runs[k : k + _RUNS_A_GROUP]
        for runs in alike.values()
        for k in range(0, len(runs), _RUNS_A_GROUP)
    ]
    pool = ThreadPoolExecutor(workers)
    try:
        for done, _ in enumerate(pool.map(lambda group: _run_group(group, update), groups), 1):
            if progress:
                progress(done / len(groups))
    finally:
        pool.shutdown(cancel_futures=True)


def _runs_of(case: Case) -> list[_Run]:
    study = Study(case.path, case.overrides)
    runs = [_Run(case, study, study.draw(seed)) for seed in range(case.seeds.count)]
    with study.document.locating():
        if not all(run.draw.scenario.expect for run in runs):
            raise ScenarioError(("expect",), "a test needs at least one expectation")
    check_before_run(study, runs[0].draw)
    return runs


def _described(error: Exception) -> str:
    return str(error) if isinstance(error, InputError) else f"crashed: {error!r}"


def _recorded(runs: list[_Run]) -> list[Recording]:
    if not (study := runs[0].study).has_agents:
        return run_alike(study, [run.draw for run in runs])
    from ..agents.episodes import recordings  # which imports Gymnasium

    return recordings(study, [run.draw.seed for run in runs])


def _run_group(runs: list[_Run], update: bool) -> None:
    started = time.perf_counter()
    try:
        outcomes = []
        for run, recording in zip(runs, _recorded(runs), strict=True):
            stored = stored_paths(run.study, run.draw.seed)
            for path in stored.values() if update else ():
                path.parent.mkdir(parents=True, exist_ok=True)
                recording.save(path)
            (judge := Judge()).add(recording)
            outcomes.append(judge.outcomes(recording, stored))
    except Exception as error:
        if len(runs) > 1:  # to find whose it is
            for run in runs:
                _run_group([run], update)
            return
        if not isinstance(error, DivergenceError):
            runs[0].case.error = _described(error)
            return
        outcomes = [
            [Outcome(False, "a run to the end", f"divergence at {error.where}", error.time_s)]
        ]
    for run, checks in zip(runs, outcomes, strict=True):
        run.case.seconds += (time.perf_counter() - started) / len(runs)
        if failed := [check for check in checks if not check.passed]:
            run.case.failures[run.draw.seed] = failed
