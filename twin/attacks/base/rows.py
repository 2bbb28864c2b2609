"""An attack as one row for each channel that it changes, and a store of numbers."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ...components.base.actions import ATTACKS, Attack
from ...core.errors import InputError, suggest
from ...core.signals import ON_STEP
from ...scenario.distributions import stream_key
from ...simd.compiling import Kernel, by_number
from ...simd.values import kernel
from ...solver.state import NONE
from .sample import Target


class Tampering(NamedTuple):
    """One attack on one channel, over samples first <= k < end."""

    sensor: int
    channel: int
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
    columns = {target.name: column for column, target in targets.items()}
    rows, store, last = [], list[float](), None
    for name in dict.fromkeys(attack.channels or columns):
        if name not in columns:
            raise InputError(f"there is no channel {name!r}{suggest(name, columns)}")
        target = targets[columns[name]]
        first = math.ceil(attack.at_s * target.rate_hz - ON_STEP)
        end = (
            math.inf if attack.end_s is None else math.ceil(attack.end_s * target.rate_hz - ON_STEP)
        )
        key = stream_key(seed, f"attack/{number}/{'' if attack.is_by_packet else name}")
        numbers, lag = list(attack.numbers(target)), attack.lag(target)
        if attack.has_memory or numbers != last:
            store, last = store + numbers, numbers
        start, lag = stored + len(store) - len(numbers), NONE if lag is None else lag
        rows.append(
            Tampering(sensor, columns[name], kind, first, end, key, start, len(numbers), lag)
        )
    return rows, store


@kernel
def lagged(k: int, first: int, lag: int) -> int:
    """Return which sample arrives at k on a delayed stream. It first stalls, as a real one does."""
    return max(k - lag, first - 1, 0)


def built_in_kinds() -> list[type[Attack]]:
    return [kind for kind in ATTACKS.built_in() if hasattr(kind, "tamper")]


def chooser(kinds: Sequence[Any]) -> Kernel:
    """Return tamper(kind, sample, numbers), which runs one of these attacks."""
    return by_number([kernel(kind.tamper) for kind in kinds], "sample, numbers")
