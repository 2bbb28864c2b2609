"""Every number that a lane has for itself, in the solver's memory and on its tape."""

from enum import IntEnum

import numpy as np

from ..twin.components.base.component import Component
from ..twin.components.base.program import Program
from ..twin.components.microgrid_controller.deciding import ControllerState, Message
from ..twin.components.sensor.state import PartialState, PastPhasor, PastWaves, SensorState
from ..twin.core.arrays import Integers
from ..twin.core.caching import typed_cache
from ..twin.core.signals import CHANNEL_COUNT
from ..twin.simd.layout import FieldOf, Struct, layout_of, root_of
from ..twin.simd.memory import Memory
from ..twin.simulation.model import CompiledModel
from ..twin.solver.state import SolverState, VoltageSource
from ..twin.solver.step import Stage

ON_TAPE = -1  # in place of a field's number


class Role(IntEnum):
    """What a number belongs to, which follows from the stages at which its component runs."""

    CIRCUIT = 0
    DEVICE = 1  # it drives the circuit at each step
    METER = 2  # it only watches at each step
    SAMPLED = 3


class Slots:
    """The numbers are counted field by field, and then come the newest samples of each sensor.

    A ring buffer is counted from its oldest entry, so a slot means the same at any time.
    """

    def __init__(self, model: CompiledModel, depths: Integers) -> None:
        memory, roles = model.memory, _roles(model.program)
        self.fields: list[FieldOf] = []
        columns = []
        for struct, count in {memory.root: 1, **memory.counts}.items():
            layout, role = layout_of(struct, memory.width), roles.get(struct, Role.DEVICE)
            for field in memory.lane_fields(struct) if count else ():
                parts = layout.fields[field.name].parts
                row, part = np.divmod(np.arange(count * parts), parts)
                address = memory.slot(field) + row * layout.size + part * memory.width
                columns.append([address, row, 0 * row + len(self.fields), 0 * row + role])
                self.fields.append(field)
        self._address, row, in_field, in_role = map(np.concatenate, zip(*columns, strict=True))
        self.in_memory = len(row)
        per_sample = 2 * CHANNEL_COUNT
        self._sensor = np.repeat(np.arange(len(depths)), depths * per_sample)
        self._age, channel = np.divmod(
            np.concatenate([np.arange(depth * per_sample) for depth in depths]), per_sample
        )
        self._side, self._column = np.divmod(channel, CHANNEL_COUNT)
        self.row = np.concatenate([row, self._sensor])
        self.field = np.concatenate([in_field, np.full(len(channel), ON_TAPE)])
        self.role = np.concatenate([in_role, np.full(len(channel), Role.SAMPLED)])

        windows = memory.view(SensorState.ticks_per_cycle)[0].astype(int) + 1
        self._windows, self._window_of = windows, np.repeat(np.arange(len(windows)), windows)
        self._phasors, self._messages = self.of(PastPhasor), self.of(Message)
        # A row of a ring means nothing alone, so a quantity is one field of one unit.
        self.unit = self.row.copy()
        self.unit[self._phasors] = self._window_of[self.row[self._phasors]]
        self.unit[self._messages] = 0
        self._lags, self._waves = memory.view(PartialState.lag)[0], self.of(PastWaves)
        self._lag_of = np.repeat(np.arange(len(self._lags)), self._lags)
        self.unit[self._waves] = self._lag_of[self.row[self._waves]]
        kinds = np.concatenate([in_field, len(self.fields) + channel])
        self.quantity = kinds * (self.unit.max() + 1) + self.unit

    def __len__(self) -> int:
        return len(self.row)

    def of(self, struct: type[Struct], name: str | None = None) -> Integers:
        """Return the slots of a table, or of one of its fields."""
        own = [
            k for k, x in enumerate(self.fields) if x.struct is struct and name in (None, x.name)
        ]
        return np.flatnonzero(np.isin(self.field, own))

    def column_of(self, slot: int) -> int:
        """Return the tape's column for a slot that is on it."""
        return int(self._column[slot - self.in_memory])

    def addresses(self, memory: Memory, tape_rows: int) -> Integers:
        """Return where each slot now lies, from the start of a lane's memory or of its tape."""
        address, row = self._address.copy(), self.row[self._phasors]
        sensor = self._window_of[row]
        first = memory.view(SensorState.first_phasor)[0, sensor]
        oldest = memory.reals(SensorState.cursor)[0, sensor].astype(int)
        moves = first + (oldest + row - first) % self._windows[sensor] - row
        address[self._phasors] += moves * layout_of(PastPhasor, memory.width).size
        if len(row := self.row[self._waves]):
            first = memory.view(PartialState.first_wave)[0, own := self._lag_of[row]]
            oldest = memory.reals(PartialState.cursor)[0, own].astype(int)
            moves = first + (oldest + row - first) % self._lags[own] - row
            address[self._waves] += moves * layout_of(PastWaves, memory.width).size
        if len(row := self.row[self._messages]):
            sent = int(memory.get(0, ControllerState.due)) // sampling_period(memory)
            moves = (sent + row) % memory.counts[Message] - row
            address[self._messages] += moves * layout_of(Message, memory.width).size
        newest = memory.view(SensorState.first_row)[0] + memory.reals(SensorState.samples)[0] - 1
        rows = self._side * tape_rows + newest.astype(int)[self._sensor] - self._age
        return np.concatenate([address, rows * CHANNEL_COUNT + self._column])


def sampling_period(memory: Memory) -> int:
    """Return the steps between the microgrid controller's commands, or 1 if there is none."""
    return int(memory.view(ControllerState.period_steps).max(initial=1))


@typed_cache
def owners_of(program: Program) -> dict[type[Struct], type[Component]]:
    """Give each table but the solver's to the first component that has it."""
    owners: dict[type[Struct], type[Component]] = {}
    for component, structs in reversed(program.structs_of.items()):
        owners |= dict.fromkeys(set(_tables(structs)) - set(_tables((SolverState,))), component)
    return owners


@typed_cache
def _roles(program: Program) -> dict[type[Struct], Role]:
    roles = dict.fromkeys(_tables((SolverState,)), Role.CIRCUIT) | {VoltageSource: Role.DEVICE}
    for struct, owner in owners_of(program).items():
        stages = set(owner.kernels(program.kinds[owner]))
        is_sampled = stages & {Stage.SAMPLE, Stage.FORGE, Stage.TAMPER, Stage.DECIDE}
        watching = Role.SAMPLED if is_sampled else Role.METER
        roles[struct] = Role.DEVICE if stages & {Stage.SUPPLY, Stage.DRIVE} else watching
    return roles


def _tables(structs: tuple[type[Struct], ...]) -> list[type[Struct]]:
    return [at.rows for at in layout_of(root_of(structs), 1).fields.values() if at.rows]
