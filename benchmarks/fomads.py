"""The figures of docs/models/fomads.md: python benchmarks/fomads.py [PART ...] [--seeds N]

With no part named, all run, which takes about a quarter of an hour on one core.
"""

import argparse
import os
from functools import cache
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = "1"

import numpy as np
from comparison import SEEDS, compare, share, table
from matplotlib.figure import Figure

from gridtwin.datasets.evaluation import measure
from gridtwin.datasets.generation import plan, recipe_for, simulate_dataset
from gridtwin.diagnosis import load_model
from gridtwin.diagnosis.core.metrics import wilson_interval
from gridtwin.diagnosis.fomads.diagnosers import FoldNet
from gridtwin.diagnosis.fomads.pgd import deviations, under_pgd

SHIPPED = ("fomads", "foldnet", "foldnet_robust")
PLAIN = {"averages": 0}  # the balanced plant needs none
METHODS = {name: (name, PLAIN) for name in SHIPPED[:2]}
ABLATIONS = {
    "all of it": {},
    "no hard-example mining": {"training": {"hard_share": 0}},
    "no fractional features": {"features": "raw"},
    "flat, not hierarchical": {"hierarchical": False},
    "no PMR-AT": {"trainer": "plain"},
}
LOOP = ("trainer", "training", "optimiser", "epochs", "batch_size", "learning_rate", "weight_decay")
EPSILONS = (0.01, 0.02, 0.05, 0.1, 0.15)
PLOT = Path(__file__).parents[1] / "docs" / "models" / "fomads_pgd.png"


@cache
def data(protocol="field", copies=0):
    settings = {"protocol": protocol, "copies": copies, "world": False}
    return simulate_dataset(plan("four_inverters", settings=settings))


@cache
def fresh(protocol="field"):
    source = plan(
        "four_inverters", cases=2000, seed=1, settings={"protocol": protocol, "world": False}
    )
    return simulate_dataset(source, is_test=True)


def tests(model, protocol="field"):
    clean = fresh(protocol)
    return dict(recipe_for(clean.source).conditions(lambda **_: clean, model))


def show(entries, seeds, protocol="field", copies=0):
    found = compare(entries, data(protocol, copies), lambda model: tests(model, protocol), seeds)
    print(
        f"\n{protocol}, seeds {seeds}\n\n{table(found)}\n\n{table(found, 'macro_f1')}", flush=True
    )


def methods(seeds):
    show(METHODS, seeds)


def networks(seeds):
    """The general networks, trained exactly as foldnet is."""
    loop = FoldNet(data().spec).settings.model_dump(include=set(LOOP))
    show({name: (name, loop) for name in ("cnn", "bilstm")}, seeds)


def classical(seeds):
    """These get a copy of each window under each attack."""
    show({name: (name, {}) for name in ("random_forest", "svm", "xgboost")}, seeds, copies=4)


def ablations(seeds):
    """With a third of the usual epochs, where the variants still differ."""
    show({title: ("fomads", {"epochs": 10} | PLAIN | x) for title, x in ABLATIONS.items()}, seeds)


def paper(seeds):
    show({"fomads": METHODS["fomads"]}, seeds, "paper")


def shipped(seeds):
    found = {}
    for name in SHIPPED:
        model = load_model(name)
        found[name] = [{key: measure(model, test) for key, test in tests(model).items()}]
    print(f"\nShipped\n\n{table(found)}", flush=True)


def survivals(model, epsilons):
    """Return which rows withstand 50 steps from two starts, at 0 and at each rising epsilon."""
    clean, unit = fresh(), deviations(data().split("train"))
    found = [model.predict(clean.x) == clean.labels]
    for epsilon in epsilons:
        stands = found[-1].copy()  # what a smaller change defeats, a larger one can too
        worst = under_pgd(model.module, clean[stands], epsilon, 50, restarts=2, unit=unit)
        stands[found[-1]] = model.predict(worst.x) == worst.labels
        found.append(stands)
    return found


def pgd(seeds):
    axes = Figure(figsize=(7, 4), layout="constrained").subplots()
    unit = deviations(data().split("train")).ravel()
    print("\nAn epsilon of 1 is {:.3g} V, {:.0f} W and {:.0f} var".format(*unit))
    print(f"\n| epsilon | {' | '.join(map(str, EPSILONS))} |")
    for name in SHIPPED:
        found = survivals(load_model(name), EPSILONS)
        print(f"| {name} | {' | '.join(map(share, found[1:]))} |", flush=True)
        low, high = 100 * np.transpose([wilson_interval(x.mean(), len(x)) for x in found])
        axes.plot([0, *EPSILONS], 100 * np.mean(found, axis=1), "o-", label=name)
        axes.fill_between([0, *EPSILONS], low, high, alpha=0.2)
    axes.set(xlabel="epsilon, in each channel's standard deviation", ylabel="accuracy, %")
    axes.secondary_xaxis("top", (lambda e: e * unit[1] / 1e3, lambda p: p * 1e3 / unit[1])).set(
        xlabel="the same in P, kW"
    )
    axes.grid(alpha=0.3)
    axes.legend()
    axes.figure.savefig(PLOT, dpi=110)


PARTS = (methods, networks, classical, ablations, paper, shipped, pgd)

if __name__ == "__main__":
    parts = {part.__name__: part for part in PARTS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--seeds", type=int, default=len(SEEDS))
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        parts[name](tuple(range(arguments.seeds)))
