"""Whole runs, in which the scenario's agents play if it has any."""

from collections.abc import Callable, Mapping
from typing import Any

from ..twin import runs
from ..twin.recording.recording import Recording
from ..twin.scenario.document import ScenarioSource
from ..twin.study import Study, study_of, whole_number


def simulate(
    scenario: ScenarioSource | Study,
    seed: int = 0,
    overrides: Mapping[str, Any] | None = None,
    progress: Callable[[float], None] | None = None,
) -> Recording:
    """Run a scenario to its end. `progress` is told the share that is done."""
    if not (study := study_of(scenario, overrides)).has_agents:
        return runs.simulate(study, seed, progress=progress)
    from .episodes import recordings  # which imports Gymnasium

    return recordings(study, [seed], progress=progress)[0]


def simulate_many(
    scenario: ScenarioSource | Study,
    n: int,
    seed: int = 0,
    workers: int = 1,
    overrides: Mapping[str, Any] | None = None,
) -> list[Recording]:
    """Run seeds `seed` to `seed + n - 1` on `workers` threads, and return them in order."""
    if not (study := study_of(scenario, overrides)).has_agents:
        return runs.simulate_many(study, n, seed, workers)
    from .episodes import recordings

    first = whole_number("seed", seed, least=0)
    return recordings(study, range(first, first + whole_number("n", n, least=0)), workers)
