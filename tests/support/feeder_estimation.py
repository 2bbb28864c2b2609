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
