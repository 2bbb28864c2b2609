"""The figures of docs/studies/hardening.md: `python benchmarks/hardening.py FOLDER [PARTS...]`.

`fomads` hardens that model, and `ship` also makes the results `fomads_hardened` and `masker`.
`attacks` searches three times for attacks on `fomads_hardened`. The name of a scenario trains and
hardens a model of it. Runs in FOLDER can be stopped and resumed.
"""

import shutil
import sys
import time
from pathlib import Path

from timing.tables import table

from gridtwin.datasets.generation import plan, simulate_dataset
from gridtwin.diagnosis import train
from gridtwin.diagnosis.core.diagnoser import shipped_models
from gridtwin.envs.core.threat import Threat
from gridtwin.envs.policies.policy import shipped_policies
from gridtwin.hardening import harden
from gridtwin.hardening.environment import opponents
from gridtwin.hardening.judging import attack_table, judge_afresh, remarks
from gridtwin.hardening.outputs import headline

SEEDS, EPISODES = (1, 2, 3), 1500


def hardened(model, folder, **settings):
    cpu_s = time.process_time()
    result = harden(model, folder, **settings)
    print(f"\n{folder.name}, in {time.process_time() - cpu_s:.0f} s of CPU:", *headline(result))
    for judgement in result["rounds"]:
        show(judgement)
    return result


def ship(folder):
    if (result := hardened("fomads", folder))["worse"]:
        sys.exit("Nothing was shipped.")
    shutil.copy(result["hardened"], shipped_models()["fomads_hardened"])
    shutil.copy(folder / "rounds" / "attacker-0.policy", shipped_policies()["masker"])


def show(judgement):
    heading, *rows = attack_table(judgement, intervals=True)
    row = table(*heading)
    for cells in rows:
        row(*cells)
    print(*remarks(judgement), sep="\n", flush=True)


def attacks():
    observer, recipe = opponents("fomads_hardened")
    for seed in SEEDS:
        show(judge_afresh(observer, recipe, Threat(), EPISODES, seed)[0])


def other_plant(scenario, folder):
    if not (model := folder / f"{scenario}.model").exists():
        folder.mkdir(parents=True, exist_ok=True)
        train(simulate_dataset(plan(scenario, "general", cases=2000))).save(model)
    hardened(model, folder / scenario, quick=True)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    for part in sys.argv[2:] or ["fomads", "attacks", "campus", "ieee13_microgrid"]:
        if part == "fomads":
            hardened(part, folder / part)
        elif part == "ship":
            ship(folder / "fomads")
        elif part == "attacks":
            attacks()
        else:
            other_plant(part, folder)
