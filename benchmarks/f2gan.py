"""The figures of docs/models/f2gan.md: python benchmarks/f2gan.py [PART ...]."""

from functools import cache

import numpy as np
from comparison import SEEDS, over_seeds, run_parts
from timing.tables import table
from verdicts import many_runs, print_alarms, print_naming, with_last_event

import gridtwin
from gridtwin.datasets import plan, simulate_dataset
from gridtwin.datasets.recipes.three_ders import TEST_FAMILIES
from gridtwin.diagnosis import load_model, train
from gridtwin.diagnosis.data.classes import OTHER_FAULTS
from gridtwin.diagnosis.f2gan.figures import stage_figures

SHIPPED = ("f2gan", "gated_mixture")
# Stage 2 is the same whatever the detector, so the detectors take the quickest classifier.
DETECTORS = {
    "F2GAN": ("f2gan", {}),
    "gated mixture": ("gated_mixture", {}),
    "plain GAN": ("f2gan", {"detector": "gan"}),
    "Mahalanobis": ("f2gan", {"detector": "mahalanobis"}),
    "isolation forest": ("f2gan", {"detector": "isolation_forest"}),
    "one-class SVM": ("f2gan", {"detector": "one_class_svm"}),
}
STAGE_ONE = {
    "accuracy": "stage1_accuracy",
    "AUC": "stage1_auc",
    "faults passed": "stage1_passes_faults",
    **{family: f"stage1_rejects_{family}" for family in TEST_FAMILIES},
}
STAGE_TWO = {"faults named": "stage2_accuracy", "healthy rows passed": "gate_passes_healthy"}


@cache
def fresh():
    """Return real rows, three quarters of them faults, and forged rows."""
    sources = (
        plan("three_ders", cases=cases, seed=1, settings={"protocol": "paper", "forged": forged})
        for cases, forged in ((2700, []), (4000, list(TEST_FAMILIES)))
    )
    return [simulate_dataset(source, is_test=True) for source in sources]


def cells(models, columns):
    """Yield the models' means in percent; the first two add their spread and interval."""
    runs = [stage_figures(model, *fresh()) for model in models]
    for k, key in enumerate(columns.values()):
        values, lows, highs = 100 * np.array([run[key] for run in runs]).T
        interval = f"({lows.mean():.1f} to {highs.mean():.1f})"
        yield f"{over_seeds(values)} {interval}" if k < 2 else f"{values.mean():.1f}"


def stages():
    data = simulate_dataset(plan("three_ders", settings={"protocol": "paper"}))

    def trained(method, settings):
        return [train(data, method, seed, settings=settings) for seed in SEEDS]

    row = table("stage 1", *STAGE_ONE)
    for title, (method, settings) in DETECTORS.items():
        models = trained(method, {"classifier": "tree"} | settings)
        row(title, *cells(models, STAGE_ONE))
        if "GAN" in title:
            for model in models:  # as `faults_pass: null` leaves it, without training again
                model.stages["stage1"].threshold = 0.0
            row(f"{title}, D(x) > 0.5", *cells(models, STAGE_ONE))
    row = table("stage 2", *STAGE_TWO)
    for classifier in ("tree", "knn", "svm", "neural_network"):
        row(classifier, *cells(trained("gated_mixture", {"classifier": classifier}), STAGE_TWO))


def shipped():
    models, forged = {name: load_model(name) for name in SHIPPED}, fresh()[1]
    for title, columns in (("stage 1", STAGE_ONE), ("stage 2", STAGE_TWO)):
        row = table(title, *columns)
        for name, model in models.items():
            row(name, *cells([model], columns))
    row = table("flagged by the whole model", *TEST_FAMILIES, "a disturbance", "an open switch")
    families = forged.rows["attack"].to_numpy()
    for name, model in models.items():
        said = model.predict(forged.x)
        flagged = (f"{100 * np.mean(said[families == x] == 'forged'):.0f}" for x in TEST_FAMILIES)
        switches = ~np.isin(said, ["forged", "healthy", *OTHER_FAULTS])
        row(name, *flagged, np.isin(said, OTHER_FAULTS).sum(), switches.sum())


def live():
    print_naming(SHIPPED, with_last_event(many_runs("three_ders_faults", 2000, 200, 10_000)))
    print_alarms(SHIPPED, _healthy_hour())


def _healthy_hour():
    """Sixty minutes, a third of them islanded, with a step of all loads every five seconds."""
    rng = np.random.default_rng(0)
    for seed in range(60):
        steps = [
            {"type": "load_step", "at_s": t + rng.random(), "scale": rng.uniform(0.7, 1.3)}
            for t in range(1, 59, 5)
        ]
        events = [*steps, *([{"type": "island"}] if seed % 3 == 0 else [])]
        yield gridtwin.simulate({"extends": "three_ders", "duration_s": 60, "events": events}, seed)


if __name__ == "__main__":
    run_parts(shipped, stages, live)
