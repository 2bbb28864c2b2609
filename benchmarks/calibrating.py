"""How closely and quickly calibration recovers five parameters: python benchmarks/calibrating.py"""

import argparse
from tempfile import TemporaryDirectory

import numpy as np
import support_path  # noqa: F401
from calibration_trials import TRUE, trial
from timing.tables import table

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=20)
    with TemporaryDirectory() as folder:
        trials = [trial(seed, folder) for seed in range(parser.parse_args().records)]
    results, errors, seconds = zip(*trials, strict=True)
    row = table("parameter", "worst error")
    for key, worst in zip(TRUE, np.abs(errors).max(axis=0), strict=True):
        row(f"`{key}`", f"{worst:.2%}")
    held = [abs(p.value - TRUE[p.key]) <= p.uncertainty for r in results for p in r.parameters]
    print(f"\n95% intervals that hold the true value: {sum(held)} of {len(held)}")
    print(f"CPU time: median {np.median(seconds):.1f} s, longest {max(seconds):.1f} s")
    print(f"runs: median {np.median([result.runs for result in results]):.0f}")
