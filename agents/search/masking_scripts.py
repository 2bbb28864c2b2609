"""Written attacks on a diagnoser: where the search starts, and what hardening teaches first."""

from itertools import product

import numpy as np

from ...envs.tasks.masking.attacked import BEATS, CLOCKS
from ...envs.tasks.masking.moves import (
    BIAS,
    CHANNELS,
    CYCLES,
    EIGHTHS,
    FAULT,
    FRESH_REPLAY,
    GAIN,
    HOLD,
    KIND,
    LENGTH,
    NOISE,
    PHASE,
    REPLAY,
    RIPPLE,
    ROTATION,
    SIZE,
    START,
    WAVE,
    WAVE_NOISE,
    WAVES,
    ZERO,
    ActionSet,
)
from ...envs.tasks.masking.programs import Programs
from ...twin.core.arrays import Floats

Action = dict[int, int]

_LENGTHS = (1, 4)  # of a constant, in fifths of a step less one; the budget makes bursts of it
# The beats, the length and the clock of a script. Each spends a budget of 40%.
_RHYTHMS = (
    (range(0, BEATS, 2), 3, 0),
    (range(1, BEATS, 2), 4, 3),
    ((0, 1, 5, 6), 4, 0),
    (range(0, BEATS, 2), 3, 1),
    ((0, 1, 2, 3), 4, 1),
    ((2, 3, 4, 5), 4, 1),
)
_BEFORE_A_FAULT = 6  # cycles, from any time until the deadline
_RIPPLES = 6  # faults whose ripple a script adds, which are the switches of one inverter
_CLOCK_SHARES = (0.5, 0.25, 0.1, 0.1, 0.05)
_SPREAD = 0.12  # of the programs that are drawn around written ones


def _actions(action_set: ActionSet) -> list[Action]:
    """Return each move at full strength. One that is not consistent also spares the waves."""
    delays = [{CYCLES: 1}, {CYCLES: _BEFORE_A_FAULT}, {PHASE: EIGHTHS // 2}]
    plain: list[Action] = [{KIND: kind} for kind in (BIAS, NOISE, HOLD, ZERO)]
    plain += [{KIND: REPLAY} | delay for delay in delays]
    actions = plain + [action | {len(action_set.choices) - 1: 0} for action in plain]
    turns = product((GAIN, ROTATION), range(len(WAVES)), (0, 1))
    actions += [{KIND: kind, WAVE: wave, SIZE: size} for kind, wave, size in turns]
    faults = range(min(_RIPPLES, action_set.choices[FAULT]))
    actions += [{KIND: RIPPLE, FAULT: k, SIZE: size} for k in faults for size in (0, 2, 4)]
    actions += [{KIND: FRESH_REPLAY, SIZE: size} | delay for delay in delays for size in (2, 6)]
    actions += [{KIND: WAVE_NOISE, SIZE: size} for size in (0, 4)]
    return [action for action in actions if action[KIND] not in action_set.unseeable]


def constants(programs: Programs) -> list[Floats]:
    pairs = product(_actions(programs.action_set), _LENGTHS)
    return [programs.written(action | {LENGTH: length}) for action, length in pairs]


def scripts(programs: Programs) -> list[Floats]:
    return [
        programs.written(action | {LENGTH: length}, beats, clock)
        for action, (beats, length, clock) in product(_actions(programs.action_set), _RHYTHMS)
    ]


def drawn_programs(programs: Programs, count: int, rng: np.random.Generator) -> Floats:
    """Return written attacks with other faults, timings, sizes and channels."""
    choices, actions, found = programs.action_set.choices, _actions(programs.action_set), []
    by_kind = [[x for x in actions if x[KIND] == kind] for kind in {x[KIND] for x in actions}]
    # A ripple has the most forms, and a fresh replay is the hardest to notice.
    by_kind += [x for x in by_kind for _ in range({RIPPLE: 7, FRESH_REPLAY: 2}.get(x[0][KIND], 0))]
    rhythms = [*_RHYTHMS, *((range(BEATS), length, 0) for length in _LENGTHS)]
    for _ in range(count):
        alike = by_kind[rng.integers(len(by_kind))]
        beats, length, _ = rhythms[rng.integers(len(rhythms))]
        action = alike[rng.integers(len(alike))] | {LENGTH: length}
        for entry, (choice, chance) in enumerate(rng.random((len(choices), 2))):
            if entry in (START, FAULT) or (
                entry != KIND and chance < 0.15 / (1 + (entry >= CHANNELS))
            ):
                action[entry] = int(choice * choices[entry])
        shifted = (np.array(beats) + rng.integers(BEATS) * (rng.random() < 0.6)) % BEATS
        found.append(
            programs.written(
                action, shifted.tolist(), int(rng.choice(len(CLOCKS), p=_CLOCK_SHARES))
            )
        )
    return np.array(found)


def near(programs: Programs, known: Floats, rng: np.random.Generator) -> Floats:
    """Return programs that differ a little from these. Half of them mimic another fault."""
    found = known + _SPREAD * rng.standard_normal(known.shape)
    entry, any_fault = programs.entry_of(FAULT), rng.uniform(-1, 1, len(known))
    found[:, entry] = np.where(rng.random(len(known)) < 0.5, any_fault, known[:, entry])
    return found.clip(-1, 1)
