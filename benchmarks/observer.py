"""Measure the live figures of docs/studies/observers.md on fresh runs of four_inverters.

python benchmarks/observer.py [MODEL] [--cases N] [--only naming,attacks,...]
"""

import argparse
from collections import defaultdict

import numpy as np
import torch
from comparison import share
from timing.tables import table

import gridtwin
from gridtwin.diagnosis.data.classes import holds
from gridtwin.diagnosis.online.observer_bank import ObserverBank
from gridtwin.diagnosis.online.observing import observe
from gridtwin.twin.components.inverter.events import SWITCHES
from gridtwin.twin.core.signals import RECEIVED

SEED = 7_000_000
LANES = 250
UNITS = {"inv1": 120e3, "inv2": 100e3, "inv3": 80e3, "inv4": 60e3}
READ = ["v_v", "p_w", "q_var"]


def uniform(low, high):
    return {"uniform": [low, high]}


def choice(*options):
    return {"choice": list(options)}


ONSET = {"at_s": uniform(0.25, 0.29)}
OPEN = {"type": "open_switch", "inverter": choice(*UNITS), "switches": choice(*SWITCHES), **ONSET}
NOISE = {"type": "noise", "std_pu": 0.05}
# Any whole number of samples that is no whole number of cycles.
OUT_OF_PHASE = choice(*(k / 2000 for k in range(41, 480) if k % 40))
ATTACKS = {
    "noise of 5%": NOISE,
    "replacement by zeros": {"type": "replacement", "value": 0},
    "replacement by the last sample": {"type": "replacement"},
    "replay, out of phase": {"type": "replay", "delay_s": OUT_OF_PHASE},
    "replay, in phase": {"type": "replay", "delay_s": OUT_OF_PHASE, "align": True},
    "bias of up to 5%": {"type": "bias", "value_pu": uniform(-0.05, 0.05)},
}
SHORT = {
    "type": "short_circuit",
    "bus": choice("site1", "site2", "site3", "site4"),
    "phases": choice("ag", "bg", "cg", "ab", "bc", "cag", "abc"),
}
PAIRS = [f"{a} {b}" for k, a in enumerate(SWITCHES) for b in SWITCHES[k + 1 :]]
OTHER_FAULTS = {
    "short circuit, 0.01 to 1 ohm": [SHORT | {"r_ohm": {"log_uniform": [0.01, 1]}}],
    "short circuit, 1 to 10 ohm": [SHORT | {"r_ohm": uniform(1, 10)}],
    "grid sag to 0.2 to 0.85 pu": [
        {"type": "grid_sag", "v_pu": uniform(0.2, 0.85), "phases": choice("a", "bc", "abc")}
    ],
    "two open switches in one inverter": [OPEN | {"switches": choice(*PAIRS)}],
    "an open switch in each of two inverters": [
        OPEN | {"inverter": choice("inv1", "inv3")},
        OPEN | {"inverter": choice("inv2", "inv4")},
    ],
}


def watched(model, cases, **overrides):
    """Yield each run with its changes of verdict, observed side by side."""
    overrides = {"duration_s": 0.6} | overrides
    for first in range(0, cases, LANES):
        count = min(LANES, cases - first)
        runs = gridtwin.simulate_many("four_inverters", count, SEED + first, overrides=overrides)
        run, changes = runs[0], defaultdict(list)
        panel = ObserverBank.for_scenario(run.scenario, run.network, run.full_scale, count, model)
        tape = np.stack([x.samples[0][RECEIVED] for x in runs])
        for verdict in panel.update(run.duration_s, lambda row, count, tape=tape: tape):
            changes[verdict.lane].append(verdict)
        yield from ((run, changes[lane]) for lane, run in enumerate(runs))


def naming(model, cases):
    row = table(
        "open switch", "named within 60 ms", "median", "misnamed first", "right at the end",
        "healthy at the end",
        "confidence when first named",
    )  # fmt: skip
    before = {"sensor": "pcc", "channels": READ, "at_s": uniform(0.05, 0.25)}
    after = {"sensor": "pcc", "at_s": uniform(0.36, 0.4)}
    for name, attacks in {
        "honest data": [],
        "under bias of up to 5%": [ATTACKS["bias of up to 5%"] | before],
        "under noise of 1%": [NOISE | before | {"std_pu": 0.01}],
        "under noise of 5%": [NOISE | before],
        "noise of 1% on the waves too": [NOISE | before | {"std_pu": 0.01, "channels": None}],
        "then a replay": [ATTACKS["replay, out of phase"] | after],
    }.items():
        delays, wrong, stays, missed, confidences = [], [], [], [], []
        for run, changes in watched(model, cases, events=[OPEN], attacks=attacks):
            event = run.events[0]
            fault = f"{event.inverter} {event.switches[0]}"
            first = next((verdict for verdict in changes if verdict.fault), None)
            is_right = bool(first and holds(first.fault, fault) and first.t_s > event.at_s)
            delays.append(first.t_s - event.at_s if is_right else np.inf)
            wrong.append(bool(first) and not is_right)
            stays.append(holds(changes[-1].name, fault))
            missed.append(changes[-1].state == "healthy")
            confidences += [first.confidence] if first else []
        row(
            name, share(np.array(delays) <= 0.06), f"{1e3 * np.median(delays):.0f} ms",
            f"{np.mean(wrong):.1%}", f"{np.mean(stays):.1%}", f"{np.mean(missed):.1%}",
            f"{np.mean(confidences):.1%}",
        )  # fmt: skip


def false_alarms(model, cases):
    """An hour for each 2,000 cases, in runs of 20 s with a step about every second."""
    rng, counts, steps = np.random.default_rng(SEED), defaultdict(int), 0
    runs = max(180 * cases // 2000, 1)
    for seed in range(SEED, SEED + runs):
        events = []
        for at_s in rng.uniform(0, 20, 20):
            unit = str(rng.choice(list(UNITS)))
            load = {"type": "load_step", "scale": rng.uniform(0.5, 1.5)}
            power = {
                "type": "setpoint",
                "inverter": unit,
                "p_w": UNITS[unit] * rng.uniform(0.2, 0.8),
            }
            events.append({"at_s": at_s} | (load if rng.random() < 0.75 else power))
        run = gridtwin.simulate("four_inverters", seed, {"duration_s": 20, "events": events})
        steps += len(events)
        for verdict in observe(run, model):
            counts["attack" if verdict.under_attack else verdict.state] += 1
    row = table("healthy running", "steps", "faults named", "unknown", "attacks flagged")
    row(
        f"{runs / 3:.0f} min",
        f"{steps:,}",
        *(str(counts[k]) for k in ("fault", "unknown", "attack")),
    )


def attacks(model, cases):
    row = table("attack", "on every channel", "on V, P and Q", "on an ideal sensor", "fault named")
    for name, attack in ATTACKS.items():
        cells, misled = [], []
        for channels, noise_pu in ((None, 0.002), (READ, 0.002), (None, 0)):
            changes = {"attacks": [attack | ONSET | {"sensor": "pcc", "channels": channels}]}
            changes |= {"sensors.pcc.noise_pu": noise_pu, "duration_s": 0.4}
            hits = []
            for run, verdicts in watched(model, cases, **changes):
                flagged_s = next((x.t_s for x in verdicts if x.under_attack), np.inf)
                hits.append(-1e-3 <= flagged_s - run.attacks[0].at_s <= 0.1)
                misled.append(any(verdict.fault for verdict in verdicts))
            cells.append(share(hits))
        row(name, *cells, f"{np.mean(misled):.1%}")


def other_faults(model, cases):
    """Either of two open switches counts as true."""
    row = table("fault", "misnamed at any time", "else ends true", "unknown", "healthy")
    for name, events in OTHER_FAULTS.items():
        ends = []
        for run, changes in watched(model, cases, events=[event | ONSET for event in events]):
            true = {f"{x.inverter} {k}" for x in run.events for k in getattr(x, "switches", ())}
            true = true or {run.events[0].type}
            named = (x.fault for x in changes if x.fault)
            is_true = all(any(holds(x, truth) for truth in true) for x in named)
            ends.append(changes[-1].state if is_true else "misnamed")
        row(
            name,
            *(f"{ends.count(x) / cases:.1%}" for x in ("misnamed", "fault", "unknown", "healthy")),
        )


def gaps(model, cases):
    """Knock samples out of healthy runs, and count looks that see the hole and say healthy."""
    rng, run = np.random.default_rng(SEED), gridtwin.simulate("four_inverters", SEED)
    panel = ObserverBank.for_scenario(run.scenario, run.network, run.full_scale, LANES, model)
    tape, watch = run.samples[0][RECEIVED][None].repeat(LANES, axis=0), panel.windows[0]
    starts, lengths = rng.integers(1200, size=LANES), rng.integers(1, 100, LANES)
    for lane, (start, length) in enumerate(zip(starts, lengths, strict=True)):
        column = run.scenario.signal_position(rng.choice(watch.signals))[1]
        tape[lane, start : start + length, slice(None) if lane % 2 else column] = np.nan
    looks = healthy = 0
    for end in range(0, 2000, round(2000 * watch.interval_s)):
        panel.update(end / 2000, lambda row, count, end=end: tape[:, : end + 1])
        sees = (starts <= end) & (end < starts + lengths + watch.spec.window - 1)
        looks, healthy = looks + sees.sum(), healthy + (watch.state[sees] == 0).sum()
    table("looks at a window with a gap", "called healthy")(f"{looks:,}", str(healthy))


if __name__ == "__main__":
    parts = {f.__name__: f for f in (naming, false_alarms, attacks, other_faults, gaps)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="fomads")
    parser.add_argument("--cases", type=int, default=2000)
    parser.add_argument("--only", default=",".join(parts))
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    for part in arguments.only.split(","):
        parts[part](arguments.model, arguments.cases)
