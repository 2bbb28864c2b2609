"""The connected parts of a circuit, what leads each, and where the power flow starts from."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.errors import ScenarioError
from .circuit import Circuit, Value, is_nonzero
from .phasors import BranchArrays
from .reach import links_among, links_of

DEAD = -1


class Islands(NamedTuple):
    """The connected parts of a circuit."""

    leader: Array  # for each node, its island's reference node, or DEAD
    start_v: Array  # over (lane, node)
    fixed: list[int]  # holds that keep their angle
    floating: list[int]  # the reference nodes of islands whose frequency inverters set
    anchors: list[int]  # for each hold, the node at which its voltage is kept


def find_islands(circuit: Circuit, net: BranchArrays, nominal_v: Array) -> Islands:
    links = links_among(net, net.y.any(axis=0) & net.in_flow)
    count, holds = len(circuit.nodes), circuit.holds
    leader, turn = np.full(count, DEAD), np.zeros(count, complex)
    leading_pu = np.zeros((circuit.lanes, count + 1), complex)

    def lead(node: int, volts: Value) -> bool:
        if leader[node] != DEAD:
            return False
        leading_pu[:, node] = volts / nominal_v[:, node]
        reached, turns = links.reach([node])
        leader[reached], turn[reached] = node, turns
        return True

    fixed = [k for k, hold in enumerate(holds) if hold.p_w is None]
    generators = [k for k, hold in enumerate(holds) if hold.p_w is not None and hold.can_lead]
    for k in sorted(fixed, key=lambda k: not is_nonzero(holds[k].v)) + generators:
        if lead(holds[k].node, holds[k].v) and holds[k].p_w is not None:
            fixed.append(k)
    forming = [unit.node for unit in circuit.injections if unit.is_forming]
    floating = [node for node in forming if lead(node, nominal_v[:, node])]
    _check_unfed(circuit, leader)

    start_v = leading_pu[:, leader] * turn * nominal_v
    anchors, sized = [hold.node for hold in holds], []
    for k, first in _first_holds(circuit, fixed):
        hold, other = holds[k], holds[first]
        anchors[k] = other.node
        if k != first and np.any(abs(abs(other.v) / abs(hold.v) - 1) > 1e-9):
            cause = f"{other.label} and {hold.label} hold the same bus at different voltages"
            raise ScenarioError(("network",), cause)
        if k == first and k in fixed:
            start_v[:, hold.node] = hold.v
        elif k == first:
            sized.append(hold)
    if nodes := [hold.node for hold in sized]:
        sizes = np.abs(circuit.stacked([hold.v for hold in sized]))
        start_v[:, nodes] = sizes * np.sign(start_v[:, nodes])
    is_live = leading_pu[0, leader] != 0  # a bridge that idles feeds nothing yet
    return Islands(np.where(is_live, leader, DEAD), start_v, fixed, floating, anchors)


def _first_holds(circuit: Circuit, fixed: list[int]) -> Iterator[tuple[int, int]]:
    """Yield each hold, with the first of those that share its node through closed breakers."""
    holds, first_on = circuit.holds, dict[int, int]()
    closed = [breaker for breaker in circuit.breakers if breaker.y] if len(holds) > 1 else []
    links = links_of(circuit, closed) if closed else None
    for k in dict.fromkeys([*fixed, *range(len(holds))]):
        if (node := holds[k].node) not in first_on:
            first_on |= dict.fromkeys(links.reached([node]) if links else [node], k)
        yield k, first_on[node]


def _check_unfed(circuit: Circuit, leader: Array) -> None:
    """As in `runpp`, a part without a source is dead. An inverter cannot start there."""
    advice = "; it needs an ext_grid, a gen, or an inverter with control vsg or droop"
    if leader.max() == DEAD:
        raise ScenarioError(("network",), f"the network is an island with no source{advice}")
    for unit in circuit.injections:
        if leader[unit.node] == DEAD:
            place = f"{unit.label} at {circuit.label(unit.node)}"
            raise ScenarioError(("network",), f"{place} is in an island with no source{advice}")
    is_dead = (leader == DEAD).tolist()
    if unfed := [c.element for c in circuit.consumers if is_dead[c.bus_node] and c.is_on]:
        circuit.assumptions["a dead bus, which no source reaches at the start,"] += unfed
