"""Islanding, relays and fault currents, measured against their references."""

import numpy as np
import pandapower.networks as pn
import pandapower.shortcircuit as sc
import pytest
from helpers import phases, phasors, two_buses

import gridtwin

RATINGS = {"bess1": 200e3, "bess2": 100e3}
TRANSITIONS = {
    "unplanned": [{"type": "breaker", "at_s": 0.5, "until_s": 4, "ext_grid": 0}],
    "planned": [{"type": "island", "at_s": 0.5}],
}


def transition(kind, seed):
    """Return the errors of frequency, voltage and sharing from 3 s, and the reclosing current."""
    events = [*TRANSITIONS[kind], {"type": "reconnect", "at_s": 6}]
    recording = gridtwin.simulate("three_ders", seed, {"events": events, "duration_s": 12})
    opening, closing = (event for event in recording.events if getattr(event, "cause", None))
    assert (opening.state, closing.state) == ("open", "closed")
    frame = recording.to_pandas().set_index("t_s")
    left_s = 0.5 if kind == "unplanned" else opening.at_s
    island = frame[left_s + 3 : 6]
    shares = [island[f"{name}.p_w"] / rating for name, rating in RATINGS.items()]
    after = recording.times("pcc") > closing.at_s
    peaks = [
        np.abs(phases(recording, name, "i")[:, after]).max() / rating
        for name, rating in RATINGS.items()
    ]
    peaks.append(np.abs(phases(recording, "pcc", "i")[:, after]).max() / sum(RATINGS.values()))
    assert frame["bess2.p_w"].iloc[-1] == pytest.approx(frame["bess2.p_w"].iloc[0], rel=0.01)
    return (
        (island["pcc.f_hz"] - 50).abs().max(),
        (island["pcc.v_v"] / 400 - 1).abs().max(),
        (shares[0] / shares[1] - 1).abs().max(),
        max(peaks) * 400 / np.sqrt(2 / 3),
    )


def relay_trip(fault=None, net=None, attacks=(), **relay):
    """Return the recording and the seconds from a fault at 0.1 s to the first trip."""
    scenario = {
        "network": net or two_buses(km=0.3, rx=0.5),
        "duration_s": 6,
        "sensors": [{"name": "s", "line": 0}],
        "relays": [{"name": "r", "sensor": "s"} | relay],
        "events": [{"type": "short_circuit", "at_s": 0.1, "bus": 1} | (fault or {})],
        "attacks": list(attacks),
    }
    recording = gridtwin.simulate(scenario)
    return recording, recording.events[1].at_s - 0.1 if recording.events[1:] else None


CURVES = {
    "standard": (0.14, 0.02, 0.4),
    "very": (13.5, 1, 0.7),
    "extremely": (80, 2, 0.5),
    "long": (120, 1, 0.1),
}


def relay_time_error(curve, pickup_a):
    seconds, exponent, tms = CURVES[curve]
    recording, time_s = relay_trip(curve=curve, pickup_a=pickup_a, tms=tms)
    multiple = abs(phasors(recording, "s", "i", 0.3)[0]) / np.sqrt(2) / pickup_a
    assert np.abs(phases(recording, "s", "i")[:, -1]).max() < 1e-3
    return abs(time_s / (tms * seconds / (multiple**exponent - 1)) - 1)


def fault_current_error(fault, kind):
    """Equal assumptions: no load, no charging, and calc_sc's voltage factor taken out."""
    net = pn.create_cigre_network_mv()
    net.load["in_service"] = False
    net.line[["r0_ohm_per_km", "x0_ohm_per_km", "c_nf_per_km", "c0_nf_per_km"]] = (
        0.8,
        1.6,
        0.0,
        1e-6,
    )
    net.ext_grid[["vm_pu", "x0x_max", "r0x0_max"]] = 1.0, 1.0, 0.1
    zero = [
        "vector_group",
        "vk0_percent",
        "vkr0_percent",
        "mag0_percent",
        "mag0_rx",
        "si0_hv_partial",
    ]
    net.trafo[zero] = "Dyn", 12.0, 0.16, 1e6, 0.0, 0.5
    sc.calc_sc(net, fault=fault, case="max")
    errors = []
    for bus in (3, 6, 11, 14):
        event = {"type": "short_circuit", "at_s": 0.02, "bus": bus, "phases": kind, "r_ohm": 0}
        sensor = {"name": "s", "trafo": int(bus > 11), "bus": 12 if bus > 11 else 1}
        recording = gridtwin.simulate({"network": net, "events": [event], "sensors": [sensor]})
        rms_ka = np.abs(phasors(recording, "s", "i", 0.98)).max() / np.sqrt(2) / 1e3
        errors.append(abs(1.1 * rms_ka / net.res_bus_sc.ikss_ka[bus] - 1))
    return max(errors)


FAULTS = [("3ph", "abc"), ("2ph", "bc"), ("1ph", "ag")]
