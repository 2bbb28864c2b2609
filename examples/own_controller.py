"""Shave the peak of a feeder's import with a battery, from a Python controller at 50 Hz."""

import gridtwin

LIMIT_W = 130e3
surge = {"type": "load_step", "at_s": 1, "load": "load1", "p_w": 130e3}
overrides = {"events": [surge], "inverters.bess.p_w": 0, "loads": []}


def shave(twin):
    wanted_w = twin.read("bess.p_w") + twin.read("section1.p_w") - LIMIT_W
    return {"bess.p_w": max(wanted_w, 0)}


for name, control in (("idle", lambda twin: None), ("shaving", shave)):
    twin = gridtwin.Twin("pv_battery", seed=1, overrides=overrides)
    twin.run(3.0, control, interval_s=0.02)
    print(f"{name}: import {twin.read('section1.p_w') / 1e3:.0f} kW")
