"""The duel with stakes, on three training seeds: python benchmarks/duel.py [PART ...]

train     Trains both sides for each seed, and prints how exploitable each is.
defence   Searches afresh against each defender and each fixed defence.
ppo       Trains PPO from nothing as the attacker, against the first defender.

Results are kept in --folder, and used again: delete it after changing the code.
"""

import argparse
import json
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch
from timing.tables import table

from gridtwin.agents import attack, evaluate, load_policy, train, train_duel
from gridtwin.agents.search.strongest import KINDS
from gridtwin.envs.tasks.duel.island import IslandDuel

SEEDS, FIRST_SEED = range(3), 1_000_000
# Episodes that are reported and searched. A short search can only flatter a fixed defence.
THOROUGH, BRIEF = (512, 4000), (32, 64)


def kept(path, work):
    if not path.exists():
        started = time.process_time()
        path.write_text(json.dumps(work() | {"cpu_s": time.process_time() - started}))
    return json.loads(path.read_text())


def policies(folder, seed):
    return [folder / f"{seed}.{role}.policy" for role in IslandDuel.roles]


def trained(folder, seed):
    def work():
        duellists = train_duel(seed)
        duellists.save(*policies(folder, seed))
        return duellists.report

    return kept(folder / f"{seed}.json", work)


def shown(score):
    return f"{score['mean']:.2f} ± {score['error']:.2f}"


def training(folder):
    row = table("seed", "the defender's exploitability", "the attacker's", "CPU time in s")
    for seed in SEEDS:
        report = trained(folder, seed)
        row(seed, *map(shown, report["exploitability"].values()), f"{report['cpu_s']:.0f}")


def attacked(folder, seed, name):
    """Every defence also meets the seed's trained attacker, which may be the strongest."""
    trained(folder, seed)
    attacker, defender = map(load_policy, policies(folder, seed))
    player, needs = IslandDuel.defences.get(name, (defender, {}))
    episodes, search = THOROUGH if name in ("trained", "the rule") else BRIEF
    first, rivals = FIRST_SEED * (seed + 1), {"trained": attacker}
    work = partial(attack, player, "Defend-v1", episodes, first, search, None, rivals, **needs)
    found = kept(folder / f"{seed} {name}.json", work)
    return [found["unattacked"], *(found["attacks"][x] for x in KINDS), found["rivals"]["trained"]]


def defence(folder):
    row = table("the trained defender against", "nobody", *KINDS, "the trained attacker")
    for seed in SEEDS:
        row(f"seed {seed}", *map(shown, attacked(folder, seed, "trained")))
    row = table("defence", "unattacked", "under its strongest attack", "by seed")
    for name in ("trained", *reversed(IslandDuel.defences)):
        means = np.array([[x["mean"] for x in attacked(folder, k, name)] for k in SEEDS])
        worst = means[:, 1:].max(axis=1)
        each = ", ".join(f"{x:.3g}" for x in worst)
        row(name, f"{means[:, 0].mean():.3g}", f"{worst.mean():.3g}", each)


def ppo(folder):
    def work():
        attacker = train("Attack-v1", 0, opponent=str(policies(folder, 0)[1]))
        return evaluate(attacker, episodes=THOROUGH[0], seed=FIRST_SEED)

    trained(folder, 0)
    table("attacker", "error")("PPO", shown(kept(folder / "ppo.json", work)["return"]))


if __name__ == "__main__":
    parts = {"train": training, "defence": defence, "ppo": ppo}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--folder", type=Path, default=Path("duel.training"))
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    arguments.folder.mkdir(exist_ok=True)
    for part in arguments.parts:
        parts[part](arguments.folder)
