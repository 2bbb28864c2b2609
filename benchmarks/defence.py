"""The defender against attackers it never met: python benchmarks/defence.py [PART ...]

defence   For each of three seeds, trains a defender against the pool, and two new attackers: one
          against no defence, and one against that very defender.
verdicts  Trains the first defender again, with and without an observer's verdicts and the shadow.
harm      What the shipped attacker does to an undefended island.

Trained policies are kept in --folder, and used again: delete it after changing the code.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from timing.tables import table

from gridtwin.agents import train
from gridtwin.agents.evaluation.episodes import lanes_for
from gridtwin.agents.evaluation.judging import scores_of
from gridtwin.envs.core.building import core_for
from gridtwin.envs.core.signal_table import VOLTAGE_UNIT_PU

POOL = ["idle", "bias", "stealthy", "erratic", "erratic", "erratic", "attacker", "evader"]
FIRST_SEED, STEPS = 1_000_000, 200
BAND_HZ, BAND_PU = 0.2, 0.05
OBSERVER = "f2gan"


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
UNTRAINED = {
    "nobody": {"opponent": "idle"},
    "the rule": {"opponent": "rule"},
    "a scenario's attack": {"opponent": "idle", "overrides": {"attacks": ATTACKS}},
}


def trained(folder, name, task, seed, **options):
    path = folder / f"{name}.policy"
    if not path.exists():
        train(task, seed, path.with_suffix(".training"), **options).save(path)
    return str(path)


def scores(task, agent, seeds, **options):
    core = core_for(task, lanes_for(len(seeds)), agent=agent, **options)
    return scores_of(core, f"{task}er", seeds)[0]


def errors(defence, attack, seeds):
    """Return the mean error of frequency, in Hz, and of voltage, in units of 10%, then the share
    of all links that were honest and distrusted."""
    found = scores("defend", seeds=seeds, weights={"false_alarm": 1 / STEPS}, **defence, **attack)
    keys = ("mean_error_hz", "mean_error_pu", "reward_false_alarm")
    return np.abs([found[key].mean() for key in keys]) / [1, VOLTAGE_UNIT_PU, 1]


def trial(folder, seed, episodes):
    """Return errors by attacker and defence."""
    defender = trained(folder, f"defender{seed}", "defend", seed, opponent=POOL)
    harm = {"weights": {"deception": 0}}
    attacks = UNTRAINED | {
        "a new attacker": {"opponent": trained(folder, f"new{seed}", "attack", 10 + seed)},
        "one trained against it": {
            "opponent": trained(
                folder, f"foe{seed}", "attack", 20 + seed, opponent=defender, **harm
            )
        },
    }
    defences = {
        "no defence": {"agent": "idle"},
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


def error_tables(attacks, defences, found):
    """Print a table for frequency and one for voltage, of errors over (attacker, defence)."""
    kinds = ("frequency error in mHz", 1e3, ".1f"), ("voltage error in %", 10, ".3f")
    for k, (title, gain, form) in enumerate(kinds):
        row = table(f"{title}, by attacker", *defences)
        for name, own in zip(attacks, found, strict=True):
            row(name, *(f"{gain * x[k]:{form}}" for x in own))


def defence(folder, episodes):
    trials = [trial(folder, seed, episodes) for seed in range(3)]
    attacks, defences = [*trials[0], "all four"], list(trials[0]["nobody"])
    found = np.array([[list(row.values()) for row in each.values()] for each in trials])
    found = np.concatenate([found, found[:, 1:].mean(axis=1, keepdims=True)], axis=1)
    wrong, distrusted = found[..., :2], found[..., 2]  # over (seed, attacker, defence)
    none, clean = defences.index("no defence"), wrong[:, 0, defences.index("no defence")]
    added, total = wrong - clean[:, None, None], wrong.sum(axis=3)

    def removed(added):
        return spread(100 * (1 - added[:, -1] / added[:, none]))

    error_tables(attacks, defences, wrong.mean(axis=0))
    row = table("attacker", "harm removed, in %", "error, relative to ignoring all links")
    for k, name in enumerate(attacks):
        share = removed(added[:, k].sum(axis=2)) if k else ""
        ratio = spread(total[:, k, -1] / total[:, k, 0], ".2f")
        row(name, share, ratio)
    row = table("the defender", "measured")
    for k, name in enumerate(("frequency", "voltage")):
        row(f"% removed, of {name} error", removed(added[:, -1, :, k]))
    for k, name in enumerate(("frequency", "voltage")):
        row(
            f"% added to {name} error when nobody attacks",
            spread(100 * added[:, 0, -1, k] / clean[:, k]),
        )
    row("% of links that it trusts when nobody attacks", spread(100 - 100 * distrusted[:, 0, -1]))
    row(
        "% of links honest and distrusted, in a scenario's attack",
        spread(100 * distrusted[:, 2, -1]),
    )
    for k, name in enumerate(defences[:-1]):
        if k != none:
            row(
                f"its error, over that of: {name}",
                spread(total[:, -1, -1] / total[:, -1, k], ".3f"),
            )


def verdicts(folder, episodes):
    told, bare = {"observers": OBSERVER, "verdicts": True}, {"shadow": False, "steps": 16_000}
    kinds = {
        "neither": ("bare", bare),
        "verdicts": ("bare_told", bare | told),
        "the shadow": ("defender0", {}),
        "both": ("told", told),
    }
    agents = [trained(folder, x, "defend", 0, opponent=POOL, **own) for x, own in kinds.values()]
    seeds = range(FIRST_SEED, FIRST_SEED + episodes // 8)
    found = [[errors({"agent": x}, attack, seeds) for x in agents] for attack in UNTRAINED.values()]
    error_tables(UNTRAINED, kinds, found)


def harm(_, episodes):
    row = table("attacker", "`budget_pu`", "frequency", "voltage", "out of band", "with an alarm")
    for name, budget in [(x, y) for y in (0.5, 1) for x in ("rule", "attacker")]:
        seeds = range(FIRST_SEED, FIRST_SEED + episodes // 3)
        found = scores("attack", name, seeds, budget_pu=budget)
        hertz, volts = found["peak_error_hz"], found["peak_error_pu"]
        shares = np.mean([hertz > BAND_HZ, volts > BAND_PU], axis=1)
        out = "{:.0%} in frequency, {:.0%} in voltage".format(*shares)
        peaks = f"{hertz.mean():.3f} Hz", f"{volts.mean():.1%}"
        row(f"`{name}`", budget, *peaks, out, f"{np.mean(found['reward_detected'] < 0):.0%}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (defence, verdicts, harm)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--episodes", type=int, default=504, help="for each seed and attacker")
    parser.add_argument("--folder", type=Path, default=Path("defence.training"))
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    arguments.folder.mkdir(exist_ok=True)
    for name in arguments.parts:
        parts[name](arguments.folder, arguments.episodes)
