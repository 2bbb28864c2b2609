"""One sensor on a loaded line, for tests of sensors, attacks and links."""

from helpers import two_buses

import gridtwin

NET = two_buses(km=0.2, load_va=60e3 + 20e3j)
STEP = {"type": "load_step", "at_s": 0.25, "load": 0, "scale": 2}


def run(attacks=(), duration_s=0.5, events=(STEP,), net=NET, **sensor):
    sensors = [{"name": "s", "line": 0} | sensor]
    scenario = {
        "network": net,
        "duration_s": duration_s,
        "sensors": sensors,
        "events": list(events),
    }
    return gridtwin.simulate(scenario | {"attacks": [{"sensor": "s"} | a for a in attacks]})
