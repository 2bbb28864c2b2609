"""The table of docs/studies/fmus.md: the example FMU beside the built-in VSG. It takes 10 s."""

import time
from functools import partial
from tempfile import TemporaryDirectory

import support_path  # noqa: F401
from fmu_cases import BUILT_IN, build_example, example_error
from timing.clocks import best_s
from timing.tables import table

import gridtwin

SECONDS = 4
FINE = {"step_s": 50e-6, "sensors.bus.rate_hz": 20e3, "sensors.bridge.rate_hz": 20e3}


def speed(scenario, runs, overrides):
    """Return simulated seconds for each second of CPU time, with the set-up."""
    overrides = overrides | {"duration_s": SECONDS}
    run = partial(gridtwin.simulate_many, scenario, runs, overrides=overrides)
    return runs * SECONDS / best_s(run, 5, time.process_time)


with TemporaryDirectory() as folder:
    scenario = build_example(folder)
    row = table("rate", "runs", "error", "FMU, times real time", "built in", "ratio")
    for rate, own, overrides in (
        ("10 kHz", {}, {}),
        ("20 kHz", {"fmus.0.interval_s": 50e-6}, FINE),
    ):
        error = example_error(scenario, overrides | own)
        for runs in (1, 8):
            fmu, built_in = (speed(scenario, runs, overrides | more) for more in (own, BUILT_IN))
            row(
                rate, runs, f"{error:.0e}", f"{fmu:.0f}", f"{built_in:.0f}", f"{fmu / built_in:.2f}"
            )
