"""Negative- and zero-sequence voltages that unbalanced consumers cause."""

import numpy as np

from ..core.arrays import Array
from .circuit import Circuit
from .phasors import BranchArrays, LaneSystems

_SEQUENCES = (1, 2)


class Unbalance:
    """Lines and transformers are symmetric, so each sequence is a linear network of its own."""

    def __init__(self, circuit: Circuit, net: BranchArrays, y: list[Array], leak: Array) -> None:
        self._net, self._leak = net, leak
        # Negative sequence passes a transformer with the opposite shift.
        self._ratios = {1: net.ratio.conj(), 2: net.zero_ratio}
        nodes = np.arange(net.count)
        rows, columns = np.append(net.rows, nodes), np.append(net.columns, nodes)
        is_earthed = np.array([node.is_driven for node in circuit.nodes] + [True])
        self._systems = {
            k: LaneSystems(rows, columns, is_earthed, circuit.lanes) for k in _SEQUENCES
        }
        for k, system in self._systems.items():
            system.factorise(np.hstack([net.entries(y[k], self._ratios[k]), leak[..., k]]))

    def correction(self, y: list[Array], v: Array, consumed: list[Array]) -> Array:
        """Return what to add to v, over (lane, node, sequence), to carry the consumed current."""
        change = np.zeros_like(v)
        for k, system in self._systems.items():
            drawn = (
                self._net.drawn(y[k], self._ratios[k], v[..., k]) + self._leak[..., k] * v[..., k]
            )
            change[..., k] = -system.solve(drawn + consumed[k])
        return change
