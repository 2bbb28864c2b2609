"""The sets of open switches, which of them look alike, and the bridge's symmetries."""

from collections.abc import Collection
from itertools import combinations, permutations

from ...twin.components.inverter.events import SWITCHES
from ..data.classes import HEALTHY

UNKNOWN = "unknown"
_SETS: list[frozenset[str]] = [
    frozenset(x) for count in range(3) for x in combinations(SWITCHES, count)
]
_OPPOSITE = {"+": "-", "-": "+"}


def name_of(switches: Collection[str]) -> str:
    return UNKNOWN if len(switches) > 2 else " ".join(sorted(switches)) or HEALTHY


CLASSES = (*map(name_of, _SETS), UNKNOWN)


def masked_by(switches: Collection[str]) -> str | None:
    """With a+ and b+ open, c can carry no negative current, whether c- works or not."""
    sides, legs = {x[1] for x in switches}, {x[0] for x in switches}
    if len(sides) == 1 and len(legs) == 2:
        return (set("abc") - legs).pop() + _OPPOSITE[sides.pop()]
    return None


def acceptable(surely: Collection[str], possibly: Collection[str], is_unclear: bool) -> int:
    """Return a bit for each class that is right while some switches have yet to show."""
    bits = [
        (set(surely) <= switches or (is_unclear and bool(switches))) and switches <= set(possibly)
        for switches in _SETS
    ]
    return sum(bit << k for k, bit in enumerate([*bits, is_unclear or len(possibly) > 2]))


def _image(order: tuple[int, ...], sign: int) -> list[int]:
    """Return what each class becomes in the currents `sign * i[order]`."""

    def moved(switch: str) -> str:
        leg = "abc"[order.index("abc".index(switch[0]))]
        return leg + (switch[1] if sign > 0 else _OPPOSITE[switch[1]])

    return [*(_SETS.index(frozenset(map(moved, x))) for x in _SETS), len(_SETS)]


# Renaming the phases, in either sequence, or reversing all currents gives another true record.
SYMMETRIES = [(x, sign, _image(x, sign)) for x in permutations(range(3)) for sign in (1, -1)]
