"""Other faults that a window also shows, once its waves are negated or its phases renamed."""

from itertools import product
from typing import NamedTuple

from ...twin.core.signals import PHASE_WAVES
from ..data.channels import quantity_of
from ..data.classes import Fault, parse_class
from ..data.spec import Spec

_KNOWN_KINDS = {
    "healthy", "open_switch", "short_circuit", "dc_short", "disconnect", "trip", "grid_sag",
    "phase_jump", "frequency_ramp",
}  # fmt: skip


class Symmetry(NamedTuple):
    """Channel k takes `signs[k]` times channel `sources[k]`, and class k becomes `classes[k]`."""

    sources: list[int]
    signs: list[int]
    classes: list[int]


def symmetries(spec: Spec) -> list[Symmetry]:
    """Return the identity, and those of the other five that the channels and classes allow.

    Negated waves are the same plant half a cycle later, with the leg's other switch open. Renamed
    phases are a plant whose unbalance is renamed too, which a model should cope with anyway.
    """
    faults, found = [_renamed(parse_class(x), "abc", 1) for x in spec.classes], []
    # Another class may mean a phase or a sign, and an aligned window starts on phase a's rise.
    is_free = not spec.align and all(fault.kind in _KNOWN_KINDS for fault in faults)
    is_wave = [quantity_of(name) in PHASE_WAVES for name in spec.channels]
    for phases, sign in product(("abc", "bca", "cab"), (1, -1)) if is_free else [("abc", 1)]:
        moved = [
            name[:-3] + phases["abc".index(name[-3])] + name[-2:] if wave else name
            for name, wave in zip(spec.channels, is_wave, strict=True)
        ]
        images = [_renamed(fault, phases, sign) for fault in faults]
        if set(moved) == set(spec.channels) and set(images) == set(faults):
            classes = [k if x == faults[k] else faults.index(x) for k, x in enumerate(images)]
            sources = list(map(moved.index, spec.channels))
            found.append(Symmetry(sources, [sign if x else 1 for x in is_wave], classes))
    return found


def _renamed(fault: Fault, phases: str, sign: int) -> Fault:
    table = str.maketrans("abc+-", phases + "+-"[::sign])
    switches = tuple(sorted(switch.translate(table) for switch in fault.switches))
    return fault._replace(switches=switches, phases="".join(sorted(fault.phases.translate(table))))
