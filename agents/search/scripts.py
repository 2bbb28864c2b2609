"""The baselines: scripted attacks with the same actions and budget, and the search for the best."""

import math
from itertools import product
from typing import Any

import numpy as np

from ...diagnosis.core.diagnoser import Progress, quiet
from ...envs.tasks.masking.game import MaskingGame
from ...envs.tasks.masking.moves import (
    BIAS,
    CHANNELS,
    CYCLES,
    EIGHTHS,
    FIFTHS,
    HOLD,
    KIND,
    KINDS,
    LENGTH,
    NOISE,
    PHASE,
    REPLAY,
    SAMPLES,
    SIZE,
    SIZES_PU,
    START,
    ZERO,
    ActionSet,
)
from ...envs.tasks.masking.streams import Streams
from ...twin.core.arrays import Integers
from .masking import Attacker, play

# A script is a row: an action, then these. Once it has started, it acts in the first `on` steps
# of every `period`. It starts `wait` steps after a signal changes by its trigger, if it has one.
PERIOD, ON, WAIT, TRIGGER = range(-4, 0)
_TRIGGERS = np.array([-np.inf, 1.5, 2.0])  # in the observation's `change`
# Period, on, fifths of a step less one, trigger and wait. Each spends the whole budget.
_TIMINGS = (
    (1, 1, 1, 0, 0),
    (2, 1, 3, 0, 0),
    (5, 2, 4, 0, 0),
    (10, 4, 4, 0, 0),
    (2, 1, 3, 1, 0),
    (5, 2, 4, 1, 0),
    (10, 4, 4, 1, 0),
    (10, 4, 4, 1, 2),
)
_KEPT = 4  # one script in so many goes on to the next heat
_WRITTEN_SHARE = 0.8
_FEWEST_EPISODES = 4


def scripted(scripts: Integers) -> Attacker:
    """Return the attacker that plays one script, or row n of several in episode n."""
    rows, clocks = np.atleast_2d(scripts), dict[str, Any]()

    def act(game: MaskingGame, episodes: Integers) -> Integers:
        if clocks.get("game") is not game:
            watched = [name.endswith("change[0]") for name in game.observation_names]
            clocks.update(game=game, watched=watched, steps=np.inf, since=0)
        own = rows[episodes % len(rows)]
        change = game.observations()[:, clocks["watched"]].max(axis=1)
        since = np.where(game.steps > clocks["steps"], clocks["since"], -1)
        since += (since >= 0) | (change > _TRIGGERS[own[:, TRIGGER]])
        clocks.update(steps=game.steps.copy(), since=since)
        age = since - own[:, WAIT]
        actions: Integers = (
            own[:, :PERIOD] * ((age >= 0) & (age % own[:, PERIOD] < own[:, ON]))[:, None]
        )
        return actions

    return act


def written_scripts(action_set: ActionSet) -> Integers:
    """Return each attack at full strength, on each likely set of channels, with each timing."""
    read, oldest = len(action_set.choices) - CHANNELS - 1, action_set.choices[CYCLES] - 1
    attacks: list[dict[int, int]] = [{KIND: kind} for kind in (BIAS, NOISE, HOLD, ZERO)]
    attacks += [{KIND: BIAS, SIZE: 1}]
    delays = (0, 1), (0, EIGHTHS // 2), (1, 0), (oldest, 0), (oldest, EIGHTHS // 2)
    attacks += [{KIND: REPLAY, CYCLES: cycles, PHASE: phase} for cycles, phase in delays]
    channels = [np.ones(read + 1), np.arange(read + 1) < read, *np.eye(read + 1)[:read][:8]]
    rows = []
    for attack, chosen, (period, on, length, trigger, wait) in product(attacks, channels, _TIMINGS):
        action = [(attack | {LENGTH: length}).get(k, 0) for k in range(CHANNELS)]
        rows.append([*action, *chosen, period, on, wait, trigger])
    return np.array(rows, np.int64)


def random_scripts(action_set: ActionSet, count: int, rng: np.random.Generator) -> Integers:
    actions = rng.integers(action_set.choices, size=(count, len(action_set.choices)))
    actions[:, KIND] = rng.choice([BIAS, NOISE, HOLD, ZERO, REPLAY, REPLAY, REPLAY], count)
    actions[:, CHANNELS:] |= rng.random((count, 1)) < 0.3
    period = rng.choice([1, 2, 2, 3, 4, 5, 6, 10], count)
    timing = period, rng.integers(np.ceil(period / 2)) + 1, rng.integers(5, size=count)
    return np.column_stack([actions, *timing, rng.integers(len(_TRIGGERS), size=count)])


def varied_scripts(action_set: ActionSet, count: int, rng: np.random.Generator) -> Integers:
    """Return scripts to learn from: random ones, and written ones moved in time."""
    drawn, written = (
        random_scripts(action_set, count, rng),
        rng.choice(written_scripts(action_set), count),
    )
    written[:, START], written[:, WAIT] = drawn[:, START], written[:, WAIT] + drawn[:, WAIT] % 2
    return np.where(rng.random((count, 1)) < _WRITTEN_SHARE, written, drawn)


def best_script(
    observer: Any,
    streams: Streams,
    scripts: Integers,
    episodes: int,
    rng: np.random.Generator,
    progress: Progress = quiet,
) -> Integers:
    """Return the winner of heats that share the episodes. In a heat, all play the same streams."""
    heats, wins = max(math.ceil(math.log(len(scripts), _KEPT)), 1), np.zeros(len(scripts))
    for heat in range(heats):
        progress(heat / heats)
        each = max(episodes // (heats * len(scripts)), _FEWEST_EPISODES)
        which = np.tile(rng.integers(len(streams), size=each), len(scripts))
        played = play(observer, streams, scripted(scripts.repeat(each, axis=0)), which)
        wins += played.wins.reshape(len(scripts), each).sum(axis=1)
        kept = np.lexsort([rng.random(len(wins)), -wins])[: math.ceil(len(scripts) / _KEPT)]
        scripts, wins = scripts[kept], wins[kept]
    best: Integers = scripts[0]
    return best


def described(script: Integers, action_set: ActionSet) -> str:
    kind, size = script[KIND], SIZES_PU[script[SIZE]]
    delay = f"{script[CYCLES] + script[PHASE] / EIGHTHS:g} cycles and {script[SAMPLES]} samples"
    detail = {BIAS: f" of {size:.1%}", NOISE: f" of {abs(size):.1%}", REPLAY: f" by {delay}"}
    chosen = [
        x for x, on in zip(action_set.names[CHANNELS:], script[CHANNELS:], strict=False) if on
    ]
    steps = f"{script[ON]} of every {script[PERIOD]} steps" if script[PERIOD] > 1 else "each step"
    start = f", from {script[WAIT]} steps after a signal changes" if script[TRIGGER] else ""
    what = f"{KINDS[kind]}{detail.get(kind, '')} on {', '.join(chosen)}"
    return f"{what}, for {(script[LENGTH] + 1) / FIFTHS:.0%} of {steps}{start}"
