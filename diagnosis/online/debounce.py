"""From single looks, which flicker, to verdicts that stand."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...twin.simd.jit import compiled, inlined

NO_CLASS = -1
# What a look found. From GAP on, these also say why a state is unknown.
SURE, SURE_OF_STALE, NOTHING_NEW = range(3)
GAP, STALE, FORGED, UNFAMILIAR, UNSURE, SILENT, STARTING, SUSPECT, INRUSH = range(3, 12)
SURE_AT_LAST = 12  # of a fault that was held back, so that health is in doubt at once
REASONS = {
    GAP: "samples are missing",
    STALE: "the data is frozen or replayed",
    FORGED: "the data looks forged",
    UNFAMILIAR: "unlike the training data",
    UNSURE: "no class is likely enough",
    SILENT: "the model finds nothing to judge",
    STARTING: "too little signal so far",
    SUSPECT: "a fault cannot yet be told from a forgery",
    INRUSH: "the currents look like a transformer's inrush",
}
_EXTRA_PATIENCE = 3  # looks, beyond those that confirm, for which a doubted verdict stands
_STILL_HEALTHY = 0.7  # a standing fault need only be the likeliest class
_FLAG_UP, _FLAG_DOWN = 0.5, 0.25
_NAMED_AGAIN = 0.3  # of its kind's probability, at which a place that was ruled out returns
# Data that fails again soon must stay whole for longer each time, before it vouches for health.
_SOON_S, _FIRST_WAIT_S, _LONGEST_WAIT_S = 10.0, 1.0, 8.0

STANDING = np.dtype(
    [
        ("since_s", "f8"),
        ("label", "i8"),
        ("reason", "i8"),
        ("confidence", "f8"),
        ("attack_confidence", "f8"),
        ("forged", "f8"),  # the model's own score, smoothed
        ("lapse_s", "f8"),  # when the data was last stale or missing
        ("wait_s", "f8"),  # after that, until it can vouch for health
        ("candidate", "i8"),  # a kind
        ("agreeing", "i8"),  # looks in a row for the candidate
        ("doubting", "i8"),  # looks in a row that do not bear out the label
        ("is_placed", "?"),  # by a probe, which outweighs the looks
        ("under_attack", "?"),
    ],
    align=True,
)
AT_START = np.array(
    (0, NO_CLASS, STARTING, 0, 0, 0, -np.inf, 0, NO_CLASS, 0, 0, False, False), STANDING
)


@inlined
def _give_up(now: Any, reason: int) -> None:
    now.label, now.reason, now.confidence = NO_CLASS, reason, 0.0


@inlined
def _place(now: Any, chances: Any, proba: Any, total: float, least: float, confirm: int) -> bool:
    """Narrow or widen a standing fault's set of places, and say whether it changed."""
    is_changed, now.confidence = False, 0.0
    for k in range(len(proba)):
        was_named = chances[k] > 0
        if proba[k] >= (least if was_named else _NAMED_AGAIN) * total:
            chances[k] = confirm
        elif was_named:
            chances[k] -= 1
        is_changed |= was_named != (chances[k] > 0)
    if not chances.any():
        chances[:] = confirm * (proba >= least * total)
    for named in np.flatnonzero(chances):
        now.confidence += proba[named]
        if not chances[now.label] or proba[named] > proba[now.label]:
            now.label = named
    return is_changed


@inlined
def _hear(now: Any, finding: int, look: Any, chances: Any, rules: Any, may_clear: bool) -> bool:
    """Take one look, and say whether it changed the places of a fault that stands.

    A class is named while it has `chances`: the looks in a row that it takes to rule it out.
    """
    (proba, totals), (kinds, healthy, confirm, least) = look, rules
    kind = kinds[totals.argmax()]
    own = np.where(kinds == kind, proba, -1.0)
    best, total = own.argmax(), totals[kind]
    is_likely = finding in (UNSURE, INRUSH) and (best != healthy or total >= _STILL_HEALTHY)
    if now.label != NO_CLASS and kinds[now.label] == kind and (finding == SURE or is_likely):
        now.agreeing = now.doubting = 0
        if now.is_placed:
            now.confidence = total
        return not now.is_placed and _place(now, chances, own, total, least, confirm)
    is_sure = finding == SURE and (may_clear or best != healthy)
    now.agreeing = (now.agreeing * (kind == now.candidate) + 1) * is_sure
    now.candidate = kind
    now.doubting += 1
    needed = confirm
    if best == healthy and now.reason == STARTING:
        needed = 1
    elif best == healthy and now.label != NO_CLASS:  # time for a replay to be found out
        needed = confirm + _EXTRA_PATIENCE
    if now.agreeing >= needed:
        now.label, now.reason, now.agreeing, now.doubting = best, SURE, 0, 0
        now.is_placed = False
        chances[:] = confirm * (own >= least * total)
        _place(now, chances, own, total, least, confirm)
    elif now.doubting >= confirm + _EXTRA_PATIENCE and not (best == healthy and now.agreeing > 1):
        is_waiting = not may_clear and now.label == NO_CLASS
        _give_up(now, now.reason if is_waiting else UNSURE if finding == SURE else finding)
    return False


@inlined
def _note_lapse(now: Any, time_s: float, was_healthy: bool) -> None:
    if time_s - now.lapse_s > _SOON_S + now.wait_s:
        now.wait_s = 0.0
    elif was_healthy:
        now.wait_s = min(max(2 * now.wait_s, _FIRST_WAIT_S), _LONGEST_WAIT_S)
    now.lapse_s = time_s


@compiled
def debounce(
    standing: tuple[NDArray[Any], NDArray[np.int16]],
    lanes: NDArray[np.int64],
    times: NDArray[np.float64],
    findings: NDArray[np.int64],
    proba: NDArray[np.float64],
    totals: NDArray[np.float64],
    forged: NDArray[np.float64],
    log_odds: NDArray[np.float64],
    rules: tuple[NDArray[np.int64], int, int, float],
    after: tuple[NDArray[Any], NDArray[np.int16]],
) -> NDArray[np.int64]:
    """Take looks in order, and return those that changed a verdict; `after` holds what to.

    `totals` is the probability of each class's kind. `rules` are the classes' kinds, the healthy
    class, the looks that confirm, and the least share of its kind at which a place is named.
    """
    is_change, (kinds, healthy, confirm, _) = np.zeros(len(lanes), np.bool_), rules
    for n in range(len(lanes)):
        now, chances, finding = standing[0][lanes[n]], standing[1][lanes[n]], findings[n]
        label, was_starting, was_attacked = now.label, now.reason == STARTING, now.under_attack
        if finding == SURE_OF_STALE:  # it may name a fault, but not rename one
            finding = SURE if label in (healthy, NO_CLASS) else STALE
        if finding in (GAP, STALE):
            _note_lapse(now, times[n], label == healthy)
        is_waiting = times[n] < now.lapse_s + now.wait_s
        if finding in (GAP, STALE):
            # A short freeze between any two windows must not keep a fault from being named.
            if finding == GAP or now.candidate == healthy or proba[n].any():
                now.agreeing = 0
            # An attacker who hides a fault must not thereby clear it.
            if finding == GAP or label in (healthy, NO_CLASS):
                _give_up(now, finding)
        elif finding == SUSPECT and label in (healthy, NO_CLASS):
            now.agreeing = 0
            _give_up(now, finding)
        elif finding != NOTHING_NEW:
            look, heard = (proba[n], totals[n]), SURE if finding == SURE_AT_LAST else finding
            is_change[n] = _hear(now, heard, look, chances, rules, not is_waiting)
            if finding == SURE_AT_LAST and now.label == healthy:
                _give_up(now, SUSPECT)
        if finding != NOTHING_NEW:
            now.forged += (forged[n] - now.forged) / (confirm + _EXTRA_PATIENCE)
        kept = now.attack_confidence * is_waiting
        now.attack_confidence = max(1 / (1 + np.exp(-log_odds[n])), now.forged, kept)
        now.under_attack = now.attack_confidence > (_FLAG_DOWN if was_attacked else _FLAG_UP)
        has_started = was_starting and now.reason != STARTING
        is_renamed = now.label != label and (
            NO_CLASS in (label, now.label) or kinds[label] != kinds[now.label]
        )
        if is_change[n] or is_renamed or now.under_attack != was_attacked or has_started:
            now.since_s, is_change[n] = times[n], True
            after[0][n], after[1][n] = now, chances
    return np.flatnonzero(is_change)


@compiled
def are_new(
    lanes: NDArray[np.int64], starts: NDArray[np.float64], last: NDArray[np.float64], gap: float
) -> NDArray[np.bool_]:
    """Say which aligned windows start over `gap` after their lane's `last`, and move that on."""
    is_new = np.zeros(len(lanes), np.bool_)
    for n in range(len(lanes)):
        if starts[n] > last[lanes[n]] + gap:
            is_new[n], last[lanes[n]] = True, starts[n]
    return is_new
