"""The figures of docs/studies/diagnosis.md: python benchmarks/diagnosers.py [PART ...]."""

import re
from contextlib import chdir
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from comparison import cell, run_parts
from timing.tables import table
from verdicts import many_runs, print_alarms, print_naming, with_last_event

from gridtwin.datasets import plan, simulate_dataset
from gridtwin.datasets.evaluation import measure
from gridtwin.diagnosis import train
from gridtwin.diagnosis.baselines import METHODS
from gridtwin.twin.components.inverter.events import SWITCHES

PAGE = Path(__file__).resolve().parents[1] / "docs" / "studies" / "diagnosis.md"
SCENARIO, MODEL, CASES = "cigre.yaml", "cigre.model", 2000
TIDY = {"world": False, "other_faults": False}


@cache
def fresh():
    return simulate_dataset(plan(SCENARIO, cases=CASES, seed=1, settings=TIDY), is_test=True)


def defaults():
    """What `gridtwin dataset` and `gridtwin train` make when given nothing but the scenario."""
    data = simulate_dataset(plan(SCENARIO, settings=TIDY))
    model = train(data)
    model.save(MODEL)
    found = measure(model, fresh())
    row = table("method", "scenarios", "windows", "fresh scenarios", "accuracy, %")
    row(model.name, data.source.cases, len(data), found["scenarios"], cell([found]))

    fault = {"inverter": {"choice": ["inv1", "inv2", "inv3"]}, "switches": {"choice": SWITCHES}}
    events = [{"type": "open_switch", "at_s": {"uniform": [0.06, 0.08]}, **fault}]
    faulty = {"events": events, "duration_s": 0.15}
    print_naming([MODEL], with_last_event(many_runs(SCENARIO, CASES, 200, overrides=faulty)))

    steps = [
        {"type": "load_step", "at_s": {"uniform": [k, k + 1]}, "scale": {"uniform": [0.7, 1.3]}}
        for k in range(20)
    ]
    healthy = {"events": steps, "duration_s": 20}
    print_alarms([MODEL], many_runs(SCENARIO, 180, 20, overrides=healthy))


def baselines():
    data = simulate_dataset(plan(SCENARIO, cases=1200, settings=TIDY))
    row = table("method", "accuracy, %")
    for method in METHODS:
        row(method, cell([measure(train(data, method), fresh())]))


if __name__ == "__main__":
    with TemporaryDirectory() as folder, chdir(folder):
        Path(SCENARIO).write_text(re.search(r"# cigre.yaml\n[^`]*", PAGE.read_text())[0])
        run_parts(defaults, baselines)
