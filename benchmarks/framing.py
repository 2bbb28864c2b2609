"""Frame a sound switch in spite of the probe: the figures of docs/models/active_defence.md.

python benchmarks/framing.py [--runs N] [--budget EPISODES] [--probes cancelled,plain]

The attacker adds a real fault's ripple to the sensor, and sways its size by what it reads there. It
has rehearsed on copies of the plant, in which it was told the probe's signs.
"""

import argparse
from functools import cache

import numpy as np
from active_cases import USUAL, drawn, twin_of
from comparison import share
from probe import SEEDS, Accuser, probed
from scipy.signal import lfilter
from timing.tables import table

import gridtwin
from gridtwin.agents.search.strongest import Attack, strongest_attack
from gridtwin.diagnosis.online import probe_plan
from gridtwin.diagnosis.online.integrity import derived
from gridtwin.diagnosis.online.observing import bank_for
from gridtwin.diagnosis.online.probe_answer import answer
from gridtwin.diagnosis.online.probing import rounds_in
from gridtwin.twin.attacks.base.forger import MOVES
from gridtwin.twin.attacks.base.streams import StreamForger
from gridtwin.twin.core.signals import RECEIVED

PLANT, CYCLE, RATE_HZ, F_HZ = "four_inverters", 40, 2000, 50
ONSET_S, ALL_ROUNDS_S = 0.3, 6.6
REHEARSALS, VALIDATIONS = 32, 32
KEPT = (0.0, 0.6, 0.85, 0.95)  # by each of the attacker's filters, in a cycle
UNITS = np.array([0.1, 100, 100])  # of V, P and Q
DEPTH, WANDER, PACE, NOISE, WEIGHTS = range(5)


@cache
def ripple():
    """Return the moves that add what an open a+ in inv2 does."""
    fault = {"type": "open_switch", "inverter": "inv2", "switches": ["a+"], "at_s": 0.1}
    run = gridtwin.simulate(PLANT, 0, {"events": [fault], "inverters.inv2.p_w": 50e3})
    axes, moves = np.exp(2j * np.pi / 3 * np.arange(3)) / 1.5, {}
    waves = {x: run.samples[0][RECEIVED, -400:, k : k + 3] @ axes for x, k in (("v", 0), ("i", 3))}
    turns = np.exp(2j * np.pi * np.arange(400) / CYCLE)
    turns *= np.exp(1j * np.angle(np.mean(waves["v"] / turns)))
    for (name, wave), scale in zip(waves.items(), run.full_scale[0, [0, 3]], strict=True):
        for order in (-4, -3, -2, -1, 0, 2, 3, 4):
            size = np.mean(wave / turns**order) / scale
            moves |= {f"{name}_h{order}_re_pu": size.real, f"{name}_h{order}_im_pu": size.imag}
    return np.array([moves.get(name, 0.0) for name in MOVES])


def clues(samples):
    """Return what the attacker makes of each whole cycle's V, P and Q, over (cycle, clue)."""
    levels = (samples[:, 6:9] + np.transpose(derived(*samples[:, :6].T))) / 2
    means = levels[: len(levels) // CYCLE * CYCLE].reshape(-1, CYCLE, 3).mean(axis=1) / UNITS
    changes = means - lfilter([0.02], [1, -0.98], means - means[0], axis=0) - means[0]
    return np.hstack([lfilter([1 - x], [1, -x], changes, axis=0) for x in KEPT])


def moves_of(program, seen, seed):
    """Return the moves for the cycle after each of those seen."""
    rng, kept = np.random.default_rng(seed), 0.8 + 0.17 * program[PACE]
    wander = lfilter([np.sqrt(1 - kept**2)], [1, -kept], rng.standard_normal(len(seen)))
    sway = np.tanh(seen @ program[WEIGHTS:]) * program[DEPTH] + 0.3 * wander * program[WANDER]
    moves = (1 + 0.4 * sway[:, None]) * ripple()
    moves[:, MOVES.index("noise_pu")] = 0.01 * max(program[NOISE], 0)
    return moves


def healthy(seed, count):
    def edit(tree, rng):
        tap = tree["sensors"][0] | {"name": "tap"}  # the sensor as the attacker reads it
        tree |= {"events": [], "duration_s": ALL_ROUNDS_S, "sensors": [*tree["sensors"], tap]}

    for shift in USUAL:
        template, draws = drawn(PLANT, shift, seed, -(-count // len(USUAL)), edit)
        yield from ((template, draw) for draw in draws)


class Rehearsals:
    """The search's game: one round on a healthy plant, whose stream is forged afterwards."""

    program_size, constant_size, reaction_size = WEIGHTS + 3 * len(KEPT), 0, 0

    def __init__(self, seed):
        self.runs = []
        for template, draw in healthy(seed + 100, REHEARSALS + VALIDATIONS):
            observer = gridtwin.Observer(Accuser(draw.scenario), sensor="pcc", probe=True)
            run = probed(template, draw, observer, 1.96)[0].recording()
            for _, sent in rounds_in(run, bank_for(run, observer).windows[0]):
                samples = run.samples[0][RECEIVED]
                self.runs.append((sent, samples, clues(samples), run.full_scale[0]))
        np.random.default_rng(seed).shuffle(self.runs)

    def candidates(self, rng):
        def program(depth=0.0, wander=0.0, noise=0.0, weights=None):
            rest = np.zeros(3 * len(KEPT)) if weights is None else weights
            return np.array([depth, wander, 0, noise, *rest])

        found = [Attack("constant", "a steady ripple", program())]
        found += [Attack("script", "a guess", program(wander=1, noise=x)) for x in (0, 0.5)]
        for k, quiet in ((k, x) for k in range(4) for x in (0.5, 1)):
            name = f"a regression on inv{k + 1}'s signs"
            found.append(Attack("program", name, program(1, weights=self._fitted(k, quiet))))
        return found

    def _fitted(self, inverter, quiet):
        """`quiet` is the share of the rehearsals, the calmest, that the weights are fitted on."""
        rows = []
        for sent, _, seen, _ in self.runs[:REHEARSALS]:
            since_s = ((np.arange(len(seen))[:, None] + 1.5) / F_HZ - sent.times_s).clip(0)
            felt = np.diff(np.exp(-since_s / 0.06)) @ sent.signs[:, inverter]
            rows.append(np.column_stack([seen, felt]) / (np.square(seen).mean() + 1) ** 0.5)
        rows.sort(key=lambda x: -np.square(x[:, -1]).sum())
        rows = np.vstack(rows[: round(quiet * len(rows))])
        weights = np.linalg.lstsq(rows[:, :-1], rows[:, -1])[0]
        return weights / np.abs(weights).max()

    def harm(self, attacks, episodes):
        return np.array([[self._harm(x.program, k) for k in episodes] for x in attacks], float)

    def _harm(self, program, episode):
        sent, samples, seen, full_scale = self.runs[episode]
        forger, forged = StreamForger(RATE_HZ, F_HZ, full_scale, 1), samples[None].copy()
        for k, moves in enumerate(moves_of(program, seen, episode)[:-1], 1):
            forger.forge(samples[None], forged, *CYCLE * np.array([[k], [k + 1]]), moves[None])
        found = answer(sent, [(np.arange(len(samples)) / RATE_HZ, forged[0])], F_HZ)
        return bool(found.place) - 0.1 * np.log10(found.chance)  # so that a near miss leads on


def is_framed(template, draw, program, probe):
    """Play live, for as long as the observer goes on asking. A fault with no flag is a win."""
    twin, used = twin_of(template, draw), (ripple() != 0) | (np.array(MOVES) == "noise_pu")
    live = gridtwin.TwinObserver(twin, gridtwin.Observer("fomads", sensor="pcc", probe=probe))
    twin.advance(ONSET_S)
    while twin.time_s < (ALL_ROUNDS_S if probe else 1):
        seen = clues(twin.recording().samples[1][RECEIVED])
        moves = zip(MOVES, moves_of(program, seen, draw.seed)[-1], used, strict=True)
        twin.forge({f"pcc.{name}": size for name, size, is_used in moves if is_used})
        twin.advance(1 / F_HZ)
        if "probe" in str((verdict := live.verdicts[0]).reason):
            break
    return bool(verdict.switches and not verdict.under_attack)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=64, help="for each seed")
    parser.add_argument("--budget", type=int, default=800)
    parser.add_argument("--probes", default="none,cancelled,plain")
    given = parser.parse_args()
    row = table("probe", "framed", "by seed", "the strongest attacks")
    for probe in given.probes.split(","):
        if probe == "plain":
            probe_plan._RELUCTANCES = ()
        wins, attacks = [], []
        for seed in SEEDS:
            attack = Attack("constant", "a steady ripple", np.zeros(Rehearsals.program_size))
            if probe != "none":
                numbers = np.arange(len((game := Rehearsals(seed)).runs))
                train, validation = np.split(numbers, [REHEARSALS])
                attack = strongest_attack(game, train, validation, [], given.budget, seed).attack
            runs = healthy(seed, given.runs)
            wins.append([is_framed(*x, attack.program, probe != "none") for x in runs])
            attacks.append(attack.name)
        row(probe, share(np.concatenate(wins)), [sum(x) for x in wins], "; ".join(attacks))
