"""The table that plants, task and agents share, and the compiled passes over it at every step."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from ...twin.core.arrays import Floats, Integers
from ...twin.simd.jit import compiled

Vector = NDArray[np.float32]

BOUND = 10.0  # of every observation
VOLTAGE_UNIT_PU = 0.1
# The first columns. Errors are true, and averaged over the sensors that stand for the plant.
STEPS, STEPS_LEFT, ENDING, DARK_S, NOMINAL_HZ, FREQUENCY_ERROR, VOLTAGE_ERROR, LOST_STEPS = range(8)
REASONS = (
    "", "time is up", "voltage collapse", "frequency collapse", "DC collapse", "fault named",
    "ended by the task", "reconnected",
)  # fmt: skip
RUNNING, OUT_OF_TIME, VOLTAGE_COLLAPSE, FREQUENCY_COLLAPSE = range(4)
DC_COLLAPSE, NAMED, TASK_ENDED, RECONNECTED = range(4, len(REASONS))
_DARK_BELOW_PU, _DARK_BEYOND_PU = 0.5, 0.05  # of voltage, and of frequency
_BLACKOUT_S = 0.25  # longer than protection takes to clear a fault


class SignalTable:
    """`values` has a row for each lane, and a column in SI units for each name.

    The plants read and write the names that twin/simulation/taps.py lists, such as
    `received:pcc.v_v` and `command:inv1.p_w`. Any other name belongs to the task.
    """

    def __init__(self) -> None:
        self._columns = {f"first:{k}": k for k in range(LOST_STEPS + 1)}
        self.values: Floats = np.zeros((0, 0))

    @property
    def names(self) -> list[str]:
        return list(self._columns)

    def column(self, name: str) -> int:
        """Return a name's column, which is added if it is new."""
        return self._columns.setdefault(name, len(self._columns))

    def columns(self, names: Iterable[str]) -> Integers:
        return np.array([self.column(name) for name in names], int)

    def allocate(self, lanes: int) -> None:
        self.values = np.zeros((lanes, len(self._columns)))


@compiled
def accept(actions: Floats, columns: Integers, most: float, units: Floats, table: Floats) -> bool:
    """Put clipped actions on the signal table, unless any is not finite."""
    for value in actions.flat:
        if not math.isfinite(value):
            return False
    for k in range(len(actions)):
        for j in range(len(columns)):
            table[k, columns[j]] = min(max(actions[k, j], -most), most) * units[k, j]
    return True


@compiled
def measure(table: Floats, sensors: Integers, interval_s: float) -> None:
    """Count the step, and see how the plant is. A sensor's columns: voltage, nominal, frequency."""
    for k in range(len(table)):
        row, volts, hertz, has_voltage, is_lit = table[k], 0.0, 0.0, False, len(sensors) == 0
        for j in range(len(sensors)):
            v_pu = row[sensors[j, 0]] / row[sensors[j, 1]]
            off_hz = abs(row[sensors[j, 2]] - row[NOMINAL_HZ])
            # A dead bus has no frequency; its voltage error is what it costs.
            volts, hertz = volts + abs(v_pu - 1), hertz + (0.0 if math.isnan(off_hz) else off_hz)
            has_voltage |= v_pu > _DARK_BELOW_PU
            is_lit |= v_pu > _DARK_BELOW_PU and off_hz < _DARK_BEYOND_PU * row[NOMINAL_HZ]
        row[FREQUENCY_ERROR] = hertz / max(len(sensors), 1)
        row[VOLTAGE_ERROR] = volts / max(len(sensors), 1) / VOLTAGE_UNIT_PU
        row[STEPS], row[STEPS_LEFT] = row[STEPS] + 1, row[STEPS_LEFT] - 1
        row[DARK_S] = 0.0 if is_lit else row[DARK_S] + interval_s
        row[ENDING] = RUNNING if row[STEPS_LEFT] > 0 else OUT_OF_TIME
        if row[DARK_S] > _BLACKOUT_S:
            row[ENDING] = FREQUENCY_COLLAPSE if has_voltage else VOLTAGE_COLLAPSE
            row[LOST_STEPS] = row[STEPS_LEFT] + 1


@compiled
def normalise(table: Floats, columns: Integers, scales: Floats, out: Vector) -> None:
    """`scales` holds what reads as zero and the gain, over (lane, 2, entry).

    A dead bus's frequency, which is NaN, reads as low as any can.
    """
    for k in range(len(table)):
        row, centres, gains, seen = table[k], scales[k, 0], scales[k, 1], out[k]
        for j in range(len(columns)):
            value = (row[np.uint64(columns[j])] - centres[j]) * gains[j]
            seen[j] = -BOUND if math.isnan(value) else min(max(value, -BOUND), BOUND)


@compiled
def score(table: Floats, terms: Integers, weights: Floats, out: Floats) -> int:
    """Weigh each term, and return how many lanes have ended.

    A term's row holds its column of `table`, and the later column of `out` that it adds to.
    """
    ended: int = 0
    for k in range(len(table)):
        out[k, len(terms) :] = 0.0
        for j in range(len(terms)):
            out[k, j] = table[k, terms[j, 0]] * weights[j] + 0.0  # which turns -0 into 0
            out[k, terms[j, 1]] += out[k, j]
        ended += table[k, ENDING] != RUNNING
    return ended
