"""The figures of docs/htgnn.md: python benchmarks/htgnn.py [PART ...]

With no part named, all run, which takes about half an hour on one core.
"""

import os
import sys
import time
from functools import cache
from statistics import NormalDist

os.environ["OMP_NUM_THREADS"] = "1"

import numpy as np
from comparison import SEEDS, compare, table

import gridtwin
from gridtwin.datasets.generation import plan, recipe_for, simulate_dataset
from gridtwin.datasets.hess_station import CLASSES, DISCONNECT, merged_accuracy
from gridtwin.diagnosis import load_model
from gridtwin.diagnosis.dataset import concatenate
from gridtwin.diagnosis.observing import observe
from gridtwin.evaluation import fresh_tests
from gridtwin.twin.runs import run_alike

SHIPPED = {"htgnn": ("htgnn", {"epochs": 50}), "phasor_net": ("phasor_net", {})}
SHIPPED_CASES = 5200
ONE_SEED = SEEDS[:1]
METHODS = {name: (name, {}) for name in SHIPPED}
ABLATIONS = {
    "no global features": {"global_features": False},
    "no VSG features": {"vsg_features": False},
    "one type of node and edge": {"heterogeneous": False},
    "none of the three": dict.fromkeys(("global_features", "vsg_features", "heterogeneous"), False),
    "fixed relation scales": {"learn_scales": False},
}
NOISY_SENSORS = {"sensors.ac.noise_pu": 0.002, "sensors.dc.noise_pu": 0.0005}


@cache
def paper_data(snr_db=18):
    return simulate_dataset(plan("hess_station", settings={"windows": "paper", "snr_db": snr_db}))


@cache
def fresh():
    model = load_model("htgnn")
    return fresh_tests(model, model.source, seed=1)


def show(title, entries, data, tests, seeds=SEEDS):
    """Print accuracy as it is and with F0 to F2 merged, macro F1, and the further heads' errors."""
    if isinstance(tests, list):
        tests = {name: fresh()[name] for name in tests}
    found = compare(entries, data, tests, seeds)
    print(f"\n{title}; seeds: {len(seeds)}\n\n{table(found)}\n\n{table(found, 'macro_f1')}\n")
    for name, runs in found.items():
        for condition in tests:
            errors = [run[condition].get("mean_absolute_error", {}) for run in runs]
            means = {key: round(float(np.mean([e[key] for e in errors])), 3) for key in errors[0]}
            print(f"{name}, {condition}, mean absolute error: {means}")
            for scores in (run[condition] for run in runs):
                scores["accuracy"] = merged_accuracy(np.array(scores["confusion"]))
    print(f"\nWith F0 to F2 merged\n\n{table(found)}", flush=True)


def protocol():
    """The paper's 800 scenarios, with a model for each level of noise."""
    data = paper_data()
    show("Trained at 18 dB", METHODS, data, ["18_db"])
    fifth = concatenate([data.split(name).share(0.2) for name in ("train", "validation")])
    show("On a fifth of the scenarios", METHODS, fifth, ["18_db"])
    show("Trained at 10 dB", METHODS, paper_data(10), ["10_db"], ONE_SEED)
    show("Trained without noise", METHODS, paper_data(None), ["clean"], ONE_SEED)


def leaky():
    """The paper's split: noise draws 0 and 1 train, 2 validates and 3 tests."""
    data = paper_data()
    splits = np.array(["train", "train", "validation", "test"])[data.rows["draw"]]
    data = data.changed(split=splits)
    show("Split by noise draw", METHODS, data, {"same scenarios": data.split("test")}, ONE_SEED)


def ablations():
    entries = {title: ("htgnn", settings) for title, settings in ABLATIONS.items()}
    show("Ablations", entries, paper_data(), ["18_db"], ONE_SEED)


def baselines():
    names = ["gcn", "graphsage", "phygcn", "phy_lstm"]
    names += ["random_forest", "xgboost", "svm", "cnn", "bilstm"]
    show("Baselines", {name: (name, {}) for name in names}, paper_data(), ["18_db"], ONE_SEED)


def shipped():
    """Seed 0 is the shipped model."""
    data = simulate_dataset(plan("hess_station", cases=SHIPPED_CASES))
    show("Trained on live windows", SHIPPED, data, list(fresh()))


def ceiling():
    """Bound the accuracy at 18 dB by an ideal test of F2 that is told the dip's shape and time."""
    clean = fresh()["clean"]
    v_dc = clean.x[clean.labels == DISCONNECT, 0].astype(float)
    dip, noise_v = v_dc - v_dc[:, :1], v_dc[:, 0] * 10 ** (-18 / 20)
    separation = np.linalg.norm(dip, axis=1) / noise_v
    wrong = np.mean([2 * NormalDist().cdf(-d / 2) for d in separation])
    # A quarter of the healthy cases hold a step of the set-point, which shows on the AC side.
    best = 1 - 0.75 * wrong / len(CLASSES)
    depth = -dip.min(axis=1)
    print(f"F2 dips {depth.min():.1f} to {depth.max():.1f} V under {noise_v[0]:.0f} V of noise")
    print(f"A matched filter sees at most {separation.max():.2f} deviations: at best {best:.1%}")


def live():
    """How soon the shipped models name each fault, and their alarms in a healthy hour."""
    models = {name: load_model(name) for name in SHIPPED}
    source = plan("hess_station", settings={"windows": "paper"}, overrides=NOISY_SENSORS)
    recipe, rng = recipe_for(source), np.random.default_rng(1)
    for label in CLASSES[1:]:
        draws, onsets = [], []
        for seed in rng.integers(2**40, size=100).tolist():
            tree = recipe.study.drawn_tree(seed)
            onsets.append(recipe.draw_case(label, tree, rng)["onset_s"])
            draws.append(recipe.study.bound(tree, seed))
        runs = run_alike(recipe.study, draws)
        for name, model in models.items():
            delays, misnamed = [], 0
            for run, onset_s in zip(runs, onsets, strict=True):
                faults = [verdict for verdict in observe(run, model) if verdict.fault]
                named = (v.t_s - onset_s for v in faults if v.fault == label and v.t_s > onset_s)
                delays.append(next(named, np.inf))
                misnamed += any(verdict.fault != label for verdict in faults)
            print(
                f"{name}, {label}: {np.mean(np.array(delays) <= 0.06):.0%} within 60 ms, "
                f"median {1e3 * np.median(delays):.0f} ms; {misnamed} of 100 ever misnamed"
            )
    _healthy_hour(models)


def _healthy_hour(models, runs=360):
    kinds = [
        {"type": "setpoint", "inverter": "converter", "p_w": {"uniform": [100e3, 400e3]}},
        {"type": "setpoint", "device": "pv", "irradiance_w_m2": {"uniform": [200, 1000]}},
        {"type": "load_step", "scale": {"uniform": [0, 5]}},
    ]
    steps = [kinds[k % 3] | {"at_s": {"uniform": [k, k + 1]}} for k in range(9)]
    overrides = NOISY_SENSORS | {"duration_s": 10, "events": steps}
    seen = {name: [] for name in models}
    for seed in range(0, runs, 8):
        for run in gridtwin.simulate_many("hess_station", 8, seed, overrides=overrides):
            for name, model in models.items():
                seen[name] += [verdict.name for verdict in observe(run, model)]
    for name, verdicts in seen.items():
        counts = {state: verdicts.count(state) for state in set(verdicts) - {"healthy"}}
        print(f"{name}, {10 * runs} healthy seconds with {9 * runs} steps: {counts or 'no alarm'}")


def speed():
    x = paper_data().x
    for name in SHIPPED:
        model = load_model(name)
        for rows, repeats in ((1, 2000), (256, 10)):
            took = []
            for _ in range(repeats):
                start = time.perf_counter()
                model.predict_proba(x[:rows])
                took.append(time.perf_counter() - start)
            print(f"{name}, {rows} at once: {1e3 * np.median(took) / rows:.3f} ms a window")


if __name__ == "__main__":
    parts = (protocol, leaky, ablations, baselines, shipped, ceiling, live, speed)
    for part in [{part.__name__: part for part in parts}[name] for name in sys.argv[1:]] or parts:
        part()
