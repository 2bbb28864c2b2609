"""From single looks, which flicker, to verdicts that stand."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...twin.simd.jit import compiled, inlined

NO_CLASS = -1
# What a look found. From GAP on, these also say why a state is unknown.
SURE, SURE_OF_STALE, NOTHING_NEW = range(3)
GAP, STALE, FORGED, UNFAMILIAR, UNSURE, SILENT, STARTING = range(3, 10)
REASONS = {
    GAP: "samples are missing",
    STALE: "the data is frozen or replayed",
    FORGED: "the data looks forged",
    UNFAMILIAR: "unlike the training data",
    UNSURE: "no class is likely enough",
    SILENT: "the model finds nothing to judge",
    STARTING: "too little signal so far",
}
_EXTRA_PATIENCE = 3  # looks, beyond those that confirm, for which a doubted verdict stands
_STILL_HEALTHY = 0.7  # a standing fault need only be the likeliest class
_FLAG_UP, _FLAG_DOWN = 0.5, 0.25

STANDING = np.dtype(
    [
        ("since_s", "f8"),
        ("label", "i8"),
        ("reason", "i8"),
        ("confidence", "f8"),
        ("attack_confidence", "f8"),
        ("forged", "f8"),  # the model's own score, smoothed
        ("candidate", "i8"),
        ("agreeing", "i8"),  # looks in a row for the candidate
        ("doubting", "i8"),  # looks in a row that do not bear out the label
        ("under_attack", "?"),
    ],
    align=True,
)
AT_START = np.array((0, NO_CLASS, STARTING, 0, 0, 0, NO_CLASS, 0, 0, False), STANDING)


@inlined
def _give_up(now: Any, reason: int) -> None:
    now.label, now.reason, now.confidence = NO_CLASS, reason, 0.0


@inlined
def _hear(now: Any, finding: int, proba: Any, healthy: int, confirm: int) -> None:
    best = proba.argmax()
    is_likely = finding == UNSURE and (best != healthy or proba[best] >= _STILL_HEALTHY)
    if best == now.label and (finding == SURE or is_likely):
        now.agreeing, now.doubting, now.confidence = 0, 0, proba[best]
        return
    now.agreeing = (now.agreeing * (best == now.candidate) + 1) * (finding == SURE)
    now.candidate = best
    now.doubting += 1
    needed = confirm
    if best == healthy and now.reason == STARTING:
        needed = 1
    elif best == healthy and now.label != NO_CLASS:  # time for a replay to be found out
        needed = confirm + _EXTRA_PATIENCE
    if now.agreeing >= needed:
        now.label, now.reason, now.confidence = best, SURE, proba[best]
        now.agreeing = now.doubting = 0
    elif now.doubting >= confirm + _EXTRA_PATIENCE and not (best == healthy and now.agreeing > 1):
        _give_up(now, UNSURE if finding == SURE else finding)


@compiled
def debounce(
    standing: NDArray[Any],
    lanes: NDArray[np.int64],
    times: NDArray[np.float64],
    findings: NDArray[np.int64],
    proba: NDArray[np.float64],
    forged: NDArray[np.float64],
    log_odds: NDArray[np.float64],
    healthy: int,
    confirm: int,
    after: NDArray[Any],
) -> NDArray[np.int64]:
    """Take looks in order, and return those that changed a verdict; `after` holds what to."""
    is_change = np.zeros(len(lanes), np.bool_)
    for n in range(len(lanes)):
        now, finding = standing[lanes[n]], findings[n]
        label, was_starting, was_attacked = now.label, now.reason == STARTING, now.under_attack
        if finding == SURE_OF_STALE:  # it may name a fault, but not rename one
            finding = SURE if label in (healthy, NO_CLASS) else STALE
        if finding in (GAP, STALE):
            # A short freeze between any two windows must not keep a fault from being named.
            if finding == GAP or now.candidate == healthy or proba[n].any():
                now.agreeing = 0
            # An attacker who hides a fault must not thereby clear it.
            if finding == GAP or label in (healthy, NO_CLASS):
                _give_up(now, finding)
        elif finding != NOTHING_NEW and not (finding == SILENT and was_starting):
            _hear(now, finding, proba[n], healthy, confirm)
        if finding != NOTHING_NEW:
            now.forged += (forged[n] - now.forged) / (confirm + _EXTRA_PATIENCE)
        now.attack_confidence = max(1 / (1 + np.exp(-log_odds[n])), now.forged)
        now.under_attack = now.attack_confidence > (_FLAG_DOWN if was_attacked else _FLAG_UP)
        has_started = was_starting and now.reason != STARTING
        if now.label != label or now.under_attack != was_attacked or has_started:
            now.since_s, is_change[n] = times[n], True
            after[n] = now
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
