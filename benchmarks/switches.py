"""Judge `switches` on whole records that it never saw, as `gridtwin diagnose` would.

python benchmarks/switches.py [--model FILE] [--seed N] [--records N] [REFERENCE_CASES_FOLDER]
"""

import argparse
import json
from collections import defaultdict
from itertools import chain, combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
from bench_drives import BENCHES, SWITCHES, bench_record
from timing.tables import table

from gridtwin.diagnosis.online.files import diagnose_record
from gridtwin.diagnosis.online.observer import ObserverSettings
from gridtwin.twin.io.channels import FileChannel
from gridtwin.twin.io.reading import read_recording
from gridtwin.twin.io.record import Record

CURRENTS = ("ia_a", "ib_a", "ic_a")
COUNTS = ("ends right", "ends unknown", "of those, named first", "ever blames a sound switch")
FAULTS = [[()], list(combinations(SWITCHES, 1)), list(combinations(SWITCHES, 2))]


class Outcome(NamedTuple):
    delay: float  # in cycles, from the last opening to the first right verdict
    ends_right: bool
    ends_unknown: bool
    was_named_first: bool  # if it ends unknown
    blames_a_sound_switch: bool

    @property
    def is_flawless(self):
        return self.ends_right and not self.blames_a_sound_switch


def as_record(t_s, currents):
    channels = [
        FileChannel(x, x, "A", currents[:, k], signal=x, number=k + 1)
        for k, x in enumerate(CURRENTS)
    ]
    return Record(Path("bench"), t_s, channels)


def judged(record, opens, period_s, observer):
    verdicts = diagnose_record(record, observer).changes
    right = [x for x in verdicts if set(x.switches) == set(opens) and x.state != "unknown"]
    blames = any(x.t_s < opens.get(switch, np.inf) for x in verdicts for switch in x.switches)
    delay = (right[0].t_s - max(opens.values())) / period_s if right and opens else np.nan
    is_unknown = verdicts[-1].state == "unknown"
    was_named_first = is_unknown and bool(right and opens)
    return Outcome(delay, verdicts[-1] in right, is_unknown, was_named_first, blames)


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
    results = defaultdict(list)
    for name, record, opens, period_s in cases:
        results[name].append(judged(record, opens, period_s, observer))
    row = table("records", "count", *COUNTS, "cycles to the right verdict: median, most")
    for name, records in results.items():
        delays, *hits = np.array(records).T
        delays = delays[np.isfinite(delays)]
        late = f"{np.median(delays):.1f}, {delays.max():.1f}" if len(delays) else ""
        row(name, len(records), *map(np.count_nonzero, hits), late)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--model", default="switches")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--records", type=int, default=60)
    asked = parser.parse_args()
    cases = chain(
        reference_cases(asked.folder) if asked.folder else (),
        healthy_steps(3 * asked.records, asked.seed),
        benches(asked.records, asked.seed),
    )
    report(cases, ObserverSettings(asked.model))
