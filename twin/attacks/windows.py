"""Attacks on stored windows, by the same code that runs them live."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from numba import float64, int64, void
from numpy.typing import ArrayLike

from ..core.errors import InputError
from ..cyber.rows import Tampering, tamperings_of
from ..cyber.tampering import DELAY, PLAY, Samples, source_of, tamper
from ..scenario.attacks import ChannelAttack
from ..scenario.schema import validate_action
from ..solver.compiled import compile_cached


def _apply(
    window: Samples, sent: Samples, rows: Samples, waves: Samples, start: int, dropped: int
) -> None:
    """Sample by sample, as live, since a replay plays back what later attacks did too."""
    for at in range(start, len(window)):
        k = at + dropped
        for n in range(len(rows)):
            _, channel, code, begins, end, size, key, wave = rows[n]
            if begins <= k < end:
                c, kind, first, source = int(channel), int(code), int(begins), 0.0
                if kind == DELAY:
                    source = sent[source_of(k, first, kind, size) - dropped, c]
                elif kind == PLAY:
                    source = waves[int(wave) + source_of(k, first, kind, size)]
                tamper(window[:, c], at, k, first, kind, size, int(key), source)


@cache
def compiled_attacks() -> Any:
    """Return apply(window, sent, rows, waves, start, dropped), which changes `window` in place.

    It begins at row `start`. A stream that has let go of its oldest samples says how many.
    """
    signature = void(float64[:, :], float64[:, :], float64[:, :], float64[:], int64, int64)
    return compile_cached(_apply, "window", signature, {}, _nrt=True)


def attack_windows(
    windows: ArrayLike,
    attacks: Sequence[Mapping[str, Any]],
    channels: Sequence[str],
    rate_hz: float,
    full_scale: Mapping[str, float] | None = None,
    seed: int = 0,
    f_hz: float = 50.0,
) -> Samples:
    """Return an attacked copy of (sample, channel) or (window, sample, channel).

    Attacks are written as in a scenario, with times from the window's start and no sensor. Window n
    draws its random values and its noise from `seed + n`.
    """
    result = np.array(windows, float, order="C")
    if result.ndim not in (2, 3) or result.shape[-1] != len(channels):
        raise InputError(f"windows of shape {result.shape} do not end in {len(channels)} channels")
    columns = {name: k for k, name in enumerate(channels)}
    for n, window in enumerate(result.reshape(-1, *result.shape[-2:])):
        rows: list[Tampering] = []
        waves: list[float] = []
        for number, tree in enumerate(attacks):
            attack = validate_action({"sensor": "window", **tree}, seed + n, f"/attacks/{number}")
            if not isinstance(attack, ChannelAttack) or attack.after or attack.sensor is None:
                raise InputError(f"attacks[{number}] needs a running plant, not a stored window")
            found = tamperings_of(
                attack, 0, columns, full_scale or {}, rate_hz, f_hz, seed + n, number
            )
            rows += [row._replace(wave=len(waves)) for row in found]
            waves += getattr(attack, "values", None) or []
        table = np.array(rows, float).reshape(-1, len(Tampering._fields))
        compiled_attacks()(window, window.copy(), table, np.array(waves, float), 0, 0)
    return result
