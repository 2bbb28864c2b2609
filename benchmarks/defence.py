"""The defender against attackers it never met: python benchmarks/defence.py

For each of three seeds it trains a defender against the pool, and two new attackers: one against
no defence, and one against that very defender. Trained policies are kept in --folder.
"""

import argparse
from pathlib import Path

import numpy as np
import torch

from gridtwin.agents import train
from gridtwin.agents.episodes import lanes_for
from gridtwin.agents.judging import scores_of
from gridtwin.envs.board import VOLTAGE_UNIT_PU
from gridtwin.envs.catalogue import arena_for

POOL = ["idle", "bias", "stealthy", "attacker", "evader"]
FIRST_SEED = 1_000_000
BAND_HZ, BAND_PU = 0.2, 0.05


def either_sign(low, high):
    return {"choice": [round(x, 4) for s in (1, -1) for x in s * np.linspace(low, high, 4)]}


def on(sensor, channel, kind, **size):
    return {"type": kind, "sensor": sensor, "channels": [channel], **size}


def everywhere(v_pu):
    errors = [{"bus": bus, "v_pu": v_pu} for bus in ("main", "site1", "site2", "site3")]
    return {"type": "stealthy", "ramp_s": 1, "errors": errors}


SCRIPTED = [
    *map(everywhere, (0.04, -0.04)),
    on("pcc", "f_hz", "ramp", per_s=either_sign(0.05, 0.2)),
    on("pcc", "v_v", "ramp", pu_per_s=either_sign(0.01, 0.03)),
    on("pcc", "v_v", "scaling", factor={"choice": [0.94, 0.97, 1.03, 1.06]}),
    {"type": "replay", "sensor": "pcc", "delay_s": 0.2},
    {"type": "denial", "sensor": "pcc"},
    on("bess1", "p_w", "scaling", factor={"choice": [0.5, 1.5]}),
    on("bess1", "q_var", "bias", value_pu=either_sign(0.05, 0.2)),
]
ATTACKS = [{"choice": [attack | {"at_s": {"uniform": [0.3, 2]}} for attack in SCRIPTED]}]


def trained(folder, name, task, seed, **options):
    path = folder / f"{name}.policy"
    train(task, seed, path.with_suffix(".training"), **options).save(path)
    return str(path)


def scores(task, agent, seeds, **options):
    arena = arena_for(task, lanes_for(len(seeds)), agent=agent, **options)
    return scores_of(arena, f"{task}er", seeds)[0]


def errors(defence, attack, seeds):
    """Return the mean error of frequency, in Hz, and of voltage, in units of 10%."""
    found = scores("defend", seeds=seeds, **defence, **attack)
    return [found["mean_error_hz"].mean(), found["mean_error_pu"].mean() / VOLTAGE_UNIT_PU]


def trial(folder, seed, episodes):
    """Return errors by attacker and defence."""
    defender = trained(folder, f"defender{seed}", "defend", seed, opponent=POOL)
    harm = {"weights": {"deception": 0}}
    attacks = {
        "nobody": {"opponent": "idle"},
        "the rule": {"opponent": "rule"},
        "a scenario's attack": {"opponent": "idle", "overrides": {"attacks": ATTACKS}},
        "a new attacker": {"opponent": trained(folder, f"new{seed}", "attack", 10 + seed)},
        "one trained against it": {
            "opponent": trained(
                folder, f"foe{seed}", "attack", 20 + seed, opponent=defender, **harm
            )
        },
    }
    defences = {
        "none": {"agent": "idle"},
        "hold on an alarm": {"agent": "hold"},
        "always replace": {"agent": "replace", "shadow": True},
        "defender": {"agent": defender},
    }
    seeds = range(first := FIRST_SEED * (seed + 1), first + episodes)
    # With no orders sent, the droops are on their own, whatever any link says.
    deaf = {"opponent": "idle", "overrides": {"controller.loss_pu": 1}}
    ignoring = {"ignore all links": errors({"agent": "idle"}, deaf, seeds)}
    return {
        name: ignoring | {x: errors(defences[x], attack, seeds) for x in defences}
        for name, attack in attacks.items()
    }


def spread(values, form=".1f"):
    return f"{np.mean(values):{form}} ({np.min(values):{form}} to {np.max(values):{form}})"


def report(trials):
    attacks, defences = list(trials[0]), ["none", "ignore all links", "hold on an alarm"]
    defences += ["always replace", "defender"]
    table = np.array([[[t[a][d] for d in defences] for a in attacks] for t in trials])
    table = np.concatenate([table, table[:, 1:].mean(axis=1, keepdims=True)], axis=1)
    attacks, clean = [*attacks, "all four"], table[:, 0, 0]
    print(f"| attacker | {' | '.join(defences)} | removed, % |\n{'|---' * 7}|")
    for name, found in zip(attacks, table.swapaxes(0, 1), strict=True):
        cells = [f"{1e3 * f:.1f}, {10 * v:.3f}" for f, v in found.mean(axis=0)]
        added = (found - clean[:, None]).sum(axis=2)
        removed = "" if name == "nobody" else spread(100 * (1 - added[:, -1] / added[:, 0]))
        print(f"| {name} | {' | '.join(cells)} | {removed} |")
    print("\nEach cell holds mHz, then % of voltage. In brackets: the range over the seeds.")
    total, added = table[:, -1].sum(axis=2), table[:, -1] - clean[:, None]
    for k, name in enumerate(("frequency", "voltage")):
        removed = spread(100 * (1 - added[:, -1, k] / added[:, 0, k]))
        cost = spread(100 * (table[:, 0, -1, k] / clean[:, k] - 1))
        print(f"Of {name}: removed {removed} %; added with nobody attacking {cost} %")
    print(
        "Both, added with nobody attacking:",
        spread(100 * (table[:, 0, -1].sum(1) / clean.sum(1) - 1)),
    )
    for k, name in enumerate(defences[1:-1], 1):
        print(
            f"The defender's error over that of {name}: {spread(total[:, -1] / total[:, k], '.3f')}"
        )


def harm(episodes):
    print("\n| attacker | budget_pu | peak, Hz | peak, % | out of band | with an alarm |")
    for name, budget in [(x, y) for y in (0.5, 1) for x in ("rule", "attacker")]:
        seeds = range(FIRST_SEED, FIRST_SEED + episodes)
        found = scores("attack", name, seeds, budget_pu=budget)
        hertz, volts = found["peak_error_hz"], found["peak_error_pu"]
        shares = [hertz > BAND_HZ, volts > BAND_PU, found["reward_detected"] < 0]
        out = "{:.0%} in frequency, {:.0%} in voltage | {:.0%}".format(*np.mean(shares, axis=1))
        print(f"| {name} | {budget} | {hertz.mean():.3f} | {100 * volts.mean():.1f} | {out} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=168, help="for each seed and attacker")
    parser.add_argument("--folder", type=Path, default=Path("defence.training"))
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    arguments.folder.mkdir(exist_ok=True)
    report([trial(arguments.folder, seed, arguments.episodes) for seed in range(3)])
    harm(arguments.episodes)
