"""Measure the probe's figures in docs/models/active_defence.md.

python benchmarks/probe.py [--only naming,elsewhere] [--runs N] [--shifts A,B]
"""

import argparse
from collections import Counter
from itertools import product

import numpy as np
from active_cases import USUAL, drawn, twin_of
from timing.tables import table

from gridtwin import Observer, TwinObserver
from gridtwin.twin.components.inverter.events import SWITCHES

SEEDS = (0, 1, 2)
ONSET_S, WITHIN_S = 0.35, 2.0
ENDS = "right", "set", "flagged", "none", "wrong"
OTHER_PLANTS = {"three_ders": "pcc", "ieee13_microgrid": "head", "campus": "pcc"}
EQUAL = {f"inverters.inv{k}.rating_va": 90e3 for k in range(1, 5)}
EQUAL |= {f"inverters.inv{k}.p_w": {"uniform": [18e3, 72e3]} for k in range(1, 5)}


def probed(template, draw, observer, until_s=ONSET_S + WITHIN_S - 0.02):
    """Return the twin after the time that is allowed, and the observer's verdicts."""
    live = TwinObserver(twin := twin_of(template, draw), observer)
    while twin.time_s < until_s:
        twin.advance(0.02)
        live.update()
    return twin, live.changes


def with_fault(tree, rng):
    unit = tree["inverters"][rng.integers(len(tree["inverters"]))]["name"]
    fault = {"type": "open_switch", "inverter": unit, "switches": [str(rng.choice(SWITCHES))]}
    tree |= {"events": [fault | {"at_s": ONSET_S - 0.02 * rng.random()}], "duration_s": 2.4}


def ending(verdict, fault):
    if verdict.under_attack:
        return "flagged"
    if not verdict.fault:
        return "none"
    if verdict.switches != list(fault.switches) or fault.inverter not in verdict.places:
        return "wrong"
    return "right" if len(verdict.places) == 1 else "set"


def naming(shifts, runs):
    row, observer = table("shift", *ENDS), Observer("fomads", probe=True)
    for shift in shifts:
        found = Counter()
        for seed in SEEDS:
            template, draws = drawn("four_inverters", shift, seed, runs, with_fault, EQUAL)
            for draw in draws:
                found[ending(probed(template, draw, observer)[1][-1], draw.scenario.events[0])] += 1
        row(shift, *(found[end] for end in ENDS))


class Accuser:
    """A model that has no ears: it names one switch in every inverter, whatever it is shown."""

    channels, window, least_share = ("ia_a",), 40, 0.01

    def __init__(self, scenario, switch="a+"):
        self.classes = ["healthy", *(f"{x.name} {switch}" for x in scenario.inverters)]

    def predict_proba(self, x):
        faults = len(self.classes) - 1
        return np.tile([0, *[1 / faults] * faults], (len(x), 1))


def elsewhere(shifts, runs):
    """The probe alone, on plants that it was not built on, from one sensor far from the fault."""

    def faulted_from_the_start(tree, rng):
        with_fault(tree, rng)
        tree["events"][0]["at_s"] = 0.01
        tree["inverters"] = [x | {"protection": False} for x in tree["inverters"]]

    row = table("plant", *ENDS)
    for plant, sensor in OTHER_PLANTS.items():
        found = Counter()
        for seed, shift in product(SEEDS, shifts):
            template, draws = drawn(plant, shift, seed, -(-runs // 8), faulted_from_the_start)
            for draw in draws:
                model = Accuser(draw.scenario, (fault := draw.scenario.events[0]).switches[0])
                observer = Observer(model, sensor=sensor, probe=True)
                found[ending(probed(template, draw, observer, WITHIN_S)[1][-1], fault)] += 1
        row(plant, *(found[end] for end in ENDS))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="naming,elsewhere")
    parser.add_argument("--shifts", default=",".join(USUAL))
    parser.add_argument("--runs", type=int, default=20, help="for each shift and seed")
    given = parser.parse_args()
    for part in given.only.split(","):
        globals()[part](given.shifts.split(","), given.runs)
