"""The shadow twin on islanded three_ders under attack, with its parameters 5% off."""

from typing import NamedTuple

import numpy as np

import gridtwin
from gridtwin.twin.shadow import Shadow

INTERVAL_S, ONSET_S, END_S, NOISE_PU = 0.01, 3.0, 6.0, 0.002
METERS = ("pcc", "grid", "bess1", "bess2", "solar")
CABLES = ("cable1", "cable2", "cable3")
BUSES = ("main", "site1", "site2", "site3")
ISLAND = {
    "extends": "three_ders",
    "duration_s": END_S,
    "monitor": {},
    "sensors": [{"name": name, "noise_pu": NOISE_PU} for name in METERS]
    + [{"name": name, "line": name, "noise_pu": NOISE_PU} for name in CABLES],
    "events": [{"type": "island", "at_s": 0.4}],
}
SPARSE = ISLAND | {"sensors": ISLAND["sensors"][: len(METERS)]}
INSIDE = [name for name in (*METERS, *CABLES) if name != "grid"]


def on(sensor, channel, kind="bias", **size):
    return {"type": kind, "sensor": sensor, "channels": [channel], **size}


def stealthy(v_pu):
    errors = [{"bus": bus, "v_pu": v_pu} for bus in BUSES]
    return [{"type": "stealthy", "ramp_s": 2, "errors": errors}]


ATTACKS = {
    "stealthy, 5% on every voltage": stealthy(0.05),
    "stealthy, -2% on every voltage": stealthy(-0.02),
    "bias of 3% on pcc.v_v": [on("pcc", "v_v", value_pu=0.03)],
    "ramp of 2%/s on pcc.v_v": [on("pcc", "v_v", "ramp", pu_per_s=0.02)],
    "ramp of 0.1 Hz/s on pcc.f_hz": [on("pcc", "f_hz", "ramp", per_s=0.1)],
    "ramp of 0.1 Hz/s on every f_hz": [on(name, "f_hz", "ramp", per_s=0.1) for name in INSIDE],
    "bess2.p_w halved": [on("bess2", "p_w", "scaling", factor=0.5)],
    "bias of 20% on bess1.q_var": [on("bess1", "q_var", value_pu=0.2)],
    "replay of bess1 over a load step": [{"type": "replay", "sensor": "bess1", "delay_s": 0.2}],
}


class Watched(NamedTuple):
    """Arrays are over (look, signal), in shares of full scale."""

    twin: gridtwin.Twin
    signals: list[str]
    t_s: np.ndarray
    truth: np.ndarray
    received: np.ndarray
    values: np.ndarray
    is_flagged: np.ndarray


def watched(actions, seed, scenario=ISLAND, end_s=END_S):
    twin, shadow = gridtwin.Twin(scenario, seed), Shadow(scenario, error_pu=0.05, seed=seed)
    for action in actions:
        twin.apply(action)
    rows, scale = [], shadow.plans.scale
    for _ in range(round(end_s / INTERVAL_S)):
        twin.advance(INTERVAL_S)
        shadow.follow(twin)
        signals = twin.read(shadow.signals, truth=True), shadow.received, shadow.values
        rows.append((twin.time_s, *(x / scale for x in signals), shadow.is_flagged))
    return Watched(twin, shadow.signals, *map(np.array, zip(*rows, strict=True)))


def load_steps(seed, from_s, until_s, every_s):
    random = np.random.default_rng(seed)
    return [
        {
            "type": "load_step",
            "at_s": at_s + random.uniform(0, 0.3),
            "load": str(random.choice(["critical", "local", "workshop", "comfort"])),
            "scale": random.uniform(0.5, 1.3),
        }
        for at_s in np.arange(from_s, until_s, every_s)
    ]


def attacked(name, seed, scenario=ISLAND):
    """Return the shadow's RMS error as shares of the attack's, the delay of its flag, and the run.

    The shares are of the signals aimed at, from the onset and from the flag, and of all that moved.
    """
    meters = [sensor["name"] for sensor in scenario["sensors"]]
    attacks = [x | {"at_s": ONSET_S} for x in ATTACKS[name] if x.get("sensor", "pcc") in meters]
    step = {"type": "load_step", "at_s": ONSET_S + 1, "load": "critical", "scale": 0.6}
    run = watched([*attacks, step], seed, scenario)
    false, own, late = run.received - run.truth, run.values - run.truth, run.t_s > ONSET_S
    is_moved = is_aimed = np.sqrt(np.mean(false[late] ** 2, axis=0)) > 2 * NOISE_PU
    if name.startswith("stealthy"):  # it bends the powers only to stay consistent
        is_aimed = is_moved & np.char.endswith(run.signals, "v_v")
    flag_s = min(run.t_s[late & run.is_flagged[:, is_aimed].any(axis=1)], default=np.inf)
    flagged = run.t_s >= flag_s if flag_s < np.inf else late
    shares = [
        np.linalg.norm(own[when][:, which]) / np.linalg.norm(false[when][:, which])
        for when, which in ((late, is_aimed), (flagged, is_aimed), (late, is_moved))
    ]
    return shares, flag_s - ONSET_S, run


def chi_squared_alarms(run):
    """Leave out the load step's own transient, which alarms in honest runs too."""
    return [
        alarm
        for alarm in run.twin.recording().alarms()
        if alarm.kind == "chi_squared"
        and alarm.at_s > ONSET_S
        and not 1 < alarm.at_s - ONSET_S < 1.2
    ]
