"""The parts of a network that its transformers leave without a solid earth."""

from .circuit import EARTH, Circuit, is_nonzero
from .reach import links_of


def loosely_earthed(circuit: Circuit, solid: set[int], loose: set[int]) -> set[int]:
    """Return the nodes that zero sequence joins to a `loose` node, and to no `solid` one."""
    if loose <= solid:
        return set()
    series = (b for b in circuit.branches + circuit.breakers if b.end != EARTH)
    links = links_of(circuit, [b for b in series if is_nonzero(b.y_zero) and not b.passes_earthing])
    return links.reached(list(loose)) - links.reached(list(solid))
