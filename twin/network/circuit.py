"""A three-phase circuit: the form between a network's tables and the solver's memory.

A phasor is the space vector at t = 0, so a balanced voltage's magnitude is its line-to-line RMS
value and three-phase power is V conj(I). A `Value` is one number, or an array with one per lane.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.errors import listed
from .network import Network
from .rows import Element
from .tables import Table

Value = Any

EARTH = -1
_NAMED = 8
CLOSED_OHM_PER_V = 1e-6 / 400
_ALL_POLES = np.ones(3, bool)


@dataclass(slots=True)
class Node:
    """A three-phase node."""

    key: Hashable
    label: str  # empty for a bus, which the network names
    nominal_v: Value
    # For a node added in mid-run: the nodes, with weights, whose voltage it starts from.
    between: tuple[tuple[int, Value], ...] = ()
    is_driven: bool = False  # an EMF, not an unknown
    leaks: tuple[bool, bool, bool] | None = None  # by mode, unless all do


@dataclass(slots=True)
class Branch:
    """A series R-L or R-C in each mode, given as its admittance at the nominal frequency.

    With `wiring` they are three limbs instead, across which lie any combinations of the phases.
    """

    owner: Element | None
    part: Hashable
    start: int
    end: int
    y: Value
    y_zero: Value
    ratio: Value = 1.0  # of an ideal transformer at the start, for positive sequence
    zero_ratio: Value = 1.0
    wiring: Array | None = None  # instead of the ratios: from the start's modes to three limbs
    end_wiring: Array | None = None  # likewise, from the end's modes
    y_second: Value = None  # of the second limb, if that is not `y`; the third has `y_zero`
    is_inductive: bool = False  # a negative reactance is then an inductor, not a capacitor
    in_flow: bool = True  # otherwise its device accounts for its positive sequence
    y_negative: Value = None  # what the power flow sees, if that is not `y`
    y_flow: Value = None
    continues: int | None = None  # the branch whose current it takes when a line is cut
    passes_earthing: bool = False  # its zero sequence flows through a neutral's impedance

    @property
    def key(self) -> Hashable:
        return self.owner, self.part

    @property
    def poles(self) -> Array:
        """The phases that a breaker has."""
        return _ALL_POLES if self.wiring is None else np.asarray(self.wiring.any(axis=1))


class SlackShare(NamedTuple):
    """With distributed slack, a source gives `p_w` and a share of what its island then lacks."""

    p_w: float
    weight: float


@dataclass(slots=True)
class VoltageConstraint:
    """A voltage that the power flow keeps: only its magnitude, if the power is given."""

    label: str
    node: int
    v: Value
    p_w: float | None = None
    weight: Value = 1.0  # its share of reactive power among holds on one node
    can_lead: bool = True  # whether it may be the reference of an island with no other
    q_limits_var: tuple[float, float] | None = None
    slack: SlackShare | None = None


@dataclass(slots=True)
class Injection:
    """An inverter's power in the flow: power - p_per_speed * speed + j q_per_pu * (v_pu - v)."""

    label: str
    node: int
    power: Value
    p_per_speed: Value
    q_per_pu: Value
    v_pu: Value  # NaN: whatever the flow gives, or 1 in an island
    is_forming: bool
    negative_s: Value = 0  # times the negative sequence's V², the positive one gives this more
    limb: Array | None = None  # if it has one phase: from its node's modes to its voltage


@dataclass(slots=True)
class Consumer:
    """An element with a set power. It is an impedance, or a follower if it can generate."""

    element: Element
    table: Table
    node: int
    bus_node: int
    branch: int
    # Each limb's power at nominal voltage: constant, proportional to v, and to v squared.
    power: Array
    is_delta: bool
    is_follower: bool
    is_on: bool
    can_generate: bool
    is_machine: bool  # an induction motor draws its power, and `branch` is only its capacitor
    limbs: Array  # from its node's modes to each limb's voltage; zero for a limb that it lacks
    rated_pu: float = 1.0  # its limbs' rated voltage, over what the bus's nominal one gives them
    # Between the last two its power is as given. Below the first it is an impedance.
    band_pu: tuple[float, float, float] | None = None

    @property
    def label(self) -> str:
        return str(self.table[self.element.key])


@dataclass(slots=True)
class Supply:
    """An EMF behind `branch`. Only generators have a rating."""

    element: Element
    branch: int
    hold: int
    rating_va: float = math.inf
    rated_v: float = math.nan


class Core(NamedTuple):
    """A transformer's core, as seen from the terminal of its low-voltage winding."""

    element: Element
    node: int
    limbs: Array  # from the node's modes to each limb's voltage, as that of a star
    rated_v: float
    base_ohm: float
    leakage_pu: float


@dataclass
class Circuit:
    """Nodes, branches, breakers and sources, with a value for each lane where lanes differ."""

    network: Network
    lanes: int
    f_hz: float
    is_balanced: bool = True
    is_per_phase: bool = False  # whether its branches may couple the sequences
    nodes: list[Node] = field(default_factory=list)
    branches: list[Branch] = field(default_factory=list)
    breakers: list[Branch] = field(default_factory=list)  # y is zero while open
    holds: list[VoltageConstraint] = field(default_factory=list)
    injections: list[Injection] = field(default_factory=list)
    consumers: list[Consumer] = field(default_factory=list)
    power: Array = field(default_factory=lambda: np.zeros((0, 3, 3), complex))  # of all of those
    supplies: list[Supply] = field(default_factory=list)
    cores: list[Core] = field(default_factory=list)
    bus_nodes: dict[int, int] = field(default_factory=dict)
    # An element's node at a bus, unless that is the bus's own.
    terminals: dict[tuple[Element, int], int] = field(default_factory=dict)
    cut_nodes: dict[Element, list[int]] = field(default_factory=dict)
    # What was assumed for missing data, and for which elements.
    assumptions: dict[str, list[Element]] = field(default_factory=lambda: defaultdict(list))

    def add_node(self, node: Node) -> int:
        self.nodes.append(node)
        return len(self.nodes) - 1

    def add_branch(self, branch: Branch) -> int:
        self.branches.append(branch)
        return len(self.branches) - 1

    def add_shunt(
        self, owner: Element | None, part: Hashable, node: int, y: Value, y0: Value
    ) -> None:
        if is_nonzero(y) or is_nonzero(y0):
            self.add_branch(Branch(owner, part, node, EARTH, y, y0))

    def add_source(
        self, owner: Element, part: str, label: str, node: int, y: Value, y_zero: Value
    ) -> int:
        """Add an EMF behind an admittance, and return the branch from it to `node`."""
        inner = Node((owner, part), label, self.nodes[node].nominal_v, is_driven=True)
        branch = Branch(owner, part, self.add_node(inner), node, y, y_zero, in_flow=False)
        return self.add_branch(branch)

    def closed_conductance(self, node: int) -> float:
        """Return the conductance of a closed contact: 1 micro-ohm at 400 V, more above."""
        return float(1 / (CLOSED_OHM_PER_V * self.nodes[node].nominal_v))

    def stacked(self, values: Sequence[Value], kind: type = complex) -> Array:
        """Return values as an array over (lane, item)."""
        table: Array = np.empty((self.lanes, len(values)), kind)
        if np.ndarray not in map(type, values):
            table[:] = values
            return table
        table[:] = [0 if type(value) is np.ndarray else value for value in values]
        for k, value in enumerate(values):
            if type(value) is np.ndarray:
                table[:, k] = value
        return table

    def turns(self, branches: Sequence[Branch]) -> Array:
        """Return what each branch sees of its start's modes, over (lane, branch, 3, 3)."""
        if not branches:
            return np.zeros((self.lanes, 0, 3, 3))
        ratio = self.stacked([b.ratio for b in branches])
        turns = np.zeros((*ratio.shape, 3, 3))
        turns[..., 0, 0] = turns[..., 1, 1] = ratio.real
        turns[..., 1, 0], turns[..., 0, 1] = ratio.imag, -ratio.imag
        turns[..., 2, 2] = self.stacked([b.zero_ratio for b in branches]).real
        if wired := [row for row, b in enumerate(branches) if b.wiring is not None]:
            turns[:, wired] = [branches[row].wiring for row in wired]
        return turns

    def instability(self) -> str:
        """Name the negative resistances, which feed any disturbance in the time domain."""
        # One leg of a three-winding star may be negative in a transformer that is passive.
        active = dict.fromkeys(
            f"{b.owner.kind} {b.owner.key}"
            for b in self.branches
            if b.owner and not b.is_inductive and np.min(np.real(b.y)) < 0
        )
        if not active:
            return ""
        names = listed(list(active), _NAMED)
        return f"a negative resistance is unstable in the time domain, and is found in {names}"

    def label(self, node: int) -> str:
        own: Any = self.nodes[node]
        return own.label or str(self.network[own.key])

    def nominal_v(self) -> Array:
        return self.stacked([node.nominal_v for node in self.nodes], float)


def is_nonzero(value: Value) -> bool:
    return bool(value.any() if type(value) is np.ndarray else value)


def per_lane(values: Sequence[Any]) -> Value:
    """Return one number if all lanes agree, which keeps the arithmetic that follows cheap."""
    return values[0] if len(set(values)) == 1 else np.array(values)


def summed(values: Array, index: Array, count: int) -> Array:
    """Add values over (lane, item) into (lane, index[item])."""
    lanes = len(values)
    total = np.zeros(lanes * count, values.dtype)
    if lanes > 1:
        index = (np.arange(0, lanes * count, count)[:, None] + index).ravel()
    np.add.at(total, index, values.ravel())
    return total.reshape(lanes, count)
