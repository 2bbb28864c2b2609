"""Attacks on stored windows, by the same code that runs them live."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from numba import float64, int64, void
from numpy.typing import ArrayLike

from ...components.base.actions import ATTACKS, Attack
from ...components.scenario import validate_action
from ...core.arrays import Floats
from ...core.errors import InputError
from ...simd.compiling import compile_cached
from ...solver.state import NONE
from .channel import SensorAttack
from .forger import forge, wanted_lag
from .rows import Tampering, built_in_kinds, chooser, has_kernel, lagged, tamperings_of
from .sample import Sample, Target

_SIGNATURE = void(float64[:, :], float64[:, :], float64[:, :], float64[:], int64, int64)
_tamper: Any = None  # each compiled copy of `_apply` has its own


def _apply(
    window: Floats, sent: Floats, rows: Floats, store: Floats, start: int, dropped: int
) -> None:
    """Sample by sample, as live, since a replay plays back what later attacks did too."""
    for at in range(start, len(window)):
        k = at + dropped
        for n in range(len(rows)):
            _, channel, kind, begins, end, key, offset, size, lag = rows[n]
            if not begins <= k < end:
                continue
            c, first, numbers = int(channel), int(begins), store[int(offset) : int(offset + size)]
            if c == NONE:
                back = wanted_lag(numbers, window, at, k)
                for column in range(window.shape[1] if back else 0):
                    window[at, column] = sent[max(at - back, 0), column]
                forge(numbers, window[at], k, int(key))
                continue
            then = 0.0 if lag == NONE else sent[lagged(k, first, int(lag)) - dropped, c]
            sample = Sample(window[at, c], k, k - first, int(key), then, window[:, c], at)
            window[at, c] = _tamper(int(kind), sample, numbers)


@cache
def _compiled(kinds: tuple[type[Attack], ...]) -> Any:
    return compile_cached(_apply, "window", _SIGNATURE, {"_tamper": chooser(kinds)}, _nrt=True)


class WindowAttacks:
    """The compiled attacks for samples outside the solver: the built-in ones, and any added."""

    def __init__(self) -> None:
        self._kinds = tuple(built_in_kinds())

    def number_of(self, kind: type[Attack] | str) -> int:
        """Return the `kind` that a `Tampering` of this attack has."""
        kind = ATTACKS.find(kind) if isinstance(kind, str) else kind
        if not has_kernel(kind):
            return NONE
        self._kinds += (kind,) * (kind not in self._kinds)
        return self._kinds.index(kind)

    @property
    def apply(self) -> Any:
        """apply(window, sent, rows, store, start, dropped), which changes `window` in place.

        `rows` holds each `Tampering` as floats, and `store` their numbers. It begins at row `start`
        of the window. A stream that has let go of its oldest samples says how many.
        """
        return _compiled(self._kinds)


def attack_windows(
    windows: ArrayLike,
    attacks: Sequence[Mapping[str, Any]],
    channels: Sequence[str],
    rate_hz: float,
    full_scale: Mapping[str, float] | None = None,
    seed: int = 0,
    f_hz: float = 50.0,
) -> Floats:
    """Return an attacked copy of (sample, channel) or (window, sample, channel).

    Attacks are written as in a scenario, with times from the window's start and no sensor. Window n
    draws its random values and its noise from `seed + n`.
    """
    result = np.array(windows, float, order="C")
    if result.ndim not in (2, 3) or result.shape[-1] != len(channels):
        raise InputError(f"windows of shape {result.shape} do not end in {len(channels)} channels")
    scales, compiled = full_scale or {}, WindowAttacks()
    targets = {k: Target(name, rate_hz, f_hz, scales.get(name)) for k, name in enumerate(channels)}
    for n, window in enumerate(result.reshape(-1, *result.shape[-2:])):
        rows: list[Tampering] = []
        store: list[float] = []
        for number, tree in enumerate(attacks):
            attack = validate_action({"sensor": "window", **tree}, seed + n, f"/attacks/{number}")
            if not isinstance(attack, SensorAttack) or attack.after or attack.sensor is None:
                raise InputError(f"attacks[{number}] needs a running plant, not a stored window")
            kind = compiled.number_of(type(attack))
            found, numbers = tamperings_of(attack, kind, 0, targets, seed + n, number, len(store))
            rows, store = rows + found, store + numbers
        table = np.array(rows, float).reshape(-1, len(Tampering._fields))
        compiled.apply(window, window.copy(), table, np.array(store, float), 0, 0)
    return result
