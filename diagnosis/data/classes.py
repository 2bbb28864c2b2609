"""Class names, which say what is wrong and where: `inv2 a+ b-`, `section1 abg`, `dc_short`."""

import re
from typing import NamedTuple

HEALTHY = "healthy"
OTHER_FAULTS = ("short_circuit", "grid_sag")  # classes with no place, which recipes put last
MOST_CLASSES = 1000
GROUP_MARK = "|"  # joins places that cannot be told apart, as in `inv1|inv2 a+`

_SWITCHES = re.compile(r"(?:(.*?) )??([abc][+-](?: [abc][+-])*)")
_PHASES = re.compile(r"(?:(.*) )?([abc]g|[abc]{2,3}g?)")


class Fault(NamedTuple):
    """The parts of a class name such as `inv2 a+`: the kind of fault, and where it is."""

    kind: str  # healthy, open_switch, short_circuit, or the name's last word
    place: str = ""
    switches: tuple[str, ...] = ()
    phases: str = ""

    @property
    def places(self) -> list[str]:
        """The members of a group, or the one place, or none."""
        return self.place.split(GROUP_MARK) if self.place else []


def parse_class(name: str) -> Fault:
    if found := _SWITCHES.fullmatch(name):
        return Fault("open_switch", found[1] or "", switches=tuple(found[2].split()))
    if found := _PHASES.fullmatch(name):
        return Fault("short_circuit", found[1] or "", phases=found[2])
    place, _, kind = name.rpartition(" ")
    return Fault(kind, place)


def holds(named: str, truth: str) -> bool:
    """Say whether a verdict is true of a fault, though it may say less or name several places."""
    said, real = parse_class(named), parse_class(truth)
    return (
        said.kind == real.kind
        and said.switches in ((), real.switches)
        and said.phases in ("", real.phases)
        and (not said.place or real.place in said.places)
    )
