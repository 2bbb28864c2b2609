"""Store a run of every built-in scenario, or compare with those stored, to check a redesign.

python benchmarks/golden.py store FOLDER     # before the change
python benchmarks/golden.py compare FOLDER   # after it
"""

import argparse
import json
import sys
import time
from pathlib import Path

import numpy as np

import gridtwin

SCENARIOS = Path(gridtwin.__file__).parents[1] / "scenarios"
LANES, LIMIT = 8, 1e-9


def shares_of_full_scale(recordings):
    return np.concatenate(
        [
            run.read(signal, truth) / run.full_scale_of(signal)
            for run in recordings
            for signal in run.signals
            for truth in (False, True)
        ]
    )


def timed(call):
    """Return the result, and the least CPU time of the calls that fit in half a second."""
    times = []
    while len(times) < 2 or (sum(times) < 0.5 and len(times) < 9):
        start = time.process_time()
        result = call()
        times.append(time.process_time() - start)
    return result, min(times)


def runs():
    for path in sorted(SCENARIOS.rglob("[a-z]*.yaml")):
        yield f"{path.stem} alone", *timed(lambda p=path: [gridtwin.simulate(p, 1)])
        many, seconds = timed(lambda p=path: gridtwin.simulate_many(p, LANES))
        yield f"{path.stem} in lanes", many[::7], seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["store", "compare"])
    parser.add_argument("folder", type=Path)
    given = parser.parse_args()
    given.folder.mkdir(exist_ok=True)
    timings, errors = {}, {}
    for name, recordings, timings[name] in runs():
        path, values = given.folder / f"{name}.npy", shares_of_full_scale(recordings)
        if given.what == "store":
            np.save(path, values)
            continue
        stored = np.load(path)
        is_alike = np.array_equal(np.isnan(values), np.isnan(stored))
        errors[name] = np.nanmax(np.abs(values - stored)) if is_alike else np.inf
    path = given.folder / "timings.json"
    if given.what == "store":
        path.write_text(json.dumps(timings, indent=1))
        return 0
    ratios = {name: timings[name] / old for name, old in json.loads(path.read_text()).items()}
    for name in errors:
        if errors[name] > LIMIT or ratios[name] > 1.05:
            print(f"{name}: differs by {errors[name]:.2g}, and takes {ratios[name]:.2f} times")
    print(f"{len(errors)} runs: the worst differs by {max(errors.values()):.2g} of full scale")
    low, middle, high = np.quantile(list(ratios.values()), [0, 0.5, 1])
    print(f"times, over those stored: {middle:.3f} in the median, from {low:.2f} to {high:.2f}")
    return int(max(errors.values()) > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
