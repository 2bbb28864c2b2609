"""A run alone, measured against the same run in a lane."""

from helpers import mismatch

import gridtwin

WHEN = {"uniform": [0.02, 0.1]}
BUSY = {
    "extends": "four_inverters",
    "duration_s": 0.25,
    "inverters": [
        {"name": "inv2", "control": "grid_following", "rating_va": {"uniform": [90e3, 120e3]}},
        {"name": "inv3", "control": "droop", "transformer": True},
    ],
    "sensors": [
        {
            "name": "odd",
            "line": "cable2",
            "rate_hz": 3100,
            "noise_pu": 0.01,
            "delay_s": {"uniform": [0, 0.01]},
        },
        {"name": "inv1", "inverter": "inv1"},
    ],
    "events": [
        {
            "type": "short_circuit",
            "at_s": WHEN,
            "for_s": 0.05,
            "line": "cable2",
            "position_pu": {"uniform": [0, 1]},
            "phases": {"choice": ["ag", "bc", "abc", "bcg"]},
            "r_ohm": {"log_uniform": [0.01, 1]},
        },
        {
            "type": "short_circuit",
            "at_s": WHEN,
            "for_s": 0.02,
            "bus": {"integer": [0, 4]},
            "r_ohm": 1,
        },
        {
            "type": "open_switch",
            "at_s": WHEN,
            "inverter": {"choice": ["inv1", "inv4"]},
            "switches": ["a+"],
        },
        {"type": "load_step", "at_s": WHEN, "for_s": 0.1, "scale": {"uniform": [0.5, 1.2]}},
        {"type": "grid_sag", "at_s": WHEN, "for_s": 0.03, "v_pu": 0.8, "phases": "b"},
        {"type": "breaker", "at_s": {"uniform": [0.15, 0.2]}, "ext_grid": 0},
    ],
    "attacks": [
        {"type": "replay", "sensor": "pcc", "at_s": WHEN, "for_s": 0.05, "delay_s": 0.02},
        {"type": "noise", "sensor": "odd", "at_s": WHEN, "std_pu": 0.05},
    ],
}


def lane_mismatch(scenario, n=19):
    many = gridtwin.simulate_many(scenario, n=n, seed=5, workers=2)
    assert [recording.seed for recording in many] == list(range(5, 5 + n))
    return max(mismatch(lane, gridtwin.simulate(scenario, lane.seed)) for lane in many)
