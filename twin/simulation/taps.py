"""Values of a run by name, and their quick passage between the solver's memory and a table.

A table has a row for each run and a column for each name. A name is `kind:owner.key`:

    received, truth                   a signal's newest sample; received:pcc.p_w[-3] is an older one
    received_cycle, truth_cycle       its value over the last cycle; see `over_cycle`
    state                             a field of an inverter, its DC bus or a device
    alarm, attacked                   see `alarm_tracker`
    command                           a set-point to write
    offset, substitute                a field of a signal's link to write
    link                              a sensor's stand_in or keeps_levels, to write
    forge                             a move of a sensor's forger to write, as forge:pcc.i_gain_pu
    watermark, nudge                  to write, as watermark:all.size_pu and nudge:inv1.p_pu
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..components.sensor.component import channel_row
from ..components.sensor.state import ChannelState, SensorState
from ..core.arrays import Floats, Integers
from ..core.errors import InputError
from ..core.signals import RECEIVED, TRUTH, Tape
from ..simd.jit import compiled
from .binding import ScenarioInstance
from .commands import written_cells
from .inputs import WRITTEN_KINDS, split_tap
from .model import CompiledModel

CYCLE_KINDS = {"truth_cycle": TRUTH, "received_cycle": RECEIVED}
_OF_A_CYCLE = (SensorState.first_row, SensorState.samples, SensorState.samples_per_cycle)
_ZERO, _ONE = -2, -1  # as a column: what a set-point also writes beside itself


class Taps(NamedTuple):
    """Where the columns of a table of signals lie in the solver's memory and on the tape."""

    reads: Integers  # rows of slot and column, like the next
    writes: Integers
    past: Integers  # rows of sensor, the slot of its sample count, tape column, age and column
    cycles: Integers  # rows of three slots of a sensor, the tape's side and column, and column


def written_columns(names: Sequence[str]) -> Integers:
    return np.flatnonzero([split_tap(name)[0] in WRITTEN_KINDS for name in names])


def find_taps(model: CompiledModel, instance: ScenarioInstance, names: Sequence[str]) -> Taps:
    """Locate a table's columns. Those of any other kind are left alone."""
    memory, scenario = model.memory, instance.scenario
    reads, writes, past, cycles = [], [], [], []
    for column, name in enumerate(names):
        kind, owner, key = split_tap(name)
        key, _, age = key.partition("[-")
        if age:
            row, channel = scenario.signal_position(f"{owner}.{key}")
            past.append(
                (row, memory.slot(SensorState.samples, row), channel, int(age[:-1]), column)
            )
        elif kind in CYCLE_KINDS:
            row, channel = scenario.signal_position(f"{owner}.{key}")
            slots = (memory.slot(field, row) for field in _OF_A_CYCLE)
            cycles.append((*slots, CYCLE_KINDS[kind], channel, column))
        elif kind == "state":
            if (cell := model.cell(owner, key)) is None:
                raise InputError(f"{owner} has no field {key!r}")
            reads.append((memory.slot(*cell), column))
        elif kind in WRITTEN_KINDS:
            writes += [
                (memory.slot(*cell), column if math.isnan(value) else _ONE if value else _ZERO)
                for cell, value in written_cells(model, scenario, name, math.nan).items()
            ]
        elif kind in ("received", "truth"):
            slot = memory.slot(ChannelState.field(kind), channel_row(scenario, f"{owner}.{key}"))
            reads.append((slot, column))
    tables = (reads, 2), (writes, 2), (past, 5), (cycles, 6)
    return Taps(*(np.array(rows, int).reshape(-1, n) for rows, n in tables))


# `places` has a row for each run: its row in the table, its block, and its lane in the block.


@compiled
def gather(data: Floats, places: Integers, reads: Integers, table: Floats) -> None:
    for n in range(len(places)):
        row, lane = table[places[n, 0]], data[places[n, 1], places[n, 2] :]
        for j in range(len(reads)):
            row[np.uint64(reads[j, 1])] = lane[np.uint64(reads[j, 0])]


@compiled
def scatter(data: Floats, places: Integers, writes: Integers, table: Floats) -> None:
    for n in range(len(places)):
        row, lane = table[places[n, 0]], data[places[n, 1], places[n, 2] :]
        for j in range(len(writes)):
            lane[writes[j, 0]] = row[writes[j, 1]] if writes[j, 1] >= 0 else writes[j, 1] - _ZERO


@compiled
def gather_past(
    data: Floats, tape: Tape, first_rows: Integers, places: Integers, past: Integers, table: Floats
) -> None:
    """Before a run's start, its first sample stands in."""
    width = len(tape) // len(data)
    for n in range(len(places)):
        row, block, w = places[n, 0], places[n, 1], places[n, 2]
        samples = tape[block * width + w, RECEIVED]
        for j in range(len(past)):
            sample = max(int(data[block, past[j, 1] + w]) - 1 - past[j, 3], 0)
            table[row, past[j, 4]] = samples[first_rows[past[j, 0]] + sample, past[j, 2]]


@compiled
def gather_newest(
    data: Floats, tape: Tape, places: Integers, first_row: int, count_slot: int, out: Floats
) -> None:
    """Fill (run, sample, column) with a sensor's newest received samples, as `gather_past` does."""
    width, wanted = len(tape) // len(data), out.shape[1]
    for n in range(len(places)):
        row, block, w = places[n, 0], places[n, 1], places[n, 2]
        samples = tape[block * width + w, RECEIVED]
        oldest = int(data[block, count_slot + w]) - wanted
        for k in range(wanted):
            for column in range(out.shape[2]):
                out[row, k, column] = samples[first_row + max(oldest + k, 0), column]
