"""The campus's survival of its random faults, and its speed: python benchmarks/campus.py"""

import argparse
import time
from collections import Counter, defaultdict
from functools import partial

import support_path  # noqa: F401
from campus_checks import WATCHED, failures
from timing.clocks import best_s
from timing.tables import table

import gridtwin

CHUNK = 64


def survival(draws):
    failed, seen = defaultdict(list), Counter()
    for first in range(0, draws, CHUNK):
        for run in gridtwin.simulate_many(
            WATCHED, min(CHUNK, draws - first), seed=first, workers=1
        ):
            for name in failures(run):
                failed[name].append(run.seed)
            causes = " ".join(f"{x.type} {getattr(x, 'cause', '')}" for x in run.events)
            seen.update(
                x for x in ("blown_fuse", "reclosing", "lockout", "backup", "shed") if x in causes
            )
    print(f"{draws - len(set().union(*failed.values()))} of {draws} draws survive")
    for name, seeds in failed.items():
        print(f"{name}: seeds {seeds}")
    print("draws with", ", ".join(f"{name}: {count}" for name, count in seen.items()))


def speed():
    row = table("scenario", "step", "alone, slowest of 8 draws", f"in a batch of {CHUNK}")
    for name, step_s in ("campus", 100e-6), ("campus", 50e-6), ("campus_faults", 100e-6):
        case = {"extends": name, "step_s": step_s}
        duration_s = gridtwin.simulate(case).duration_s
        alone = (partial(gridtwin.simulate, case, seed) for seed in range(8))
        alone_s = max(best_s(run, 2, time.process_time) for run in alone)
        batch = partial(gridtwin.simulate_many, case, CHUNK, workers=1)
        batch_s = best_s(batch, 2, time.process_time) / CHUNK
        speeds = (f"{duration_s / cpu_s:.0f}" for cpu_s in (alone_s, batch_s))
        row(f"`{name}`", f"{step_s * 1e6:g} µs", *speeds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=1000)
    parser.add_argument("--only", choices=["survival", "speed"])
    given = parser.parse_args()
    if given.only != "speed":
        survival(given.draws)
    if given.only != "survival":
        speed()
