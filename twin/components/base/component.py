"""The interface of everything that takes part in a run, and its registry."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np

from ...core.arrays import Array
from ...core.errors import InputError
from ...core.registry import Registry
from ...network.network import Network
from ...scenario.kinds import type_names
from ...simd.compiling import Kernel
from ...simd.layout import Struct
from ...simd.memory import Cell, Memory
from ...solver.state import NONE, SolverState
from ...solver.step import Stage
from .actions import EVENTS, Event
from .assembly import Assembly, Build, Wants
from .run import Run


class Metering(NamedTuple):
    """Where a sensor inside a unit measures: at a node of the circuit, or in the unit's fields."""

    full_scale: dict[str, Any]  # by channel, over lanes
    node: int | None = None
    branch: int = NONE  # whose current it takes
    cells: Mapping[str, Cell] = {}  # by channel


class Component:
    """All devices of one kind in a model, with a value for each lane.

    The class says what the kind needs in the solver's memory and in the time loop. An instance is
    made for each model, and is taken through `stamp`, `settle`, `rows` and `load` in this order.
    Most plug-ins need only the simpler `Device`.
    """

    name: ClassVar[str]
    needs: ClassVar[tuple[type["Component"], ...]] = ()  # these come before it at every stage
    structs: ClassVar[tuple[type[Struct], ...]] = ()
    events: ClassVar[tuple[type[Event], ...]] = ()
    # The attributes that hold an array over lanes, which forks copy and restarts take over.
    lane_arrays: ClassVar[tuple[str, ...]] = ()
    # Optional built-ins are left out, and cost nothing, unless one of them `is_used`.
    is_optional: ClassVar[bool] = False

    units: Mapping[str, int] = {}  # the row of each one that can be commanded

    @classmethod
    def register(cls) -> None:
        COMPONENTS.add(cls.name, cls, register_component)
        for event in cls.events:
            for name in type_names(event):
                EVENTS.add(name, event, None)

    @classmethod
    def is_used(cls, scenario: Any, network: Network) -> bool:
        """Say whether a scenario needs this optional component."""
        return True

    @classmethod
    def kinds(cls, scenario: Any) -> Sequence[type]:
        """Return the classes, such as control laws, whose kernels it runs in this scenario."""
        return ()

    @classmethod
    def structs_of(cls, kinds: Sequence[type]) -> Sequence[type[Struct]]:
        return cls.structs

    @classmethod
    def kernels(cls, kinds: Sequence[type]) -> Mapping[Stage, Kernel]:
        """Return what it does at each stage of the time loop."""
        return {}

    @classmethod
    def want(cls, scenario: Any, network: Network, wants: Wants) -> None:
        """Resolve what its settings name in the network, and say what the circuit needs."""

    @classmethod
    def structure(cls, scenario: Any) -> Hashable:
        """Return what lanes must agree on to share it. All else may differ by lane."""
        return None

    def __init__(self, build: Build) -> None:
        """Read its settings."""

    def stamp(self, build: Build) -> None:
        """Add its nodes and branches to the circuit, and its powers to the power flow."""

    def settle(self, build: Build) -> None:
        """Complete the power flow's voltages and admittances for its own nodes and branches."""

    def rows(self) -> Mapping[type[Struct], int]:
        """Return how many rows each of its tables has."""
        return {}

    def load(self, build: Build, memory: Memory) -> None:
        """Write its state at t = 0."""

    @property
    def moves_start(self) -> bool:
        """Whether the power flow alone cannot find where it starts."""
        return False

    def correction(self, build: Build, probe: Assembly) -> Array:
        """Return better `build.offsets`, given a copy of the model that has looked at t = 0."""
        raise NotImplementedError

    def refuse_start(self) -> None:
        """Raise a `ScenarioError` if it cannot hold the state that it starts in."""

    def begin(self, run: Run) -> None:
        """Put its cues on the agenda of a run that starts."""

    def notice(self, run: Run, event: Event) -> None:
        """React to any event that has started or ended."""

    def alarms(self, run: Run) -> Iterable[Event]:
        """Return the events that its kernels have called for, and clear those calls."""
        return ()

    def forming_nodes(self, run: Run) -> Iterable[int]:
        """Return the nodes at which it now holds a voltage of its own."""
        return ()

    def cell(self, unit: str, key: str) -> Cell | None:
        """Locate a field of one of its units, if that is its own."""
        return None

    def set_point_cells(self, unit: str, changes: Mapping[str, float]) -> dict[Cell, Any]:
        """Return what to write so that one of its `units` takes these set-points."""
        return {cell: x for key, x in changes.items() if (cell := self.cell(unit, key))}

    def metering(self, unit: str, side: str) -> Metering | None:
        """Say what a sensor on one side of a unit measures, if that is its own."""
        return None

    def carry_over(self, old: Assembly, new: Assembly, structs: Sequence[type[Struct]]) -> None:
        """Take the state of a model of one lane, whose circuit the new one refines."""
        for struct in structs:
            if struct in old.memory.counts:
                new.memory.copy_rows(old.memory, old.memory.lane_fields(struct))

    def rewired(self, run: Run) -> None:
        """Mend what a run holds about the circuit, after `carry_over`."""


COMPONENTS = Registry[type[Component]](
    "component", "gridtwin.twin.components", "gridtwin.twin.attacks"
)
Registered = TypeVar("Registered", bound=type[Any])


def register_component(kind: Registered) -> Registered:
    """Add a `Device`, a `Store` for DC buses, or a whole `Component`. Use it as a decorator."""
    if not (isinstance(kind, type) and hasattr(kind, "register")):
        raise InputError(f"{kind!r} is no subclass of Device, Store or Component")
    kind.register()
    return kind


def matched_rows(old: Iterable[Hashable], new: Iterable[Hashable]) -> list[tuple[int, int]]:
    """Pair the rows that have the same key in an old and a new model."""
    rows = {key: row for row, key in enumerate(old)}
    return [(rows[key], row) for row, key in enumerate(new) if key in rows]


def nominal_rotor(model: Assembly) -> complex:
    """Return where a rotor that has kept the nominal speed now points, in a model of one lane."""
    cycles = model.memory.get(0, SolverState.step) * model.step_s * model.circuit.f_hz
    return complex(np.exp(2j * np.pi * cycles))
