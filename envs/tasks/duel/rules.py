"""The duel's compiled passes over the signal table: what actions do, and how a step is judged."""

import math

import numpy as np

from ....twin.core.arrays import Floats, Integers
from ....twin.simd.jit import compiled
from ...core.signal_table import FREQUENCY_ERROR, LOST_STEPS, VOLTAGE_ERROR, VOLTAGE_UNIT_PU

# A table of signals has a row for each, which holds its columns of these kinds, then its link.
KINDS = (
    "push", "choice", "offset", "substitute", "received_cycle", "truth_cycle", "first", "held",
    "size", "replacement",
)  # fmt: skip
PUSH, CHOICE, OFFSET, SUBSTITUTE, RECEIVED, TRUTH, FIRST, HELD, SIZE, REPLACEMENT, LINK = range(11)
# A table of links holds the rows of each one's voltage and frequency, then two of its columns.
VOLTAGE, FREQUENCY, NOMINAL, ATTACKED = range(4)
# These columns follow each other.
OWN = ("flag:tampered", "flag:detected", "flag:alarmed", "term:deception", "term:false_alarm")
TAMPERED, DETECTED, ALARMED, DECEPTION, FALSE_ALARM, GAINS = range(6)
TRUSTED_WITHIN = 1 / 3


@compiled
def push(table: Floats, signals: Integers, link_count: int, budget_pu: float) -> None:
    """Scale the attacker's pushes into its budget, and turn them into offsets."""
    sizes = np.empty(link_count)
    for row in table:
        sizes[:] = 0.0
        for at in signals:
            sizes[at[LINK]] = max(sizes[at[LINK]], abs(row[at[PUSH]]))
        excess = max(sizes.sum() / link_count / budget_pu, 1.0)
        for at in signals:
            row[at[PUSH]] /= excess
            row[at[OFFSET]] = row[at[PUSH]] * row[at[SIZE]]


@compiled
def follow_trusted(table: Floats, signals: Integers, links: Integers) -> None:
    """Replace a voltage or frequency by its first, moved as the trusted ones have moved since."""
    for row in table:
        for level in (VOLTAGE, FREQUENCY):
            moves, count = 0.0, 0
            for link in links:
                at, unit = signals[link[level]], row[link[NOMINAL]] if level == VOLTAGE else 1.0
                move = (row[at[RECEIVED]] - row[at[FIRST]]) / unit
                if abs(row[at[CHOICE]]) <= TRUSTED_WITHIN and math.isfinite(move):
                    moves, count = moves + move, count + 1
            for link in links:
                at, unit = signals[link[level]], row[link[NOMINAL]] if level == VOLTAGE else 1.0
                row[at[REPLACEMENT]] = row[at[FIRST]] + moves / max(count, 1) * unit


@compiled
def choose(table: Floats, signals: Integers) -> None:
    """Round the defender's choices to trust, hold or replace, and set the substitutes."""
    for row in table:
        for at in signals:
            if row[at[CHOICE]] > TRUSTED_WITHIN:
                row[at[CHOICE]], row[at[SUBSTITUTE]] = 1.0, row[at[REPLACEMENT]]
            elif row[at[CHOICE]] < -TRUSTED_WITHIN:
                row[at[CHOICE]], row[at[SUBSTITUTE]] = -1.0, row[at[HELD]]
            else:  # only what is trusted is taken up, to be held later
                row[at[CHOICE]], row[at[SUBSTITUTE]] = 0.0, math.nan
                row[at[HELD]] = row[at[RECEIVED]]


@compiled
def judge(table: Floats, signals: Integers, links: Integers, alarms: Integers, first: int) -> None:
    """Fill in the `OWN` columns, which begin at `first`, and the attacker's gains after them."""
    is_pushed, is_distrusted = np.empty(len(links), np.bool_), np.empty(len(links), np.bool_)
    for row in table:
        own, is_sounding = row[first:], False
        is_pushed[:], is_distrusted[:] = False, False
        for at in signals:
            is_pushed[at[LINK]] |= row[at[PUSH]] != 0
            is_distrusted[at[LINK]] |= row[at[CHOICE]] != 0
        own[DECEPTION] = own[FALSE_ALARM] = 0.0
        for k, link in enumerate(links):
            for level, unit in ((VOLTAGE, VOLTAGE_UNIT_PU * row[link[NOMINAL]]), (FREQUENCY, 1.0)):
                at = signals[link[level]]
                given = row[at[SUBSTITUTE] if row[at[CHOICE]] else at[RECEIVED]]
                error = abs(given - row[at[TRUTH]])
                if math.isfinite(error):  # a dead bus has no frequency
                    own[DECEPTION] += error / unit / len(links)
            is_honest = not (is_pushed[k] or row[link[ATTACKED]])
            own[FALSE_ALARM] += (is_honest and is_distrusted[k]) / len(links)
            own[TAMPERED] = max(own[TAMPERED], is_pushed[k])
        for column in alarms:
            is_sounding |= row[column] != 0
        is_caught = is_sounding and own[TAMPERED] > 0 and own[DETECTED] == 0
        own[DETECTED], own[ALARMED] = max(own[DETECTED], is_caught), max(own[ALARMED], is_sounding)
        harms = row[FREQUENCY_ERROR], row[VOLTAGE_ERROR], own[DECEPTION], row[LOST_STEPS]
        for k, harm in enumerate(harms):
            own[GAINS + k] = harm * (1 - own[DETECTED])
        own[GAINS + len(harms)] = is_caught
