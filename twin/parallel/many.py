"""Many runs of one scenario, on threads, processes or a cluster."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any

from ..scenario.document import ScenarioSource
from ..simulation.recording.recording import Recording
from ..simulation.runs import in_chunks, lanes_a_chunk, run_chunk, seeds_that_fit
from ..simulation.template import ScenarioTemplate, template_of, whole_number
from .choosing import workers_for
from .pool import Cluster


def run_many(
    scenario: ScenarioSource | ScenarioTemplate,
    n: int,
    seed: int = 0,
    workers: int = 1,
    overrides: Mapping[str, Any] | None = None,
    cluster: Cluster = None,
) -> list[Recording]:
    """Run seeds `seed` to `seed + n - 1` on `workers` threads or a cluster, in order."""
    n, workers = whole_number("n", n, least=0), whole_number("workers", workers, least=1)
    template = template_of(scenario, overrides)
    first = template.draw(seed)
    seeds = seeds_that_fit(template, first, n)
    with workers_for(cluster, workers) as pool:
        chunks = in_chunks(seeds, lanes_a_chunk(first, -(-n // pool.width)))
        return joined(pool.map(partial(run_chunk, template), chunks))


def joined(chunks: Sequence[list[Recording]]) -> list[Recording]:
    """Return them in one list, read-only even if they came from another process."""
    recordings = list(chain.from_iterable(chunks))
    for recording in recordings:
        for tape in recording.samples:
            tape.flags.writeable = False
    return recordings
