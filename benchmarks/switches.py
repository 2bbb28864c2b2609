"""Judge `switches` on whole records that it never saw, as `gridtwin diagnose` would.

switches.py [--model FILE] [--seed N] [--records N] [REFERENCE_CASES_FOLDER]
"""

import argparse
import json
import time
from itertools import combinations
from pathlib import Path

import numpy as np
from bench_drives import BENCHES, SWITCHES, bench_record

from gridtwin.diagnosis.files import diagnose_record
from gridtwin.diagnosis.observer import Observer
from gridtwin.twin.recording.channels import Channel
from gridtwin.twin.recording.reading import read_recording
from gridtwin.twin.recording.record import Record

CURRENTS = ("ia_a", "ib_a", "ic_a")
FAULTS = [[()], list(combinations(SWITCHES, 1)), list(combinations(SWITCHES, 2))]


def as_record(t_s, currents):
    channels = [
        Channel(x, x, "A", currents[:, k], signal=x, number=k + 1) for k, x in enumerate(CURRENTS)
    ]
    return Record(Path("bench"), t_s, channels)


def judged(record, opens, period_s, observer):
    """Return whether the last verdict is right, whether a sound switch was ever named, and the
    cycles from the last opening to the first right verdict."""
    verdicts = diagnose_record(record, observer).changes
    right = [x for x in verdicts if set(x.switches) == set(opens) and x.state != "unknown"]
    blames = any(x.t_s < opens.get(switch, np.inf) for x in verdicts for switch in x.switches)
    delay = (right[0].t_s - max(opens.values())) / period_s if right and opens else np.nan
    return verdicts[-1] in right, blames, delay, verdicts[-1].state == "unknown"


def benches(count, seed):
    """Yield records that are healthy, or have one or two open switches, in turn."""
    rng = np.random.default_rng(seed)
    for bench in BENCHES:
        for k in range(count):
            switches = FAULTS[k % 3][rng.integers(len(FAULTS[k % 3]))]
            t_s, currents, opens, period_s = bench_record(bench, switches, rng)
            yield bench, as_record(t_s, currents), opens, period_s


def healthy_steps(count, seed):
    """Yield sinusoids of 1 Hz to 1 kHz and 1 mA to 10 kA that step in size, frequency and phase."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        period_s, points = 10 ** rng.uniform(-3, 0), 10 ** rng.uniform(1.3, 2.6)
        cycles = np.arange(0, 20, 1 / points)
        is_late = cycles > rng.uniform(5, 10)
        size, pace = 10 ** rng.uniform(-1, 1), 2 ** rng.uniform(-1, 1)
        angle = 2 * np.pi * np.cumsum(np.where(is_late, pace, 1)) / points
        angle = (angle + is_late * rng.uniform(-np.pi, np.pi)) * rng.choice([-1, 1])
        wave = np.cos(angle[:, None] - 2 * np.pi / 3 * np.arange(3))
        wave = np.where(is_late, size, 1)[:, None] * wave + rng.normal(0, 0.005, wave.shape)
        record = as_record(cycles * period_s, 10 ** rng.uniform(-3, 4) * wave)
        yield "healthy steps", record, {}, period_s


def reference_cases(folder):
    for path in sorted(folder.glob("*/case.json")):
        if (case := json.loads(path.read_text()))["type"] == "bridge":
            opens = {item["switch"]: item["time_s"] for item in case["open_switches"]}
            record = read_recording(path.with_name("reference.csv"))
            yield "ngspice bridges", record, opens, 1 / case["f_hz"]


def report(cases, observer):
    results, cpu_s, recorded_s = {}, 0.0, 0.0
    for name, record, opens, period_s in cases:
        start = time.process_time()
        results.setdefault(name, []).append(judged(record, opens, period_s, observer))
        cpu_s, recorded_s = cpu_s + time.process_time() - start, recorded_s + record.duration_s
    for name, rows in results.items():
        right, blames, delays, unknown = np.array(rows).T
        late = np.nanquantile(delays, [0.5, 1]) if np.isfinite(delays).any() else None
        counts = f"{len(rows)} | {right.sum():.0f} | {unknown.sum():.0f} | {blames.sum():.0f}"
        print(f"| {name} | {counts} | {'' if late is None else '{:.1f}, {:.1f}'.format(*late)} |")
    return recorded_s / cpu_s


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--model", default="switches")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--records", type=int, default=60)
    asked = parser.parse_args()
    watcher = Observer(asked.model)
    print("| records | count | right | unknown | blame a sound switch | cycles: median, most |")
    print("|---|---|---|---|---|---|")
    if asked.folder:
        report(reference_cases(asked.folder), watcher)
    report(healthy_steps(3 * asked.records, asked.seed), watcher)
    pace = report(benches(asked.records, asked.seed), watcher)
    print(f"\nThe benches were diagnosed at {pace:.0f} times real time, in CPU time.")
