"""The figures of docs/hardening.md: `python benchmarks/hardening.py FOLDER [SEEDS...]`.

Each seed is a full `gridtwin harden fomads` in FOLDER, so it can be stopped and resumed.
"""

import sys
import time
from pathlib import Path

import numpy as np

from gridtwin.agents.masking.playing import learned
from gridtwin.agents.masking.scripts import scripted
from gridtwin.hardening.outputs import write_outputs
from gridtwin.hardening.run import Run


def figures(folder: Path, seed: int) -> dict[str, float]:
    wall_s, cpu_s = time.perf_counter(), time.process_time()
    run = Run("fomads", folder, seed, {})
    result = write_outputs(run, run.results())
    wall_s, cpu_s = time.perf_counter() - wall_s, time.process_time() - cpu_s
    print(f"seed {seed}: {wall_s:.0f} s, {cpu_s:.0f} s of CPU; the script is {result['script']}")
    last, rounds, wins = run.plan.rounds, result["rounds"], result["attacker_win_rate"]
    searched = run.score(0, "random search", scripted(run.script(is_random=True)))
    longer = run.score(last, "four times the training", learned(run.attacker(last, effort=4)))
    return {
        "no attack, before": rounds[0]["against"]["none"]["win_rate"],
        "best script, before": wins["scripted"],
        "random search, before": searched["win_rate"],
        "learned, before": wins["before"],
        "no attack, after": rounds[last]["against"]["none"]["win_rate"],
        "the same script, after": rounds[last]["against"]["script"]["win_rate"],
        "the first attacker, after": rounds[last]["against"]["attacker 0"]["win_rate"],
        "a new attacker, after": wins["after"],
        "with four times the training": longer["win_rate"],
        **{f"clean accuracy, {when}": x for when, x in result["clean_accuracy"].items()},
    }


if __name__ == "__main__":
    folder, *seeds = sys.argv[1:]
    found = [figures(Path(folder, f"seed{x}"), int(x)) for x in seeds or (0, 1, 2)]
    for name in found[0]:
        values = 100 * np.array([x[name] for x in found])
        print(f"{name:30} {values.mean():6.2f}%  ({', '.join(f'{x:.2f}' for x in values)})")
