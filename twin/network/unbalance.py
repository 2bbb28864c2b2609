"""Negative- and zero-sequence voltages that unbalanced consumers cause."""

import copy

import numpy as np

from ..core.arrays import Array
from .circuit import Circuit
from .node_systems import NodeSystems
from .phasors import BranchArrays

_SEQUENCES = (1, 2)


class Unbalance:
    """Lines and transformers are symmetric, so each sequence is a linear network of its own."""

    def __init__(self, circuit: Circuit, net: BranchArrays, y: list[Array], leak: Array) -> None:
        self._net, self._leak = net, leak
        # Negative sequence passes a transformer with the opposite shift.
        self._ratios = {1: net.ratio.conj(), 2: net.zero_ratio}
        is_unknown = np.array([not node.is_driven for node in circuit.nodes] + [False])
        first = NodeSystems(*net.terms_at(), is_unknown, circuit.lanes)
        self._systems = dict(zip(_SEQUENCES, (first, copy.deepcopy(first)), strict=True))
        ones = np.ones((circuit.lanes, net.count), complex)
        for k, system in self._systems.items():
            terms = net.terms(y[k], self._ratios[k], leak[..., k], ones)[..., None] * [1, 1j]
            system.factorise(terms, np.ones((*ones.shape, 2), bool), np.ones(len(ones), bool))

    def correction(self, y: list[Array], v: Array, consumed: list[Array]) -> Array:
        """Return what to add to v, over (lane, node, sequence), to carry the consumed current."""
        change = np.zeros_like(v)
        for k, system in self._systems.items():
            drawn = self._net.drawn(y[k], self._ratios[k], self._leak[..., k], v[..., k])
            change[..., k] = -system.solve(drawn + consumed[k])
        return change
