"""Measure the estimation figures of docs/validation.md; this takes a few minutes."""

import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from pandapower.estimation import estimate
from speed import best_s, table

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from test_estimation import TARGETS, Bench, trial

DRAWS = 200
warnings.simplefilter("ignore")

row = table(
    "network",
    "ours against theirs",
    "error of the shift",
    "alarms: clean",
    "stealthy",
    "naive",
    "ours is faster by",
)
for name in TARGETS:
    bench = Bench(name)
    bench.load(values := bench.draw(np.random.default_rng(0)))
    theirs = best_s(partial(estimate, bench.net), 10)
    ours = best_s(partial(bench.estimator.estimate, values), 100)
    disagreement, shift_error, *rates = trial(name, DRAWS)
    row(
        f"`{name}`",
        f"{disagreement:.0e} pu",
        f"{shift_error:.2%}",
        *(f"{rate:.1%}" for rate in rates),
        f"{theirs / ours:.0f}x",
    )
