"""Time the example control law beside the built-in ones, on a feeder of 15 buses."""

import time
from functools import partial
from pathlib import Path

import feeder
from timing.tables import table

import gridtwin

LAWS = ("vsg", "droop", "virtual_oscillator")


def least_seconds(calls, rounds=15):
    """Take turns, so that a busy moment does not fall on one of them."""
    times = [[] for _ in calls]
    for _ in range(rounds):
        for call, own in zip(calls, times, strict=True):
            start = time.process_time()
            call()
            own.append(time.process_time() - start)
    return [min(own) for own in times]


gridtwin.load_code(Path(__file__).parents[1] / "examples" / "plugins" / "virtual_oscillator.py")
scenarios = [feeder.scenario(15, is_random=True, control=law) for law in LAWS]
row = table("runs", *(f"`{law}`, ms" for law in LAWS))
for n in (1, 16):
    calls = [partial(gridtwin.simulate_many, scenario, n) for scenario in scenarios]
    row(n, *(f"{1e3 * seconds:.1f}" for seconds in least_seconds(calls)))
