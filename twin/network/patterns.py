"""How the voltages of a healthy bus lie to each other, if it has only some phases."""

from collections import defaultdict
from functools import lru_cache

import numpy as np

from ..core.arrays import Array
from ..core.phases import AXES
from .network import Network
from .rows import Element


def nominal_phasors(network: Network, bus: int, phases: str | None = None) -> Array:
    """Return a unit phasor for each of these phases, or of the bus's, and zero for the others."""
    there, pattern = network.phases(Element("bus", bus)), AXES.conj()
    if is_centre_tapped(network, bus):
        first, second = map("abc".index, there)
        pattern[second] = -pattern[first]
    return np.asarray(pattern * [phase in (phases or there or "abc") for phase in "abc"])


def is_centre_tapped(network: Network, bus: int) -> bool:
    return len(network.phases(Element("bus", bus))) == 2 and bus in _centre_tapped(network)


@lru_cache(maxsize=8)
def _centre_tapped(network: Network) -> set[int]:
    """Return the buses whose two legs come from one core, and so are in antiphase."""
    waiting, joined = [], defaultdict(list)
    for row in network.rows("trafo", "trafo3w"):
        if row.phase_data and len(row.phase_data.windings[0].coils) == 1:
            fed = {winding.bus for winding in row.phase_data.windings[1:]}
            waiting += [bus for bus in fed if len(network.phases(row.element, bus)) == 2]
    for row in network.rows("line", "impedance"):
        joined[row.buses[0]].append(row.buses[1])
        joined[row.buses[1]].append(row.buses[0])
    found = set()
    while waiting:
        if (bus := waiting.pop()) not in found and len(network.phases(Element("bus", bus))) == 2:
            found.add(bus)
            waiting += joined[bus]
    return found
