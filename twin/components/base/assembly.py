"""A plant as its components see it: while it is built, and in the solver's memory."""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from ...core.arrays import Array, Integers
from ...core.signals import ON_STEP
from ...network.boundary import Outside
from ...network.circuit import Circuit, is_nonzero
from ...network.network import Network
from ...network.reach import links_of
from ...network.rows import Element
from ...network.wiring import Wiring
from ...simd.layout import Struct
from ...simd.memory import ALL, Cell, Memory
from ...solver.state import BreakerState
from ...solver.steady_state import SteadyState
from ...solver.tape import Tapes

Part = TypeVar("Part")


class Spot(NamedTuple):
    """Where a sensor sits."""

    element: Element | None
    bus: int


@dataclass
class Wants:
    """What a scenario asks of its network's elements, gathered before the circuit is built."""

    operated: set[Element] = field(default_factory=set)  # these need breakers
    changed: set[Element] = field(default_factory=set)
    constant: set[Element] = field(default_factory=set)  # these hold their power
    profiled: set[Element] = field(default_factory=set)
    cuts: dict[Element, set[float]] = field(default_factory=lambda: defaultdict(set))
    spots: tuple[Spot, ...] = ()


class Drawn(Protocol):
    """One seed's scenario with its network. A component knows which keys its `scenario` has."""

    @property
    def seed(self) -> int: ...
    @property
    def scenario(self) -> Any: ...
    @property
    def network(self) -> Network: ...
    @property
    def spots(self) -> tuple[Spot, ...]: ...
    @property
    def cuts(self) -> dict[Element, list[float]]: ...
    @property
    def curves(self) -> tuple[Any, ...]: ...
    @property
    def fmus(self) -> tuple[Any, ...]: ...
    @property
    def outside(self) -> Outside | None: ...


class Assembly(ABC):
    """The circuit and its components, in lanes of the solver's memory."""

    step_s: float
    circuit: Circuit
    memory: Memory
    tapes: Tapes
    node_rows: Integers  # each node's row in the memory
    parts: dict[type, Any]  # each component, by its class
    memo: dict[Hashable, Any]  # for what its users work out from the structure

    def part(self, kind: type[Part]) -> Part:
        found: Part = self.parts[kind]
        return found

    def step_at(self, time_s: float) -> int:
        """Return the first step that is not before a time."""
        return math.ceil(time_s / self.step_s - ON_STEP)

    def steps_in(self, interval_s: float) -> int:
        return max(round(interval_s / self.step_s), 1)

    def make_room(self, struct: type[Struct], rows: int) -> None:
        if rows > self.memory.counts[struct]:
            self.memory = self.memory.resized({struct: 2 * rows})

    @abstractmethod
    def include(self, component: Any, kind: type) -> int:
        """Have a component run one more kind if need be, and return that kind's number there."""

    def cell(self, unit: str, key: str) -> Cell | None:
        """Locate a field of an inverter or a device."""
        return next(filter(None, (part.cell(unit, key) for part in self.parts.values())), None)

    def set_point_cells(self, unit: str, changes: Mapping[str, float]) -> dict[Cell, Any]:
        """Return what to write so that an inverter or a device takes these set-points."""
        owner = next(part for part in self.parts.values() if unit in part.units)
        cells: dict[Cell, Any] = owner.set_point_cells(unit, changes)
        return cells

    def closed_breakers(self, lane: int) -> tuple[bool, ...]:
        """Return how the breakers stand, once they have done as told."""
        return tuple(self.memory.get(lane, BreakerState.wanted, ALL).any(axis=1).tolist())

    def reached(self, lane: int, roots: tuple[int, ...]) -> frozenset[int]:
        """Return the nodes that are joined to these."""
        circuit, closed = self.circuit, self.closed_breakers(lane)
        if (key := ("reached", roots, closed)) not in self.memo:
            conducting = [b for b in circuit.branches if is_nonzero(b.y)]
            links = links_of(circuit, [*conducting, *compress(circuit.breakers, closed)])
            self.memo[key] = frozenset(links.reached(roots))
        nodes: frozenset[int] = self.memo[key]
        return nodes


class Build:
    """What components are handed while a model is built. Arrays in it are over lanes first."""

    steady: SteadyState  # from `settle` on
    demand: Array  # the loads' power, over (lane, consumer, power of v, limb)

    def __init__(
        self,
        model: Assembly,
        instances: Sequence[Drawn],
        wiring: Wiring,
        offsets: Mapping[type, Array],
        kept: dict[str, Any],
    ) -> None:
        self.model, self.instances, self.first = model, instances, instances[0]
        self.scenarios = [instance.scenario for instance in instances]
        self.wiring, self.circuit, self.step_s = wiring, wiring.circuit, model.step_s
        self._offsets, self._kept = offsets, kept

    def once(self, work: Callable[["Build"], Part]) -> Part:
        """Do work that depends only on the settings, unless an earlier round of settling has."""
        if (key := work.__qualname__) not in self._kept:
            self._kept[key] = work(self)
        result: Part = self._kept[key]
        return result

    def offsets(self, component: object, count: int) -> Array:
        """Return what a component's last `correction` gave, or zeros the first time."""
        given = self._offsets.get(type(component))
        return np.zeros((len(self.instances), count)) if given is None else given
