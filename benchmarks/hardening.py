"""The figures of docs/studies/hardening.md: `python benchmarks/hardening.py FOLDER [SEEDS...]`.

Each seed is a full `gridtwin harden fomads` in FOLDER, so it can be stopped and resumed.
"""

import sys
import time
from pathlib import Path

import numpy as np
from timing.tables import table

from gridtwin.agents.search.masking import learned
from gridtwin.agents.search.scripts import scripted
from gridtwin.hardening import harden
from gridtwin.hardening.run import HardeningRun


def timed(folder, seed):
    cpu_s = time.process_time()
    result = harden("fomads", folder, seed)
    print(f"seed {seed}: {time.process_time() - cpu_s:.0f} s of CPU; {result['attacker_win_rate']}")
    print(f"  before: {result['script']}\n  after: {result['new_script']}", flush=True)
    return result


def figures(folder, seed, result):
    run = HardeningRun("fomads", folder, seed, {})
    last, rounds, wins = run.plan.rounds, result["rounds"], result["attacker_win_rate"]
    searched = run.score(0, "random search", scripted(run.script(is_random=True)))
    longer = run.score(last, "four times the training", learned(run.attacker(last, effort=4)))
    return {
        "no attack, before": rounds[0]["against"]["none"]["win_rate"],
        "best script, before": wins["scripted"],
        "random search, before": searched["win_rate"],
        "learned, before": wins["before"],
        "learned, as a share of the best script": wins["before"] / wins["scripted"],
        "no attack, after": rounds[last]["against"]["none"]["win_rate"],
        "the same script, after": rounds[last]["against"]["script"]["win_rate"],
        "a script tuned afresh, after": rounds[last]["against"]["new script"]["win_rate"],
        "the first attacker, after": rounds[last]["against"]["attacker 0"]["win_rate"],
        "a new attacker, after": wins["after"],
        "the strongest of those, after": result["worst_win_rate_after"],
        "a new attacker, as a share of before": wins["after"] / wins["before"],
        "with four times the training": longer["win_rate"],
        **{f"clean accuracy, {when}": x for when, x in result["clean_accuracy"].items()},
    }


if __name__ == "__main__":
    folder, seeds = sys.argv[1], sys.argv[2:] or ["0", "1", "2"]
    runs = [(Path(folder, f"seed{x}"), int(x)) for x in seeds]
    results = [timed(*run) for run in runs]
    found = [figures(*run, result) for run, result in zip(runs, results, strict=True)]
    row = table("%", "mean", *(f"seed {x}" for x in seeds))
    for name in found[0]:
        values = 100 * np.array([x[name] for x in found])
        row(name, *(f"{x:.1f}" for x in (values.mean(), *values)))
