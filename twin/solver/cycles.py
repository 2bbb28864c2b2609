"""Signals over the last nominal cycle, on which everything that decides acts.

Under unbalance `v_v`, `p_w` and `q_var` ripple at twice the frequency, so one sample misleads.
"""

import math

import numpy as np

from ..core.arrays import Floats, Integers
from ..simd.jit import compiled, inlined

_VOLTAGE, _FREQUENCY = 6, 9  # columns of the tape, with the two powers between them


def samples_in_cycle(rate_hz: float, f_hz: float) -> int:
    """Return how many samples `over_cycle` reads."""
    return math.ceil(rate_hz / f_hz - 1e-9)


@inlined
def over_cycle(samples: Floats, newest: int, column: int, per_cycle: float) -> float:
    """Return a power's mean, or the positive-sequence voltage; any other column as it is.

    A negative sequence u makes `v_v` ripple with a variance of u²/2, and raises the square of its
    mean by as much. So `v_v` alone gives the positive sequence, to fourth order in u.
    """
    last: float = samples[newest, column]
    if not _VOLTAGE <= column < _FREQUENCY or per_cycle <= 1:
        return last
    count = math.ceil(per_cycle - 1e-9)
    oldest = samples[max(newest - count + 1, 0), column] - last
    total = oldest * (per_cycle - count + 1)
    squares = total * oldest
    for k in range(newest - count + 2, newest):
        change = samples[max(k, 0), column] - last
        total, squares = total + change, squares + change * change
    shift: float = total / per_cycle
    if column != _VOLTAGE:
        return last + shift
    variance = squares / per_cycle - shift * shift
    return math.copysign(math.sqrt(max((last + shift) ** 2 - variance, 0.0)), last + shift)


@compiled
def cycle_rows(samples: Floats, newest: Integers, per_cycle: Floats) -> Floats:
    """Return `over_cycle` of every column, for each of these rows of (row, column)."""
    found = np.empty((len(newest), samples.shape[1]))
    for n in range(len(newest)):
        for column in range(samples.shape[1]):
            found[n, column] = over_cycle(samples, newest[n], column, per_cycle[n])
    return found


def newest_cycle(samples: Floats, per_cycle: float) -> Floats:
    """Return `over_cycle` of every column at the last of these samples."""
    rows = cycle_rows(np.array(samples, float), np.array([len(samples) - 1]), np.array([per_cycle]))
    return np.asarray(rows[0])


@compiled
def gather_cycles(
    data: Floats, tape: Floats, places: Integers, cycles: Integers, table: Floats
) -> None:
    """Fill in a table's whole-cycle columns; `taps` explains the arguments."""
    width, whole_numbers = len(tape) // len(data), data.view(np.int64)
    for n in range(len(places)):
        row, block, w = places[n, 0], places[n, 1], places[n, 2]
        for j in range(len(cycles)):
            first_row, count, per_cycle, side, channel, column = cycles[j]
            newest = whole_numbers[block, first_row] + int(data[block, count + w]) - 1
            samples = tape[block * width + w, side]
            table[row, column] = over_cycle(samples, newest, channel, data[block, per_cycle])
