"""An attack as one row for each channel that it changes, and a store of numbers."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ...components.base.actions import ATTACKS, Attack
from ...core.signals import ON_STEP
from ...scenario.distributions import stream_key
from ...simd.compiling import Kernel, by_number
from ...simd.values import kernel
from ...solver.state import NONE
from .sample import Target


class Hold(NamedTuple):
    """What an attack needs to change one channel, or with a column of NONE whole samples."""

    column: int
    stream: str  # of its random numbers
    numbers: list[float]
    lag: int | None


class Tampering(NamedTuple):
    """One attack on one channel, over samples first <= k < end."""

    sensor: int
    channel: int  # NONE for a forger, which changes them all
    kind: int  # its place among the compiled attacks
    first: int
    end: float
    key: int
    start: int  # of its numbers in the store
    size: int  # how many they are
    lag: int = NONE


def tamperings_of(
    attack: Any,
    kind: int,
    sensor: int,
    targets: Mapping[int, Target],
    seed: int,
    number: int,
    stored: int,
) -> tuple[list[Tampering], list[float]]:
    """Return the rows of a run's `number`th attack, and the numbers to add to those `stored`.

    `targets` holds each of the sensor's channels under its column.
    """
    rows, store, last = [], list[float](), None
    rate_hz = next(iter(targets.values())).rate_hz
    first = math.ceil(attack.at_s * rate_hz - ON_STEP)
    end = math.inf if attack.end_s is None else math.ceil(attack.end_s * rate_hz - ON_STEP)
    for column, stream, numbers, lag in attack.holds(targets):
        key = stream_key(seed, f"attack/{number}/{stream}")
        if attack.has_memory or numbers != last:
            store, last = store + numbers, numbers
        start, lag = stored + len(store) - len(numbers), NONE if lag is None else lag
        rows.append(Tampering(sensor, column, kind, first, end, key, start, len(numbers), lag))
    return rows, store


@kernel
def lagged(k: int, first: int, lag: int) -> int:
    """Return which sample arrives at k on a delayed stream. It first stalls, as a real one does."""
    return max(k - lag, first - 1, 0)


def has_kernel(kind: type[Attack]) -> bool:
    return hasattr(kind, "tamper")


def built_in_kinds() -> list[type[Attack]]:
    return list(filter(has_kernel, ATTACKS.built_in()))


def chooser(kinds: Sequence[Any]) -> Kernel:
    """Return tamper(kind, sample, numbers), which runs one of these attacks."""
    return by_number([kernel(kind.tamper) for kind in kinds], "sample, numbers")
