"""Whole runs, in which the scenario's agents play and its observers probe, if it has any."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

from .twin.core.code import Code, load_code
from .twin.core.progress import Progress
from .twin.core.signals import ON_STEP
from .twin.parallel.choosing import workers_for
from .twin.parallel.many import joined, run_many
from .twin.parallel.pool import Cluster
from .twin.scenario.document import ScenarioSource
from .twin.simulation import runs
from .twin.simulation.recording.recording import Recording
from .twin.simulation.template import ScenarioTemplate, template_of, whole_number
from .twin.simulation.twin import Twin

_PROBING_STEP_S = 0.02


def probed_run(
    template: ScenarioTemplate, seed: int, progress: Progress | None = None
) -> Recording:
    """Run a scenario with its probing observers in the loop."""
    from .diagnosis.online.observing import TwinObserver

    twin = Twin(template, seed)
    duration_s = twin.scenario.duration_s
    observer = TwinObserver(twin, [x for x in twin.scenario.observers if x.probe])
    for k in range(1, math.ceil(duration_s / _PROBING_STEP_S - ON_STEP) + 1):
        observer.update()
        twin.advance(min(_PROBING_STEP_S, duration_s - (k - 1) * _PROBING_STEP_S))
        if progress:
            progress(twin.time_s / duration_s)
    return twin.recording()


def simulate(
    scenario: ScenarioSource | ScenarioTemplate,
    seed: int = 0,
    overrides: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
    code: Code = None,
) -> Recording:
    """Run a scenario to its end.

    `progress` is told the share that is done, and `code` names plug-in files and FMUs to load.
    """
    load_code(code)
    if (template := template_of(scenario, overrides)).has_probes:
        return probed_run(template, seed, progress)
    if not template.has_agents:
        return runs.run_to_end(template, seed, progress=progress)
    from .agents.evaluation.episodes import recordings  # which imports Gymnasium

    return recordings(template, [seed], progress=progress)[0]


def simulate_many(
    scenario: ScenarioSource | ScenarioTemplate,
    n: int,
    seed: int = 0,
    workers: int = 1,
    overrides: Mapping[str, Any] | None = None,
    cluster: Cluster = None,
    code: Code = None,
) -> list[Recording]:
    """Run seeds `seed` to `seed + n - 1` on `workers` threads, and return them in order.

    `cluster` is a Dask scheduler's address, a client or a cluster, to run them on instead.
    `code` names plug-in files and FMUs to load.
    """
    load_code(code)
    if (template := template_of(scenario, overrides)).has_probes:
        seeds = runs.seeds_that_fit(template, template.draw(seed), whole_number("n", n, least=0))
        with workers_for(cluster, workers) as pool:
            return pool.map(partial(probed_run, template), seeds)
    if not template.has_agents:
        return run_many(template, n, seed, workers, cluster=cluster)
    from .agents.evaluation.episodes import lanes_for, recordings

    n = whole_number("n", n, least=0)
    seeds = runs.seeds_that_fit(template, template.draw(seed), n)
    task = partial(recordings, template, workers=workers if cluster is None else 1)
    with workers_for(cluster) as pool:
        return joined(pool.map(task, runs.in_chunks(seeds, lanes_for(n))))
