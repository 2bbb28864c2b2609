"""The built-in testbeds, and the highest voltage in their random faults."""

import numpy as np

import gridtwin

TESTBEDS = ["hess_station", "three_ders", "pv_battery"]


def highest_voltage_pu(name, n):
    """Run n draws with faults; a numerical failure raises."""
    worst = 0.0
    for recording in gridtwin.simulate_many(f"{name}_faults", n=n, workers=2):
        assert np.isfinite(recording.to_pandas().filter(regex="(?<!f_hz)$").to_numpy()).all()
        volts = [recording.read(signal) for signal in recording.signals if signal.endswith(".v_v")]
        worst = max(worst, *(v.max() / v[0] for v in volts))
    return worst
