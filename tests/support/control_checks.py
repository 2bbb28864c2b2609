"""The control laws measured against their equations, and through faults."""

import itertools

import numpy as np
from helpers import PEAK_A, RATING_VA, phases, two_buses, with_inverter

import gridtwin

CLOSED_LOOP = ["vsg", "droop", "grid_following"]
FORMING = ["vsg", "droop"]
GRIDS = list(itertools.product([2, 5, 50], [0.1, 1.0]))


def rocof_error(inertia_s):
    """Return the relative error of df/dt = -f0 dP / (2 H S) just after a load step in an island."""
    net = two_buses(load_va=40e3 + 0j, has_grid=False)
    twin = gridtwin.Twin(with_inverter(net, p_w=40e3, inertia_s=inertia_s, droop_pu=0.05))
    twin.apply({"type": "load_step", "load": 0, "p_w": 60e3})
    twin.advance(0.002)
    before_hz = twin.rotor_hz("inv")
    twin.advance(0.002)
    step_w = twin.recording().read("out.p_w")[21:].mean() - 40e3
    expected = -50 * step_w / (2 * inertia_s * RATING_VA)
    return abs((twin.rotor_hz("inv") - before_hz) / 0.002 / expected - 1)


def droop_errors(control):
    """Return the relative errors of the settled frequency and voltage drops in an island."""
    net = two_buses(load_va=40e3 + 0j, has_grid=False)
    step = {"type": "load_step", "at_s": 0.1, "load": 0, "p_w": 70e3, "q_var": 30e3}
    unit = {"control": control, "p_w": 40e3, "droop_pu": 0.02, "q_droop_pu": 0.04}
    end = gridtwin.simulate(with_inverter(net, [step], 2, **unit)).to_pandas().iloc[-1]
    f_drop = 50 * 0.02 * (end["out.p_w"] - 40e3) / RATING_VA
    v_drop = 400 * 0.04 * end["out.q_var"] / RATING_VA
    return abs((50 - end["out.f_hz"]) / f_drop - 1), abs((400 - end["out.v_v"]) / v_drop - 1)


def ride_through(control, scr, rx, p_w, kind):
    """Return the peak current over its limit, the turns gained, and the final power error."""
    fault = {
        "type": "short_circuit",
        "at_s": 0.1,
        "for_s": 0.15,
        "bus": 1,
        "phases": kind,
        "r_ohm": 0,
    }
    twin = gridtwin.Twin(with_inverter(two_buses(scr, rx), [fault], control=control, p_w=p_w))
    turns = 0.0
    for _ in range(3000):
        twin.advance(0.001)
        turns += 0.001 * (twin.rotor_hz("inv") - 50)
    peak = np.abs(phases(twin.recording(), "bridge", "i")).max() / (1.2 * PEAK_A)
    return peak, abs(turns), abs(twin.read("out.p_w") - p_w) / RATING_VA
