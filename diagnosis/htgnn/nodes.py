"""The ten measured signals as the nodes of a graph: their types, and what relates them."""

from itertools import combinations, product

import torch
from torch import Tensor

from . import STATION_CHANNELS

NODES = len(STATION_CHANNELS)
DC, FREQUENCY, P, Q = 0, 7, 8, 9
CURRENTS, VOLTAGES = (1, 2, 3), (4, 5, 6)

TYPE_OF_NODE = [0, 1, 1, 1, 2, 2, 2, 3, 4, 4]  # DC, current, voltage, frequency and power

RELATIONS = {
    "power balance": [(DC, P)],
    "P-f control": [(FREQUENCY, P)],
    "Q-V control": list(product(VOLTAGES, [Q])),
    "power calculation": list(product(CURRENTS + VOLTAGES, (P, Q))),
    "same phase": list(zip(VOLTAGES, CURRENTS, strict=True)),
    "AC/DC conversion": list(product([DC], VOLTAGES)),
    "capacity": [(P, Q)],
    "between phases": [*combinations(CURRENTS, 2), *combinations(VOLTAGES, 2)],
}


def edges() -> Tensor:
    """Return 1 where a relation joins two nodes, over (node, node, relation)."""
    joined = torch.zeros(NODES, NODES, len(RELATIONS))
    for relation, pairs in enumerate(RELATIONS.values()):
        for one, other in pairs:
            joined[one, other, relation] = joined[other, one, relation] = 1
    return joined
