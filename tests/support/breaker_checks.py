"""How much numerical ringing an opening breaker leaves."""

import numpy as np
import pandapower as pp
from helpers import phases, two_buses

import gridtwin

EMF = 400 * np.sqrt(2 / 3)


def run(events, net=None, duration_s=0.2, **sensor):
    sensors = [
        {"name": "s", "line": 0, "rate_hz": 20e3} | sensor,
        {"name": "far", "bus": 1, "rate_hz": 20e3},
    ]
    net = net or two_buses(rx=0.5, km=0.2)
    return gridtwin.simulate(
        {"network": net, "duration_s": duration_s, "sensors": sensors, "events": events}
    )


OPENED = ["line", "load", "ext_grid", "switch"]


def ringing_after_opening(kind):
    """Return the voltage at half the sample rate, in pu, once a breaker has cut an R-L network."""
    net = two_buses(km=0.2, load_va=60e3 + 40e3j)
    pp.create_load(net, 0, 0.02, 0.03)
    pp.create_switch(net, 1, 0, "l")
    recording = run([{"type": "breaker", "at_s": 0.0513, kind: 0}], net)
    assert np.abs(phases(recording, "s", "i")[:, :1000]).max() > 100
    assert np.abs(phases(recording, "s", "i")[:, 3000:]).max() < 1e-3
    voltages = np.vstack([phases(recording, sensor)[:, 1600:] for sensor in ("s", "far")])
    return np.abs(np.diff(voltages, 6)).max() / 2**6 / EMF
