"""A scenario whose solution diverges."""

from helpers import two_buses


def unstable():
    net = two_buses(km=0.2, load_va=30e3 + 0j)
    net.line["r_ohm_per_km"] = -0.1
    fault = {"type": "short_circuit", "at_s": 0.05, "bus": 1}
    return {"network": net, "events": [fault]}
