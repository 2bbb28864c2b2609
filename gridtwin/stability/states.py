"""Which of a lane's numbers are dynamic states, found by watching what the kernel does.

A state responds to the circuit, which settings, clocks and a grid's own rotor do not. It also acts
on another state, which a counter does not. That of a meter or a sensor must act on the plant.
"""

import math
from typing import NamedTuple

import numpy as np

from ..twin.core.arrays import Array, Floats, Integers
from ..twin.core.errors import InputError
from ..twin.solver.state import BranchState, NodeState
from .point import Copies, Island, Point
from .slots import ON_TAPE, Role, sampling_period

NUDGE = 1e-6  # of a state's scale
_MOST_STATES = 6000
_LEAST_SCALE = 0.1  # for a state that rests at zero; most are in pu
_MOST_GAIN = 10.0  # from a typical state to any other, in their scales
_FIRST_LOOK_STEPS = 2  # the fastest states have forgotten a nudge by the end of a cycle


class States(NamedTuple):
    """Slots in order, with the size of each one's values."""

    slots: Integers
    scale: Floats
    start: Floats
    roles: Integers


def states_of(point: Point, island: Island) -> States:
    slots, period = point.slots, sampling_period(point.model.memory)
    steps = period * math.ceil(point.nominal_cycle / period)
    values = Copies(point, 1, 0).read(np.arange(len(slots)))[0]
    scale, is_state = _responding(point, island, values, steps)
    tables = {field.struct: k for k, field in enumerate(slots.fields)}
    table = np.array([*(tables[field.struct] for field in slots.fields), ON_TAPE])[slots.field]
    is_stored = np.isin(
        np.arange(len(slots)), [*slots.of(NodeState, "v"), *slots.of(BranchState, "h")]
    )
    # Whole tables of meters go first, which is all that most of them need.
    for groups, is_sure in ((table, slots.role <= Role.DEVICE), (slots.quantity, is_stored)):
        found = np.flatnonzero(is_state)
        states = States(found, scale[found], values[found], slots.role[found])
        is_state[found] = _acting(point, states, groups[found], is_sure[found], steps)
    if len(found := np.flatnonzero(is_state)) > _MOST_STATES:
        cause = f"has {len(found):,} states, and at most {_MOST_STATES:,} can be linearised"
        raise InputError(f"{point.instance.network.label} {cause}; set a boundary")
    return States(found, scale[found], values[found], slots.role[found])


def _sizes(point: Point, values: Floats) -> Floats:
    """Return each quantity's largest part, or what the circuit's nominal voltages make of it."""
    slots, memory = point.slots, point.model.memory
    _, quantity = np.unique(slots.quantity, return_inverse=True)
    largest = np.zeros(len(slots))
    np.maximum.at(largest, quantity, np.abs(np.nan_to_num(values, posinf=0, neginf=0)))
    least, nominal_v = np.full(len(slots), _LEAST_SCALE), memory.view(NodeState.nominal_v)[0]
    least[slots.of(NodeState, "v")] = np.repeat(nominal_v, 3)
    g = np.abs(memory.get(0, BranchState.g_wanted, slice(None))).max(axis=1)
    amperes = g * nominal_v[memory.view(BranchState.start)[0]]
    least[slots.of(BranchState, "h")] = np.repeat(np.where(amperes, amperes, _LEAST_SCALE), 3)
    return np.asarray(np.maximum(largest[quantity], least))


def _responding(point: Point, island: Island, values: Floats, steps: int) -> tuple[Floats, Array]:
    """Nudge the island's voltages, and then all that has moved, until nothing new moves."""
    slots, scale, random = point.slots, _sizes(point, values), np.random.default_rng(0)
    everything, voltages = np.arange(len(slots)), slots.of(NodeState, "v")
    is_state = np.isin(everything, voltages[np.isin(slots.row[voltages], island.rows)])
    is_circuit = slots.role == Role.CIRCUIT
    while True:
        known, copies = np.flatnonzero(is_state), Copies(point, 2, steps)
        nudge = NUDGE * scale[known] * random.uniform(-1, 1, len(known))
        copies.write(known, values[known] + [nudge, -nudge])
        for stop in (_FIRST_LOOK_STEPS, max(steps // 8, _FIRST_LOOK_STEPS), steps):
            copies.advance(stop - copies.step)
            ends = copies.read(everything)
            ends[:, ~np.isfinite(ends).all(axis=0) | ~np.isfinite(values)] = 0
            is_flag = (ends == np.rint(ends)).all(axis=0)
            change = np.abs(ends[0] - ends[1]) * ~is_flag
            # A power in watts may rest at zero, so only its response shows its size.
            cause = max(float(np.median((change / scale)[known])), NUDGE)
            scale = np.where(is_circuit, scale, np.fmax(scale, change / (_MOST_GAIN * cause)))
            is_state |= change > 0
        if is_state.sum() == len(known):
            return scale, is_state


def _acting(point: Point, states: States, groups: Integers, is_sure: Array, steps: int) -> Array:
    """Nudge each group that is in doubt, and say which states are to be kept."""
    members = (np.unique(groups[~is_sure])[:, None] == groups) & ~is_sure
    nudge = NUDGE * states.scale * np.random.default_rng(0).uniform(0.5, 1, len(groups))
    moves = np.zeros(members.shape, bool)
    for chunk in point.chunks(len(members)):
        copies = Copies(point, len(members[chunk]) + 1, steps)
        copies.write(states.slots, states.start + np.vstack([members[chunk] * nudge, 0 * nudge]))
        for stop in (_FIRST_LOOK_STEPS, steps):
            copies.advance(stop - copies.step)
            ends = copies.read(states.slots)
            moves[chunk] |= (ends[:-1] != ends[-1]) & ~members[chunk]

    def acting_on(is_kept: Array) -> Array:
        return np.asarray(members[moves[:, is_kept].any(axis=1)].any(axis=0))

    is_kept = states.roles <= Role.DEVICE
    while (more := acting_on(is_kept) & ~is_kept).any():
        is_kept |= more
    while (idle := is_kept & ~is_sure & ~acting_on(is_kept)).any():
        is_kept &= ~idle
    return is_kept
