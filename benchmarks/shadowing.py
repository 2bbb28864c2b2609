"""The shadow on islanded three_ders, 5% off in its parameters: python benchmarks/shadowing.py"""

import argparse

import numpy as np
import support_path  # noqa: F401
from shadow_trials import ATTACKS, ISLAND, SPARSE, attacked, chi_squared_alarms, load_steps, watched
from timing.tables import table

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first", type=int, default=100)
    parser.add_argument("--few-meters", action="store_true", help="none on the cables")
    arguments = parser.parse_args()
    scenario = SPARSE if arguments.few_meters else ISLAND
    seeds = range(arguments.first, arguments.first + arguments.seeds)
    shares = "error from the attack's start", "error once flagged", "error over all changed signals"
    row = table("attack", *shares, "flagged within", "chi-squared alarms")
    for name in ATTACKS:
        ratios, delays, runs = zip(*(attacked(name, seed, scenario) for seed in seeds), strict=True)
        caught = sum(bool(chi_squared_alarms(run)) for run in runs)
        worst = [f"{x:.2f}" for x in np.max(ratios, axis=0)]
        row(name, *worst, f"{max(delays):.2f} s", f"{caught} of {len(runs)}")
    runs = [watched(load_steps(seed, 2, 22, 1), seed, scenario, 23) for seed in seeds]
    flags = [run.is_flagged.any(axis=1) for run in runs]
    print(
        f"\nhonest, through {len(runs)} islandings and {20 * len(runs)} load steps: "
        f"{sum(np.diff(x.astype(int)).clip(0).sum() for x in flags)} false flags, "
        f"{np.mean(flags):.3%} of looks"
    )
