"""The figures of docs/studies/synthesis.md: python benchmarks/synthesis.py [PART ... | TABLE]."""

import sys
from functools import cache
from pathlib import Path

import numpy as np
from comparison import SEEDS, over_seeds, run_parts
from timing.tables import table
from verdicts import many_runs, print_naming, with_last_event

from gridtwin.datasets import plan, simulate_dataset
from gridtwin.diagnosis.data.dataset import concatenate
from gridtwin.diagnosis.data.labelled import read_labelled
from gridtwin.diagnosis.synthesis import Synthesiser
from gridtwin.diagnosis.synthesis.assessment import (
    CLASSIFIERS,
    as_dataset,
    like,
    trained_and_tested,
)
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
TABLES = ("external", "internal")
MEASURES = ("ks", "wasserstein", "mmd", "correlation_error", "distance_ratio")
PER_CLASS, SCARCE_PER_CLASS = 500, 200
SCARCE_STEPS = 400


@cache
def tables(name):
    """Return the 80% that generators see, and 5,000 freshly simulated rows."""
    data = simulate_dataset(plan("pv_battery", settings={"table": name}))
    source = plan("pv_battery", cases=5000, seed=1, settings={"table": name})
    return data[data.rows["split"] != "test"], simulate_dataset(source, is_test=True)


def compare_generators(name, known, unseen, entries):
    def tstr(runs):
        each = (f"{np.mean([run[x]['accuracy'] for run in runs]):.3f}" for x in CLASSIFIERS)
        return over_seeds([run["mean"]["accuracy"] for run in runs], ".4f"), *each

    row = table(name, "TSTR", *CLASSIFIERS, *MEASURES)
    row("the real table", *tstr([trained_and_tested(known, unseen, seed) for seed in SEEDS]))
    for title, (method, settings, seeds) in entries.items():
        runs, figures = [], []
        for seed in SEEDS[:seeds]:
            generator = Synthesiser(method, **settings).fit(known.x, known.y, seed)
            drawn = as_dataset(generator.sample(PER_CLASS, seed), known)
            runs.append(trained_and_tested(drawn, unseen, seed))
            found = fidelity(like(generator, unseen, seed), unseen.x, known.x)
            figures.append(found["fidelity"] | found["copying"])
        means = (f"{np.mean([x[key] for x in figures]):.4f}" for key in MEASURES)
        row(title, *tstr(runs), *means)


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


def compare_gains(name, is_imbalanced):
    """Print macro F1 in percent, and what each generator adds to it on the same real rows."""
    known, unseen = tables(name)
    subsets = [kept_rows(known, is_imbalanced, np.random.default_rng(seed)) for seed in SEEDS]

    def f1(data, seed):
        scores = trained_and_tested(data, unseen, seed)
        return 100 * np.array([x["macro_f1"] for x in scores.values()])

    def show(title, runs, form):
        each = (f"{x:{form}}" for x in np.mean(runs, axis=0)[:-1])
        row(title, over_seeds([run[-1] for run in runs], form), *each)

    row = table(f"{name}, {'20:1' if is_imbalanced else 'ten a class'}", "mean", *CLASSIFIERS)
    alone = [f1(few, seed) for seed, few in enumerate(subsets)]
    show("real rows alone", alone, ".1f")
    for title, (method, settings, seeds) in {"oversampling": (None, {}, 3), **ENTRIES}.items():
        generator = method and Synthesiser(method, **settings | {"steps": SCARCE_STEPS})
        gains = [f1(topped_up(subsets[s], generator, s), s) - alone[s] for s in SEEDS[:seeds]]
        show(title, gains, "+.1f")


def full():
    for name in TABLES:
        compare_generators(name, *tables(name), ENTRIES | ABLATIONS)


def scarce():
    for name in TABLES:
        for is_imbalanced in (False, True):
            compare_gains(name, is_imbalanced)


def live():
    print_naming(["pv_battery"], with_last_event(many_runs("pv_battery_faults", 2000, 200, 10_000)))


def own_table(path):
    data = read_labelled(path)
    known, unseen = data[data.rows["split"] != "test"], data.split("test")
    entries = {title: (method, settings, 1) for title, (method, settings, _) in ENTRIES.items()}
    compare_generators(f"{path.name}, {len(data):,} rows", known, unseen, entries)


if __name__ == "__main__":
    if len(sys.argv) == 2 and Path(sys.argv[1]).is_file():
        own_table(Path(sys.argv[1]))
    else:
        run_parts(full, scarce, live)
