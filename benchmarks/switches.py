"""Judge `switches` on whole records that it never saw, as `gridtwin diagnose` would.

python benchmarks/switches.py [--model FILE] [--seed N] [--records N] [REFERENCE_CASES_FOLDER]
"""

import argparse
from collections import defaultdict
from itertools import chain, combinations
from pathlib import Path

import numpy as np
import support_path  # noqa: F401
from bench_drives import BENCHES, SWITCHES, bench_record
from reference_cases import CASES
from switch_records import as_record, healthy_steps, judged, ngspice_bridges
from timing.tables import table

from gridtwin.diagnosis.online.observer import Observer

COUNTS = ("ends right", "ends unknown", "of those, named first", "ever blames a sound switch")
FAULTS = [[()], list(combinations(SWITCHES, 1)), list(combinations(SWITCHES, 2))]


def benches(count, seed):
    """Yield records that are healthy, or have one or two open switches, in turn."""
    rng = np.random.default_rng(seed)
    for bench in BENCHES:
        for k in range(count):
            switches = FAULTS[k % 3][rng.integers(len(FAULTS[k % 3]))]
            t_s, currents, opens, period_s = bench_record(bench, switches, rng)
            yield bench, as_record(t_s, currents), opens, period_s


def report(cases, observer):
    results = defaultdict(list)
    for name, record, opens, period_s in cases:
        results[name].append(judged(record, opens, period_s, observer))
    row = table("records", "count", *COUNTS, "cycles to the right verdict: median, most")
    for name, records in results.items():
        delays, *hits = np.array(records).T
        delays = delays[np.isfinite(delays)]
        late = f"{np.median(delays):.1f}, {delays.max():.1f}" if len(delays) else ""
        row(name, len(records), *map(np.count_nonzero, hits), late)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=CASES)
    parser.add_argument("--model", default="switches")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--records", type=int, default=60)
    asked = parser.parse_args()
    cases = chain(
        ngspice_bridges(asked.folder),
        healthy_steps(3 * asked.records, asked.seed),
        benches(asked.records, asked.seed),
    )
    report(cases, Observer(asked.model))
