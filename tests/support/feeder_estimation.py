"""Alarm rates of the three-phase estimator in simulated runs, with and without attacks."""

import numpy as np

import gridtwin
from gridtwin.twin.estimation.estimator import TESTS

NOISE_PU, RATE_PU, LOOKS_HZ = 0.002, 0.01, 50


def metered(network, every=1, **keys):
    """Return a scenario with a meter on every so many lines, whose noise the estimator knows."""
    tables = gridtwin.Twin({"network": network}).recording().network
    lines = [row.element.key for row in tables.rows("line") if row.in_service][::every]
    sensors = [{"name": f"m{k}", "line": x, "noise_pu": NOISE_PU} for k, x in enumerate(lines)]
    monitor = {"least_noise_pu": 1e-5, "false_alarm_pu": RATE_PU, "rate_hz": LOOKS_HZ}
    return {"network": network, "sensors": [x | keys for x in sensors], "monitor": monitor}


def estimates(twin, looks):
    """Return the estimates of the looks to come. No two share a sample."""
    found = []
    for _ in range(looks):
        twin.advance(1 / LOOKS_HZ)
        found.append(twin.estimate())
    return found


def alarm_rates(found):
    """Return the shares that fail the chi-squared test, the residual test, and either."""
    fails = np.array([[kind in x.alarms for kind in TESTS[:2]] for x in found])
    return *fails.mean(axis=0), fails.any(axis=1).mean()


def row_of(twin, bus):
    return twin.estimator.buses.index(twin.estimator.known.network.find("bus", bus).element.key)


def first_phase(twin, sensor, quantity):
    """Return the channel of the first phase on which a sensor has a voltage or a current."""
    names = (f"{sensor}.{quantity}{phase}_re_{'v' if quantity == 'v' else 'a'}" for phase in "abc")
    return next(x for x in names if x in twin.estimator.signals).split(".")[1].replace("_re", "")


# Each changes one sensor. A channel `v` or `i` stands for the wave of its first phase.
NAIVE = {
    "`v_v` biased by 0.5%": ("v_v", {"type": "bias", "value_pu": 0.005}),
    "`p_w` biased by 0.5%": ("p_w", {"type": "bias", "value_pu": 0.005}),
    "`q_var` biased by 0.5%": ("q_var", {"type": "bias", "value_pu": 0.005}),
    "a voltage wave biased by 0.5%": ("v", {"type": "bias", "value_pu": 0.005}),
    "a voltage wave scaled by 1.005": ("v", {"type": "scaling", "factor": 1.005}),
    "a current wave biased by 5%": ("i", {"type": "bias", "value_pu": 0.05}),
    "a current wave scaled by 1.5": ("i", {"type": "scaling", "factor": 1.5}),
    "every channel delayed by 1 ms": (None, {"type": "delay", "delay_s": 1e-3}),
}


def under_naive_attack(twin, sensor, channel, attack):
    """Return the estimate from one cycle of an attack, which then ends."""
    channel = first_phase(twin, sensor, channel) if channel in ("v", "i") else channel
    where = {"sensor": sensor, "for_s": 1.01 / LOOKS_HZ} | (
        {"channels": [channel]} if channel else {}
    )
    twin.apply(attack | where)
    return estimates(twin, 1)[0]
