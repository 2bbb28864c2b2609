"""A path to earth from every node, which keeps isolated parts solvable."""

import numpy as np

from ..core.arrays import Array
from .circuit import Circuit
from .phasors import BranchArrays

_LEAK_S_V = np.array([4e-6, 4e-6, 4e-4])  # far above real insulation
# An unearthed feeder's voltage to earth follows from its small capacitances, so in a per-phase
# circuit a node leaks only enough to outweigh the rounding error of its stiffest branch.
_LEAK_SHARE, _LEAST_LEAK_S = 1e-13, 1e-13


def leaks_of(circuit: Circuit, net: BranchArrays, nominal_v: Array) -> Array:
    """Return each node's conductance to earth, over (lane, node, mode). `net` has no breakers."""
    if circuit.is_per_phase:
        leak = np.repeat(_by_stiffness(circuit, net, nominal_v)[..., None], 3, axis=-1)
    else:
        leak = _LEAK_S_V / nominal_v[..., None]
    for k, node in enumerate(circuit.nodes):
        if node.leaks:
            leak[:, k] *= node.leaks
    return leak


def _by_stiffness(circuit: Circuit, net: BranchArrays, nominal_v: Array) -> Array:
    """In volt-amperes, a branch is as stiff at either side of a transformer."""
    stiffest = np.zeros((circuit.lanes, net.count))
    at_ends = np.hstack([nominal_v, np.full((circuit.lanes, 1), np.inf)])
    lower_v = np.minimum(at_ends[:, net.start], at_ends[:, net.end])
    for nodes in (net.start, net.end):
        np.maximum.at(stiffest.T, nodes, (np.abs(net.admittances()).max(axis=2) * lower_v**2).T)
    leak = _LEAK_SHARE * stiffest[:, :-1] / nominal_v**2 + _LEAST_LEAK_S
    for breaker in circuit.breakers:
        closed_s = circuit.closed_conductance(breaker.start)
        leak[:, [breaker.start, breaker.end]] += _LEAK_SHARE * closed_s
    return np.asarray(leak)
