"""Whole runs: one, or many side by side."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..core.errors import InputError
from ..core.progress import Progress
from ..scenario.document import ScenarioSource
from ..solver.compiled import BATCH_WIDTH
from ..solver.tape import ROW_BYTES, refuse_if_too_large
from .batch import start_batch
from .binding import ScenarioInstance, structure
from .recording.recording import Recording
from .template import ScenarioTemplate, template_of

_FEWEST_FOR_A_BLOCK = 3  # fewer runs are faster one by one
_MOST_LANES_A_CHUNK = 64
_BUS_LANES_A_CHUNK = 20_000
_BYTES_A_RUN = 10_000
_PROGRESS_STEPS = 100_000
_ROWS_A_PART, _STEPS_A_PART = 100_000, 2_000_000


def run_to_end(
    scenario: ScenarioSource | ScenarioTemplate,
    seed: int = 0,
    overrides: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
) -> Recording:
    """Run a scenario to its end. `progress` is told the share that is done."""
    template = template_of(scenario, overrides)
    batch = start_batch(template, [template.draw(seed)], width=1)
    while (left := batch.final_step - batch.step) > 0:
        batch.advance(min(left, _PROGRESS_STEPS) if progress else left)
        if progress:
            progress(batch.step / batch.final_step)
    return batch.recording(0)


def simulate_in_parts(
    scenario: ScenarioSource | ScenarioTemplate,
    seed: int = 0,
    overrides: Mapping[str, Any] | None = None,
) -> Iterator[Recording]:
    """Run a scenario of any length in bounded memory, and yield it a few megabytes at a time."""
    template = template_of(scenario, overrides)
    if template.has_probes:
        raise InputError(
            f"{template.document.name}: a run with a probing observer cannot be streamed"
        )
    batch = start_batch(template, [template.draw(seed)], width=1, is_bounded=False)
    steps = math.ceil(_ROWS_A_PART / sum(1 / x for x in batch.model.tapes.steps_per_sample))
    while (left := min(batch.final_step - batch.step, steps, _STEPS_A_PART)) > 0:
        batch.start_part(left)
        batch.advance(left)
        yield batch.recording(0)


def seeds_that_fit(template: ScenarioTemplate, first: ScenarioInstance, n: int) -> range:
    """Return `n` seeds from this draw's on, unless their recordings would not fit in memory."""
    with template.document.locating():
        refuse_if_too_large(n * bytes_a_run(first))
    return range(first.seed, first.seed + n)


def in_chunks(seeds: range, size: int) -> list[range]:
    return [seeds[start : start + size] for start in range(0, len(seeds), size)]


def bytes_a_run(instance: ScenarioInstance) -> float:
    rows = instance.scenario.duration_s * sum(
        map(instance.scenario.rate_of, instance.scenario.sensors)
    )
    return rows * ROW_BYTES + _BYTES_A_RUN


def lanes_a_chunk(instance: ScenarioInstance, most: int = _MOST_LANES_A_CHUNK) -> int:
    """Large chunks share their set-up; small ones fit the cache and keep every worker busy."""
    lanes = min(
        _MOST_LANES_A_CHUNK, _BUS_LANES_A_CHUNK // len(instance.network.tables["bus"]), most
    )
    return max(-(-lanes // BATCH_WIDTH), 1) * BATCH_WIDTH


def width_for(runs: int) -> int:
    return BATCH_WIDTH if runs >= _FEWEST_FOR_A_BLOCK else 1


def alike_instances(
    template: ScenarioTemplate, seeds: Sequence[int]
) -> list[list[ScenarioInstance]]:
    """Draw these seeds, and sort them into sets that can run side by side."""
    alike: dict[object, list[ScenarioInstance]] = defaultdict(list)
    for instance in map(template.draw, seeds):
        alike[structure(instance)].append(instance)
    return list(alike.values())


def run_chunk(template: ScenarioTemplate, seeds: Sequence[int]) -> list[Recording]:
    recordings: dict[int, Recording] = {}
    for instances in alike_instances(template, seeds):
        recordings |= {recording.seed: recording for recording in run_alike(template, instances)}
    return [recordings[seed] for seed in seeds]


def run_alike(template: ScenarioTemplate, instances: Sequence[ScenarioInstance]) -> list[Recording]:
    """Run draws of one structure to their end."""
    batch = start_batch(template, instances, width_for(len(instances)))
    batch.advance(batch.final_step)
    return [batch.recording(k) for k in range(len(instances))]
