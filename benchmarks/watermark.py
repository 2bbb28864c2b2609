"""Measure the watermark's figures in docs/models/active_defence.md.

python benchmarks/watermark.py [--only forgeries,false_flags] [--runs N] [--plants A,B]
"""

import argparse
from collections import Counter, defaultdict
from itertools import product

import numpy as np
from active_cases import USUAL, drawn, ten_percent_off, twin_of
from timing.tables import table

from gridtwin.diagnosis.online.watermark import WatermarkCheck
from gridtwin.twin.attacks.base.forger import MOVES
from gridtwin.twin.attacks.base.streams import StreamForger
from gridtwin.twin.components.watermark import chip_signs
from gridtwin.twin.core.signals import RECEIVED
from gridtwin.twin.scenario.watermark import Watermark
from gridtwin.twin.simulation.runs import run_alike

SEEDS = (0, 1, 2)
PLANTS = {"four_inverters": "pcc", "three_ders": "pcc", "ieee13_microgrid": "head", "campus": "pcc"}
MARK, ONSET_S, WITHIN_S, TWINS = Watermark(), 0.7, 0.5, 4
NOISES_PU = (0, 0.002, 0.01, 0.05, 0.2)


class Checked:
    """Runs, and a check of one sensor in each by a twin that is 10% off."""

    def __init__(self, draws, runs, sensor):
        self.row, self.draws = runs[0].scenario.sensor_row(sensor), draws
        self.rate_hz = runs[0].scenario.rate_of(runs[0].scenario.sensors[self.row])
        self.f_hz, self.scales = runs[0].network.f_hz, np.array([x.full_scale for x in runs])
        known = [ten_percent_off(x, x.seed % TWINS) for x in draws]
        marked = [x.scenario.model_copy(update={"watermark": MARK}) for x in known]
        known = [x._replace(scenario=own) for x, own in zip(known, marked, strict=True)]
        self._check = WatermarkCheck(known[0], self.scales[0], len(draws), [self.row])
        for lane, one in enumerate(known):
            self._check.restart(lane, one, self.scales[lane])
            self._check.tell(lane, runs[lane].events)  # as an observer hears of breakers

    def flags(self, streams, step_s=0.1):
        """Return the flags over (lane, step)."""
        check, flags = self._check.copied(), []
        for k in range(1, round((streams.shape[1] - 1) / self.rate_hz / step_s) + 1):
            end = round(k * step_s * self.rate_hz) + 1
            check.update(k * step_s, lambda row, count, end=end: streams[:, end - count : end])
            flags.append(check.flags[:, self.row])
        return np.transpose(flags)

    def forged(self, streams, moves):
        """`moves` are over (step, lane, move), with equal steps from the onset to the end."""
        forger = StreamForger(self.rate_hz, self.f_hz, self.scales[:, self.row], len(streams))
        edges = np.linspace(ONSET_S * self.rate_hz, streams.shape[1], len(moves) + 1).astype(int)
        received, lanes = streams.copy(), np.ones(len(streams), np.int64)
        for first, end, own in zip(edges, edges[1:], moves, strict=False):
            forger.forge(streams, received, first * lanes, end * lanes, own)
        return received


def dithered(twin, keys, until_s):
    """Go on with the dither of these keys, which need not be the plant's, or with none."""
    for chip in range(round(twin.time_s / MARK.chip_s), round(until_s / MARK.chip_s)):
        p, q = chip_signs(keys, chip) if keys else (0, 0)
        sizes = {"p_pu": p * MARK.size_pu, "q_pu": q * MARK.size_pu}
        units = twin.scenario.inverters
        twin.nudge({f"{x.name}.{key}": size for x in units for key, size in sizes.items()})
        twin.advance(MARK.chip_s)
    return twin.recording()


def copies(plant, shift, seed, count, seconds=WITHIN_S):
    """Return a check, and each run's honest stream and those of two perfect copies.

    A copy is forked from the plant at the onset, so it lacks nothing but the secret.
    """

    def edit(tree, rng):
        tree |= {"watermark": {"size_pu": 0}, "duration_s": ONSET_S + seconds, "events": []}

    template, draws = drawn(plant, shift, seed, count, edit)
    streams, runs = defaultdict(list), []
    for draw in draws:
        dithered(twin := twin_of(template, draw), MARK.keys(draw.seed), ONSET_S)
        row = twin.scenario.sensor_row(PLANTS[plant])
        for name, keys in (("honest", MARK.keys(draw.seed)), ("calm", None), ("guess", (1, 2))):
            run = dithered(twin.fork(), keys, ONSET_S + seconds)
            streams[name].append(run.samples[row][RECEIVED])
            if name == "honest":
                runs.append(run)
    return Checked(draws, runs, PLANTS[plant]), {k: np.array(x) for k, x in streams.items()}


def moves_of(lanes, **moves):
    return np.tile([moves.get(name, 0.0) for name in MOVES], (1, lanes, 1))


def forgeries(plants, runs):
    found = defaultdict(lambda: defaultdict(list))
    for plant, shift, seed in product(plants, USUAL, SEEDS):
        check, streams = copies(plant, shift, seed, runs)
        tried = {"none": streams["honest"], "copy": streams["calm"], "guess": streams["guess"]}
        for noise_pu in NOISES_PU:
            moves = moves_of(runs, replay_s=0.6, noise_pu=noise_pu)
            tried[f"replay, {noise_pu:.1%}"] = check.forged(streams["honest"], moves)
        for name, stream in tried.items():
            found[shift][name] += check.flags(stream).any(axis=1).tolist()
    row = table("shift", *tried)
    for shift, flagged in found.items():
        row(f"`{shift}`", *(f"{100 * np.mean(x):.0f}" for x in flagged.values()))


def false_flags(plants, runs, seconds=15):
    def edit(tree, rng):
        steps = [
            {"type": "load_step", "at_s": at_s, "scale": rng.uniform(0.7, 1.3)}
            for at_s in np.sort(rng.uniform(0, seconds, 3))
        ]
        tree |= {"watermark": {}, "duration_s": seconds, "events": steps}

    row = table("plant", "minutes", "false flags", "in these shifts")
    for plant in plants:
        rises = Counter()
        for shift, seed in product(USUAL, SEEDS):
            template, draws = drawn(plant, shift, seed + 100, runs, edit)
            for draw in draws:
                (run,) = run_alike(template, [draw])
                check = Checked([draw], [run], PLANTS[plant])
                flags = check.flags(run.samples[check.row][None, RECEIVED], 0.2)
                rises[shift] += int((np.diff(flags[0].astype(int), prepend=0) > 0).sum())
        minutes = len(USUAL) * len(SEEDS) * runs * seconds / 60
        row(plant, minutes, rises.total(), ", ".join(f"{k}: {x}" for k, x in rises.items() if x))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="forgeries,false_flags")
    parser.add_argument("--plants", default=",".join(PLANTS))
    parser.add_argument("--runs", type=int, default=10, help="for each shift and seed")
    given = parser.parse_args()
    for part in given.only.split(","):
        globals()[part](given.plants.split(","), given.runs)
