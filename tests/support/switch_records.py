"""Records that the model `switches` never saw, and how its verdicts on them are judged."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
from reference_cases import CASES

from gridtwin.diagnosis.online.files import diagnose_record
from gridtwin.twin.io.channels import FileChannel
from gridtwin.twin.io.reading import read_recording
from gridtwin.twin.io.record import Record

CURRENTS = ("ia_a", "ib_a", "ic_a")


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


def ngspice_bridges(folder=CASES):
    for path in sorted(folder.glob("*/case.json")):
        if (case := json.loads(path.read_text()))["type"] == "bridge":
            opens = {item["switch"]: item["time_s"] for item in case["open_switches"]}
            record = read_recording(path.with_name("reference.csv"))
            yield "ngspice bridges", record, opens, 1 / case["f_hz"]
