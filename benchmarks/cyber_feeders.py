"""The three-phase estimator's figures in docs/reference/validation.md; this takes a few minutes.

python benchmarks/cyber_feeders.py FOLDER, where FOLDER holds OpenDSS's IEEE test cases
"""

import sys
from pathlib import Path

import numpy as np
import support_path  # noqa: F401
from feeder_estimation import NAIVE, alarm_rates, estimates, metered, row_of, under_naive_attack
from timing.tables import table

import gridtwin

FOLDER = Path(sys.argv[1])
# Each feeder's script, the bus that the stealthy attack aims at, and the looks for a rate.
FEEDERS = {
    "IEEE 13": ("13Bus/IEEE13Nodeckt.dss", "675", 2000),
    "IEEE 37": ("37Bus/ieee37.dss", "738", 1000),
    "IEEE 123": ("123Bus/IEEE123Master.dss", "65", 1000),
}
ERROR_PU, NAIVE_LOOKS = 0.02, 120


def column(script, bus, looks):
    scenario = metered(str(FOLDER / script))
    twin, found = gridtwin.Twin(scenario), {"looks for each of the next rates": str(looks)}
    clean, row = estimates(twin, looks), row_of(twin, bus)
    twin = gridtwin.Twin(scenario, seed=1)
    twin.apply({"type": "stealthy", "errors": [{"bus": bus, "v_pu": ERROR_PU}]})
    attacked = estimates(twin, looks)
    for name, own in (("no attack", clean), ("the stealthy attack", attacked)):
        found[f"{name}: chi-squared, residual"] = "{:.1%}, {:.1%}".format(*alarm_rates(own))
    shift = np.mean([b.vm_pu[row] - a.vm_pu[row] for a, b in zip(clean, attacked, strict=True)])
    found["error of its shift"] = f"{abs(shift / ERROR_PU - 1):.2%}"
    sensors = [sensor["name"] for sensor in scenario["sensors"]]
    sensors *= -(-NAIVE_LOOKS // len(sensors))
    for name, attack in NAIVE.items():
        twin = gridtwin.Twin(scenario, seed=2)
        twin.advance(0.02)
        caught = [under_naive_attack(twin, sensor, *attack) for sensor in sensors]
        found[name] = f"{alarm_rates(caught)[2]:.0%}"
    return found


columns = [column(*feeder) for feeder in FEEDERS.values()]
row = table("alarms with", *FEEDERS)
for name in columns[0]:
    row(name, *(found[name] for found in columns))
