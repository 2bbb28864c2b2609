"""Two-stage F2GAN on three_ders: python benchmarks/f2gan.py [stages] [shipped] [live]."""

import sys
import time
from collections import defaultdict

import numpy as np
from comparison import SEEDS, share

import gridtwin
from gridtwin.datasets import plan, simulate_dataset
from gridtwin.datasets.three_ders import TEST_FAMILIES
from gridtwin.diagnosis import load_model, train
from gridtwin.diagnosis.f2gan.figures import stage_figures
from gridtwin.diagnosis.observing import observe, panel_for, take_part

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
STAGE_ONE = [
    "stage1_accuracy",
    "stage1_auc",
    "stage1_passes_faults",
    *(f"stage1_rejects_{family}" for family in TEST_FAMILIES),
]


def fresh(cases, **settings):
    source = plan("three_ders", cases=cases, seed=1, settings={"protocol": "paper"} | settings)
    return simulate_dataset(source, is_test=True)


def row(title, runs, keys):
    """Each cell is the seeds' mean in percent; the first two add their spread and interval."""
    cells = []
    for k, key in enumerate(keys):
        values = 100 * np.array([run[key] for run in runs])
        mean, low, high = values.mean(axis=0)
        spread = f" ± {values[:, 0].std(ddof=1):.1f}" if len(runs) > 1 else ""
        cells.append(f"{mean:.1f}{spread} ({low:.1f} to {high:.1f})" if k < 2 else f"{mean:.1f}")
    print(f"| {' | '.join([title, *cells])} |", flush=True)


def stages(real, forged):
    data = simulate_dataset(plan("three_ders", settings={"protocol": "paper"}))

    def trained(method, settings):
        return [train(data, method, seed, settings=settings) for seed in SEEDS]

    def show(title, models, keys):
        row(title, [stage_figures(model, real, forged) for model in models], keys)

    print(*STAGE_ONE)
    for title, (method, settings) in DETECTORS.items():
        show(title, models := trained(method, {"classifier": "tree"} | settings), STAGE_ONE)
        if "GAN" in title:
            for model in models:  # as `faults_pass: null` leaves it, without training again
                model.stages["stage1"].threshold = 0.0
            show(f"{title}, D(x) > 0.5", models, STAGE_ONE)
    print(*(keys := ["stage2_accuracy", "gate_passes_healthy"]))
    for classifier in ("tree", "knn", "svm", "neural_network"):
        show(classifier, trained("gated_mixture", {"classifier": classifier}), keys)


def shipped(real, forged):
    families = forged.rows["attack"].to_numpy()
    for name in SHIPPED:
        model = load_model(name)
        figures = [stage_figures(model, real, forged)]
        row(name, figures, STAGE_ONE)
        row(name, figures, ["stage2_accuracy", "gate_passes_healthy"])
        said = model.predict(forged.x)
        flagged, named = said == "forged", ~np.isin(said, ["forged", "healthy"])
        shares = (f"{x} {flagged[families == x].mean():.1%}" for x in TEST_FAMILIES)
        print("flagged as forged:", *shares, f"; named as a fault: {named.sum()} of {len(named)}")
        window = np.ones((1, len(model.spec.channels), model.spec.window), np.float32)
        rows, start = real.x[real.y > 0][:1000, None], time.process_time()
        for x in rows:
            model.checked(window), model.predict_proba(x), model.forged_proba(x)
        print(f"{(time.process_time() - start) / len(rows) * 1e3:.2f} ms of CPU a faulty window")


def live(models, scenario, runs=2000):
    """Print how often observers name the scenario's fault, which is its last scheduled event."""
    found = defaultdict(list)
    for seed in range(10_000, 10_000 + runs, 200):
        for run in gridtwin.simulate_many(scenario, 200, seed):
            event = run.scenario.events[-1]
            if event.type == "open_switch":
                truth = f"{event.inverter} {' '.join(event.switches)}"
            else:
                truth = f"{event.line} {event.phases}"
            verdicts = observe(run, list(models))
            for name in models:
                own = [v for v in verdicts if v.observer == name]
                right = [v for v in own if sorted(v.fault or "") == sorted(truth)]
                found[name, "in 60 ms"].append(bool(right) and right[0].t_s <= event.at_s + 0.06)
                found[name, "last verdict right"].append(own[-1] in right)
                found[name, "flagged as an attack"].append(any(v.under_attack for v in own))
    for key, hits in found.items():
        print(*key, f"{sum(hits)} of {len(hits)}, {share(hits)}", flush=True)


def healthy_hour():
    """Sixty minutes, a third of them islanded, with a step of all loads every five seconds."""
    alarms, rng = defaultdict(int), np.random.default_rng(0)
    for seed in range(60):
        steps = [
            {"type": "load_step", "at_s": t + rng.random(), "scale": rng.uniform(0.7, 1.3)}
            for t in range(1, 59, 5)
        ]
        events = [*steps, *([{"type": "island"}] if seed % 3 == 0 else [])]
        scenario, panel = {"extends": "three_ders", "duration_s": 60, "events": events}, None
        for part in gridtwin.simulate_in_parts(scenario, seed):
            panel = panel or panel_for(part, list(SHIPPED))
            for verdict in take_part(panel, part):
                alarms[verdict.observer] += verdict.state != "healthy" or verdict.under_attack
    print("verdicts other than healthy in an hour:", dict(alarms))


if __name__ == "__main__":
    parts = sys.argv[1:] or ["stages", "shipped", "live"]
    if {"stages", "shipped"} & set(parts):
        tests = fresh(2700), fresh(4000, forged=list(TEST_FAMILIES))
        for part in (stages, shipped):
            if part.__name__ in parts:
                part(*tests)
    if "live" in parts:
        live(SHIPPED, "three_ders_faults")
        healthy_hour()
