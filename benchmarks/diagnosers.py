"""Measure the figures of docs/datasets.md and docs/diagnosis.md.

python benchmarks/diagnosers.py [speed] [cigre] [baselines]
"""

import os
import re
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from comparison import cell, share
from speed import table

import gridtwin
from gridtwin.datasets import plan, simulate_dataset
from gridtwin.diagnosis import load_model, train
from gridtwin.diagnosis.baselines import METHODS
from gridtwin.diagnosis.observing import observe
from gridtwin.evaluation import fresh_tests, measure
from gridtwin.twin.scenario.events import SWITCHES

PAGE = Path(__file__).resolve().parents[1] / "docs" / "diagnosis.md"
CASES = 2000


def command(*arguments):
    """Run the command line; return its wall time, CPU time and peak memory in MB.

    The peak is never below this process's own, so `speed` runs first.
    """
    start = time.perf_counter()
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    line = [sys.executable, "-m", "gridtwin", *map(str, arguments)]
    _, status, used = os.wait4(os.posix_spawn(line[0], line, os.environ, file_actions=quiet), 0)
    assert status == 0, line
    cpu_s = used.ru_utime + used.ru_stime
    return f"{time.perf_counter() - start:.1f} s", f"{cpu_s:.1f} s", f"{used.ru_maxrss / 1e3:.0f}"


def speed():
    command("dataset", "four_inverters", "-n", 28, "-o", "warm")
    row = table("windows", "wall", "CPU", "peak memory, MB")
    for cases in (5600, 56000):
        line = "dataset", "four_inverters", "-n", cases, "-o", cases, "--workers", 1
        row(f"{cases:,}", *command(*line))


def cigre():
    row = table("command", "wall", "CPU")
    row("dataset", *command("dataset", "cigre.yaml", "--workers", 1)[:2])
    row("train", *command("train", "cigre.dataset")[:2])
    model = load_model("cigre.model")
    found = measure(model, fresh_tests(model, model.source, 1, CASES)["clean"])
    print("\naccuracy on fresh scenarios, %:", cell([found]))

    fault = {"inverter": {"choice": ["inv1", "inv2", "inv3"]}, "switches": {"choice": SWITCHES}}
    events = [{"type": "open_switch", "at_s": {"uniform": [0.06, 0.08]}, **fault}]
    delays_s, short = [], {"events": events, "duration_s": 0.15}
    for run in gridtwin.simulate_many("cigre.yaml", CASES, overrides=short):
        event, named = run.events[0], [v for v in observe(run, model) if v.fault][:1]
        is_right = [v.fault for v in named] == [f"{event.inverter} {event.switches[0]}"]
        delays_s.append(named[0].t_s - event.at_s if is_right else np.inf)
    print("named within 60 ms:", share(np.array(delays_s) <= 0.06))
    print(f"median delay: {1e3 * np.median(delays_s):.0f} ms")

    steps = [
        {"type": "load_step", "at_s": {"uniform": [k, k + 1]}, "scale": {"uniform": [0.7, 1.3]}}
        for k in range(20)
    ]
    states, long = [], {"events": steps, "duration_s": 20}
    for seed in range(0, 180, 20):
        for run in gridtwin.simulate_many("cigre.yaml", 20, seed, overrides=long):
            states += [verdict.state for verdict in observe(run, model)]
    counts = {state: states.count(state) for state in ("fault", "unknown")}
    print("in a healthy hour with a load step each second:", counts)


def baselines():
    data = simulate_dataset(plan("cigre.yaml", cases=1200))
    test = simulate_dataset(plan("cigre.yaml", cases=CASES, seed=1), is_test=True)
    row = table("method", "accuracy, %", "training, CPU", "one window")
    for method in METHODS:
        start = time.process_time()
        model = train(data, method)
        trained = time.process_time()
        for k in range(100):
            model.predict_proba(test.x[k : k + 1])
        times = f"{trained - start:.0f} s", f"{10 * (time.process_time() - trained):.2f} ms"
        row(method, cell([measure(model, test)]), *times)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("cigre.yaml").write_text(re.search(r"# cigre.yaml\n[^`]*", PAGE.read_text())[0])
        for name in sys.argv[1:] or ["speed", "cigre", "baselines"]:
            {"speed": speed, "cigre": cigre, "baselines": baselines}[name]()
