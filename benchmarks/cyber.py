"""Measure the estimation figures of docs/reference/validation.md; this takes a few minutes."""

import warnings

import support_path  # noqa: F401
from estimation_bench import TARGETS, trial
from timing.tables import table

DRAWS = 200
warnings.simplefilter("ignore")

row = table(
    "network",
    "difference of the estimates",
    "error of the attack's shift",
    "alarms with no attack",
    "with the stealthy attack",
    "with the naive attack",
)
for name in TARGETS:
    disagreement, shift_error, *rates = trial(name, DRAWS)
    row(
        f"`{name}`",
        f"{disagreement:.0e} pu",
        f"{shift_error:.2%}",
        *(f"{rate:.1%}" for rate in rates),
    )
