"""Time the example control law beside the built-in ones, on a feeder of 15 buses."""

from functools import partial
from pathlib import Path

import feeder
from timing.clocks import in_turns_s
from timing.tables import table

import gridtwin

LAWS = ("vsg", "droop", "virtual_oscillator")


gridtwin.load_code(Path(__file__).parents[1] / "examples" / "plugins" / "virtual_oscillator.py")
scenarios = [feeder.scenario(15, is_random=True, control=law) for law in LAWS]
row = table("runs", *(f"`{law}`, ms" for law in LAWS))
for n in (1, 16):
    calls = [partial(gridtwin.simulate_many, scenario, n) for scenario in scenarios]
    row(n, *(f"{1e3 * seconds:.1f}" for seconds in in_turns_s(calls, 15)))
