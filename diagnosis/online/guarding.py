"""What an observer does differently for a hardened model, which has a guard of its own."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...twin.core.arrays import Floats, Integers
from ...twin.simd.jit import compiled
from .debounce import SURE, SURE_AT_LAST, SUSPECT, UNSURE

# A mark outlasts the replay that it found, so this is more than the share that may be forged.
_MOST_STALE = 0.6
_STILL_HEALTHY = 0.6
# With the looks that confirm it, a fault then outlasts the 40 ms that the usual budget can forge.
_WAIT_S, _FLAGGED_WAIT_S = 0.034, 0.017
_MEMORY = np.dtype([(name, "f8") for name in ("odds", "lapse_s", "kind", "kind_s", "fault_s")])


class Guarding:
    """Each lane's flag from the guard, and the time for which it has shown a fault."""

    def __init__(self, kinds: Integers, lanes: int, hold_s: float) -> None:
        self._kinds, self._hold_s = kinds, hold_s
        self._memory = np.zeros(lanes, _MEMORY)

    def restart(self, lanes: Any) -> None:
        self._memory[lanes] = 0

    def flags(self, lanes: Integers, times: Floats, seen: Integers, found: Any) -> Floats:
        """Return each look's log-odds of an attack. `found` is the examination of those `seen`."""
        alarms, odds = np.zeros((2, len(lanes)))
        if len(seen):
            alarms[seen], odds[seen] = found.alarm, found.odds
        log_odds: Floats = _hold_flags(self._memory, lanes, times, alarms, odds, self._hold_s)
        return log_odds

    def hold_back(
        self, lanes: Integers, times: Floats, totals: Floats, is_flagged: Any, findings: Integers
    ) -> None:
        """Weaken the findings of faults that are young enough to be a burst of forgery."""
        kinds = self._kinds[1 + totals[:, 1:].argmax(axis=1)] * (totals[:, 0] < _STILL_HEALTHY)
        waits = np.where(is_flagged, _FLAGGED_WAIT_S, _WAIT_S)
        _wait(self._memory, lanes, times, kinds, waits, is_flagged, findings)


@compiled
def _wait(
    memory: Any,
    lanes: Integers,
    times: Floats,
    kinds: Integers,
    waits: Floats,
    is_flagged: NDArray[np.bool_],
    findings: Integers,
) -> None:
    """Once any fault has shown for its wait, health is no longer vouched for without a flag."""
    for n in range(len(lanes)):
        own = memory[lanes[n]]
        if not own.kind:
            own.fault_s = times[n]
        if kinds[n] != own.kind:
            own.kind, own.kind_s = kinds[n], times[n]
        if not kinds[n] or findings[n] not in (SURE, UNSURE):
            continue
        if times[n] - own.kind_s < waits[n]:
            findings[n] = UNSURE
        if not is_flagged[n] and times[n] - own.fault_s >= waits[n]:
            findings[n] = SURE_AT_LAST if findings[n] == SURE else SUSPECT


@compiled
def _hold_flags(
    memory: Any, lanes: Integers, times: Floats, alarms: Floats, odds: Floats, hold_s: float
) -> Floats:
    """An alarm over 1 raises the flag for `hold_s`, and odds over 1 renew that."""
    log_odds = np.full(len(lanes), -np.inf)
    for n in range(len(lanes)):
        own = memory[lanes[n]]
        if alarms[n] > 1:
            own.odds = alarms[n]
        if alarms[n] > 1 or (times[n] < own.lapse_s and odds[n] > 1):
            own.lapse_s = times[n] + hold_s
        if times[n] < own.lapse_s:
            log_odds[n] = np.log(own.odds)
    return log_odds


@compiled
def note_mostly_stale(
    marks: Any, lanes: Integers, ends: Integers, span: int, columns: int, found: NDArray[np.bool_]
) -> None:
    """Mark the looks in whose last `span` samples too few are fresh to vouch for the plant."""
    for n in range(len(lanes)):
        stale = 0
        for age in range(min(span, ends[n] + 1)):
            stale += marks[lanes[n], (ends[n] - age) % marks.shape[1]] & columns != 0
        found[n] |= stale > _MOST_STALE * span
