"""The figures of docs/models/htgnn.md: python benchmarks/htgnn.py [PART ...]."""

from functools import cache
from statistics import NormalDist

import numpy as np
from comparison import SEEDS, cell, compare, run_parts
from timing.tables import table
from verdicts import many_runs, print_alarms, print_naming

from gridtwin.datasets.evaluation import fresh_tests, measure
from gridtwin.datasets.generation import plan, recipe_for, simulate_dataset
from gridtwin.datasets.recipes.hess_station import CLASSES, DISCONNECT, merged_accuracy
from gridtwin.diagnosis import load_model
from gridtwin.diagnosis.data.dataset import concatenate
from gridtwin.twin.simulation.runs import run_alike

SHIPPED = ("htgnn", "phasor_net")
BASELINES = (
    *("gcn", "graphsage", "phygcn", "phy_lstm"),
    *("random_forest", "xgboost", "svm", "cnn", "bilstm"),
)
ONE_SEED = SEEDS[:1]
ABLATIONS = {
    "no global features": {"global_features": False},
    "no VSG features": {"vsg_features": False},
    "one type of node and edge": {"heterogeneous": False},
    "none of the three": dict.fromkeys(("global_features", "vsg_features", "heterogeneous"), False),
    "fixed relation scales": {"learn_scales": False},
}
NOISY_SENSORS = {"sensors.ac.noise_pu": 0.002, "sensors.dc.noise_pu": 0.0005}


@cache
def paper_data(snr_db):
    return simulate_dataset(plan("hess_station", settings={"windows": "paper", "snr_db": snr_db}))


@cache
def fresh():
    model = load_model("htgnn")
    return fresh_tests(model, model.source, seed=1)


def at_defaults(methods):
    return {name: (name, {}) for name in methods}


def scores(runs):
    """Return cells for accuracy, macro F1, and accuracy with F0 to F2 merged."""
    merged = [run | {"accuracy": merged_accuracy(np.array(run["confusion"]))} for run in runs]
    return cell(runs), cell(runs, "macro_f1"), cell(merged)


def show(title, entries, data, test, seeds=SEEDS):
    found = compare(entries, data, {"test": test}, seeds)
    row = table(title, "seeds", "accuracy", "macro F1", "merged")
    for name, runs in found.items():
        row(name, len(runs), *scores([run["test"] for run in runs]))


def shipped():
    row = table("model", "test", "accuracy", "macro F1", "merged", "position", "resistance", "sag")
    for name in SHIPPED:
        model = load_model(name)
        for condition, test in fresh().items():
            found = measure(model, test)
            errors = (f"{error:.3f}" for error in found["mean_absolute_error"].values())
            row(name, condition, *scores([found]), *errors)
    heads = load_model("htgnn").heads
    weights = sum(x.numel() for name, x in heads.named_parameters() if "targets" not in name)
    print(f"\nhtgnn has {weights:,} parameters without its further heads.")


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
    print(f"\nF2 dips {depth.min():.1f} to {depth.max():.1f} V under {noise_v[0]:.0f} V of noise.")
    print(f"A matched filter sees at most {separation.max():.2f} deviations: at best {best:.1%}.")


def protocol():
    show("at 18 dB", at_defaults(SHIPPED), paper_data(18), fresh()["18_db"])


def baselines():
    show("baselines", at_defaults(BASELINES), paper_data(18), fresh()["18_db"], ONE_SEED)


def variants():
    """Less data, a model for each level of noise, and the paper's split by noise draw."""
    data, methods = paper_data(18), at_defaults(SHIPPED)
    fifth = concatenate([data.split(name).share(0.2) for name in ("train", "validation")])
    show("a fifth of the scenarios", methods, fifth, fresh()["18_db"])
    show("at 10 dB", methods, paper_data(10), fresh()["10_db"], ONE_SEED)
    show("without noise", methods, paper_data(None), fresh()["clean"], ONE_SEED)
    splits = np.array(["train", "train", "validation", "test"])[data.rows["draw"]]
    leaky = data.changed(split=splits)
    show("split by noise draw", methods, leaky, leaky.split("test"), ONE_SEED)


def ablations():
    entries = {title: ("htgnn", settings) for title, settings in ABLATIONS.items()}
    show("ablations", entries, paper_data(18), fresh()["18_db"], ONE_SEED)


def live():
    print_naming(SHIPPED, _faults())
    kinds = [
        {"type": "setpoint", "inverter": "converter", "p_w": {"uniform": [100e3, 400e3]}},
        {"type": "setpoint", "device": "pv", "irradiance_w_m2": {"uniform": [200, 1000]}},
        {"type": "load_step", "scale": {"uniform": [0, 5]}},
    ]
    steps = [kinds[k % 3] | {"at_s": {"uniform": [k, k + 1]}} for k in range(9)]
    healthy = NOISY_SENSORS | {"duration_s": 10, "events": steps}
    print_alarms(SHIPPED, many_runs("hess_station", 360, 8, overrides=healthy))


def _faults(runs_a_class=100):
    source = plan("hess_station", settings={"windows": "paper"}, overrides=NOISY_SENSORS)
    recipe, rng = recipe_for(source), np.random.default_rng(1)
    for label in CLASSES[1:]:
        draws, onsets = [], []
        for seed in rng.integers(2**40, size=runs_a_class).tolist():
            tree = recipe.template.drawn_tree(seed)
            onsets.append(recipe.draw_case(label, tree, rng)["onset_s"])
            draws.append(recipe.template.bound(tree, seed))
        group = "a lost battery" if label == DISCONNECT else "the other eight"
        for run, onset_s in zip(run_alike(recipe.template, draws), onsets, strict=True):
            yield group, run, label, onset_s


if __name__ == "__main__":
    run_parts(shipped, ceiling, protocol, baselines, variants, ablations, live)
