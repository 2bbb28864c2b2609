"""Generators compared: python benchmarks/synthesis.py [full] [scarce] [speed] [live] [TABLE]."""

import sys
import time
from functools import cache

import numpy as np
from comparison import SEEDS
from f2gan import live

from gridtwin.datasets import plan, simulate_dataset
from gridtwin.diagnosis.dataset import concatenate
from gridtwin.diagnosis.labelled import read_labelled
from gridtwin.diagnosis.synthesis import Synthesiser
from gridtwin.diagnosis.synthesis.assessment import as_dataset, like, trained_and_tested
from gridtwin.diagnosis.synthesis.fidelity import fidelity

# title: generator, settings, and how many seeds it gets
ENTRIES = {
    "F2GAN": ("f2gan", {}, 3),
    "CGAN": ("cgan", {}, 1),
    "WGAN-GP": ("wgan_gp", {}, 1),
    "TVAE": ("tvae", {}, 1),
    "mixture": ("mixture", {}, 1),
}
ABLATIONS = {
    "F2GAN, the paper's scaling": ("f2gan", {"space": "range", "generator_rate": 1}, 3),
    "CGAN, the paper's scaling": ("cgan", {"space": "range", "generator_rate": 1}, 1),
    "F2GAN, untrained": ("f2gan", {"steps": 1}, 1),
}
PER_CLASS, SCARCE_PER_CLASS = 500, 200
SCARCE_STEPS = 400


@cache
def tables(name):
    """Return the 80% that generators see, and 5,000 freshly simulated rows."""
    data = simulate_dataset(plan("pv_battery", settings={"table": name}))
    source = plan("pv_battery", cases=5000, seed=1, settings={"table": name})
    return data[data.rows["split"] != "test"], simulate_dataset(source, is_test=True)


def cell(values, form=".4f"):
    spread = f" ± {np.std(values, ddof=1):{form.strip('+')}}" if len(values) > 1 else ""
    return f"{np.mean(values):{form}}{spread}"


def show(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def compare_generators(known, unseen, entries):
    def tstr(runs):
        each = [f"{np.mean([run[name]['accuracy'] for run in runs]):.3f}" for name in runs[0]]
        return cell([run["mean"]["accuracy"] for run in runs]), *each[:-1]

    measures = ("ks", "wasserstein", "mmd", "correlation_error", "distance_ratio")
    show("rows from", "seeds", "TSTR", "tree", "KNN", "SVM", "network", *measures)
    show("the real table", len(SEEDS), *tstr([trained_and_tested(known, unseen, s) for s in SEEDS]))
    for title, (method, settings, seeds) in entries.items():
        runs, figures = [], []
        for seed in SEEDS[:seeds]:
            generator = Synthesiser(method, **settings).fit(known.x, known.y, seed)
            drawn = as_dataset(generator.sample(PER_CLASS, seed), known)
            runs.append(trained_and_tested(drawn, unseen, seed))
            found = fidelity(like(generator, unseen, seed), unseen.x, known.x)
            figures.append(found["fidelity"] | found["copying"])
        means = (f"{np.mean([x[key] for x in figures]):.4f}" for key in measures)
        show(title, seeds, *tstr(runs), *means)


def kept_rows(known, is_imbalanced, rng):
    """Ten rows of each class; or all the rows of half the classes, and a twentieth of the rest."""
    classes = rng.permutation(np.unique(known.y))
    kept = []
    for k, label in enumerate(classes):
        own = rng.permutation(np.flatnonzero(known.y == label))
        kept.append(own[: (len(own) // 20 if k % 2 else len(own)) if is_imbalanced else 10])
    return known[np.concatenate(kept)]


def topped_up(few, generator, seed):
    """Return the real rows with enough others to fill each class; with no generator, repeats."""
    lacking = dict(enumerate(SCARCE_PER_CLASS - np.bincount(few.y)))
    if generator is None:
        repeats = [np.resize(np.flatnonzero(few.y == label), n) for label, n in lacking.items()]
        return concatenate([few, few[np.concatenate(repeats)]])
    drawn = generator.fit(few.x, few.y, seed).sample(lacking, seed)
    return concatenate([few, as_dataset(drawn, few)])


def scarce(known, unseen, is_imbalanced):
    """Print macro F1 in percent, and what each generator adds to it on the same real rows."""
    subsets = [kept_rows(known, is_imbalanced, np.random.default_rng(seed)) for seed in SEEDS]

    def f1(data, seed):
        scores = trained_and_tested(data, unseen, seed)
        return 100 * np.array([x["macro_f1"] for x in scores.values()])

    alone = [f1(few, seed) for seed, few in enumerate(subsets)]
    show("real rows alone", cell([x[-1] for x in alone], ".1f"), np.mean(alone, 0)[:-1].round(1))
    for title, (method, settings, seeds) in {"oversampling": (None, {}, 3), **ENTRIES}.items():
        generator = method and Synthesiser(method, **settings | {"steps": SCARCE_STEPS})
        gains = [f1(topped_up(subsets[s], generator, s), s) - alone[s] for s in SEEDS[:seeds]]
        show(title, cell([x[-1] for x in gains], "+.1f"), np.mean(gains, 0)[:-1].round(1))


def speed():
    known, unseen = tables("external")
    rows = concatenate([known, unseen])
    for count in (6000, 60_000):
        picked = np.resize(np.arange(len(rows)), count)
        x = rows.x[picked] * np.random.default_rng(0).normal(1, 1e-3, rows.x[picked].shape)
        start = time.process_time()
        generator = Synthesiser().fit(x, rows.y[picked])
        fitted = time.process_time()
        drawn = len(generator.sample(33_334)[1])
        print(f"fitted {count:,} rows in {fitted - start:.1f} s of CPU;", end=" ")
        print(f"drew {drawn:,} in {time.process_time() - fitted:.1f} s", flush=True)


def main(part):
    if part == "full":
        for name in ("external", "internal"):
            print(name)
            compare_generators(*tables(name), ENTRIES | ABLATIONS)
    elif part == "scarce":
        for name in ("external", "internal"):
            for is_imbalanced in (False, True):
                print(name, "20:1" if is_imbalanced else "ten rows a class")
                scarce(*tables(name), is_imbalanced)
    elif part == "speed":
        speed()
    elif part == "live":
        live(["pv_battery"], "pv_battery_faults")
    else:
        data = read_labelled(part)
        known, unseen = data[data.rows["split"] != "test"], data.split("test")
        compare_generators(known, unseen, {k: (*x[:2], 1) for k, x in ENTRIES.items()})


if __name__ == "__main__":
    for part in sys.argv[1:] or ["full", "scarce", "speed", "live"]:
        main(part)
