"""What a plant's operators switch on and off in normal running."""

from collections.abc import Collection

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ...twin.network.network import Network
from ...twin.network.rows import Element, Row


def switchable(network: Network, kept_buses: Collection[int]) -> list[Element]:
    """Return the motors, the shunts, and the transformers that alone feed nothing but loads."""
    kept = [*kept_buses, *(row.buses[0] for row in network.supplies())]
    found = [row.element for row in network.rows("motor", "shunt")]
    branches = [x for x in network.rows("line", "trafo", "trafo3w", "impedance") if x.in_service]
    branches += [x for x in network.rows("switch") if x.get("et") == "b"]
    for row in (row for row in branches if row.element.kind == "trafo"):
        others = [x for x in branches if x is not row]
        if _joined(row.buses[1], others).isdisjoint(kept):
            found.append(row.element)
    return found


def _joined(bus: int, branches: list[Row]) -> set[int]:
    pairs = [(bus, bus), *((x.buses[0], end) for x in branches for end in x.buses[1:])]
    buses, ends = np.unique(pairs, return_inverse=True)
    graph = coo_array((np.ones(len(pairs)), ends.T), shape=(len(buses),) * 2)
    parts = connected_components(graph, directed=False)[1]
    return set(buses[parts == parts[ends[0, 0]]].tolist())
