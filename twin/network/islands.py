"""The connected parts of a circuit, what leads each, and where the power flow starts from."""

import cmath
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.errors import ScenarioError
from .circuit import EARTH, Branch, Circuit, is_nonzero

DEAD = -1


class Islands(NamedTuple):
    """The connected parts of a circuit."""

    leader: Array  # for each node, its island's reference node, or DEAD
    start_v: Array  # over (lane, node)
    fixed: list[int]  # holds that keep their angle
    floating: list[int]  # the reference nodes of islands whose frequency inverters set
    anchors: list[int]  # for each hold, the node at which its voltage is kept


def find_islands(circuit: Circuit) -> Islands:
    links = links_of(circuit, (b for b in circuit.branches + circuit.breakers if is_nonzero(b.y)))
    count, holds = len(circuit.nodes), circuit.holds
    leader, turn = [DEAD] * count, [0j] * count
    nominal_v = circuit.nominal_v()
    leading_pu = np.zeros((circuit.lanes, count + 1), complex)

    def lead(node: int, v_pu: object) -> bool:
        if leader[node] != DEAD:
            return False
        leading_pu[:, node] = v_pu
        for reached, angle in reach(links, [node]):
            leader[reached], turn[reached] = node, angle
        return True

    fixed = [k for k, hold in enumerate(holds) if hold.p_w is None]
    generators = [k for k, hold in enumerate(holds) if hold.p_w is not None and hold.can_lead]
    for k in sorted(fixed, key=lambda k: not is_nonzero(holds[k].v)) + generators:
        if lead(holds[k].node, holds[k].v / nominal_v[:, holds[k].node]) and k in generators:
            fixed.append(k)
    floating = [unit.node for unit in circuit.injections if unit.is_forming and lead(unit.node, 1)]
    _check_unfed(circuit, leader)

    start_v = leading_pu[:, leader] * turn * nominal_v
    anchors = [hold.node for hold in holds]
    for k, first in _first_holds(circuit, fixed):
        hold, other = holds[k], holds[first]
        anchors[k] = other.node
        if k != first and np.any(abs(abs(other.v) / abs(hold.v) - 1) > 1e-9):
            cause = f"{other.label} and {hold.label} hold the same bus at different voltages"
            raise ScenarioError(("network",), cause)
        if k == first and leader[hold.node] != DEAD:
            start_v[:, hold.node] = (
                hold.v if k in fixed else abs(hold.v) * np.sign(start_v[:, hold.node])
            )
    is_live = leading_pu[0, leader] != 0  # a bridge that idles feeds nothing yet
    return Islands(np.where(is_live, leader, DEAD), start_v, fixed, floating, anchors)


def links_of(circuit: Circuit, branches: Iterable[Branch]) -> list[list[tuple[int, complex]]]:
    links: list[list[tuple[int, complex]]] = [[] for _ in circuit.nodes]
    for branch in branches:
        if branch.end != EARTH and branch.in_flow:
            ratio = branch.ratio[0] if type(branch.ratio) is np.ndarray else branch.ratio
            turn = cmath.rect(1, cmath.phase(ratio))
            links[branch.start].append((branch.end, turn))
            links[branch.end].append((branch.start, turn.conjugate()))
    return links


def reach(
    links: list[list[tuple[int, complex]]], roots: list[int]
) -> Iterator[tuple[int, complex]]:
    """Yield each node that the roots reach, with the transformers' turn on the shortest way."""
    seen, queue = set(roots), [(root, 1 + 0j) for root in roots]
    for node, angle in queue:
        yield node, angle
        for other, turn in links[node]:
            if other not in seen:
                seen.add(other)
                queue.append((other, angle * turn))


def _first_holds(circuit: Circuit, fixed: list[int]) -> Iterator[tuple[int, int]]:
    """Yield each hold, with the first of those that share its node through closed breakers."""
    holds, first_on = circuit.holds, dict[int, int]()
    closed = [breaker for breaker in circuit.breakers if breaker.y] if len(holds) > 1 else []
    links = links_of(circuit, closed) if closed else None
    for k in dict.fromkeys([*fixed, *range(len(holds))]):
        if (node := holds[k].node) not in first_on:
            first_on |= dict.fromkeys(dict(reach(links, [node])) if links else [node], k)
        yield k, first_on[node]


def _check_unfed(circuit: Circuit, leader: list[int]) -> None:
    """As in `runpp`, a part without a source is dead. An inverter cannot start there."""
    advice = "; it needs an ext_grid, a gen, or an inverter with control vsg or droop"
    if max(leader) == DEAD:
        raise ScenarioError(("network",), f"the network is an island with no source{advice}")
    for unit in circuit.injections:
        if leader[unit.node] == DEAD:
            place = f"{unit.label} at {circuit.nodes[unit.node].label}"
            raise ScenarioError(("network",), f"{place} is in an island with no source{advice}")
    if unfed := [c.element for c in circuit.consumers if c.is_on and leader[c.bus_node] == DEAD]:
        circuit.assumptions["a dead bus, which no source reaches at the start,"] += unfed
