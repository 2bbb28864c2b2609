"""The parts of a network that its transformers leave without a solid earth."""

from .circuit import EARTH, Circuit, is_nonzero
from .islands import links_of, reach


def loosely_earthed(circuit: Circuit, solid: set[int], loose: set[int]) -> set[int]:
    """Return the nodes that zero sequence joins to a `loose` node, and to no `solid` one."""
    if loose <= solid:
        return set()
    passing = (
        branch
        for branch in circuit.branches + circuit.breakers
        if branch.end != EARTH and is_nonzero(branch.y_zero) and not branch.passes_earthing
    )
    links = links_of(circuit, passing)
    return dict(reach(links, list(loose))).keys() - dict(reach(links, list(solid))).keys()
