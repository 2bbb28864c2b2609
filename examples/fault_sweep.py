"""Sweep random earth faults along a line of your own pandapower network."""

import numpy as np
import pandapower.networks

import gridtwin

fault = {
    "type": "short_circuit",
    "at_s": {"uniform": [0.04, 0.06]},
    "line": "Line 2-3",
    "position_pu": {"uniform": [0, 1]},
    "phases": "ag",
    "r_ohm": {"log_uniform": [0.1, 50]},
}
scenario = {
    "network": pandapower.networks.create_cigre_network_mv(with_der="pv_wind"),
    "duration_s": 0.2,
    "inverters": [{"name": "bess", "bus": 5, "rating_va": 1e6, "p_w": 5e5, "transformer": True}],
    "sensors": [{"name": "relay", "line": "Line 1-2", "rate_hz": 4000}],
    "events": [fault],
}

recordings = gridtwin.simulate_many(scenario, n=200, workers=2)
peaks = [np.abs(recording.read("relay.ia_a")).max() for recording in recordings]
weakest = recordings[np.argmin(peaks)]
print(f"peak fault current: {min(peaks):.0f} to {max(peaks):.0f} A")
print(f"hardest to see: seed {weakest.seed}, through {weakest.events[0].r_ohm:.1f} ohm")
