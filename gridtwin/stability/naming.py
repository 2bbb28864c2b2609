"""The names of states, such as `inverter inv1 speed`, from what their rows point to."""

from ..twin.components.inverter.component import Inverters
from ..twin.components.inverter.state import InverterState
from ..twin.components.sensor.state import ChannelState, PastPhasor, SensorState
from ..twin.core.signals import CHANNEL_COUNT, CHANNELS
from ..twin.simd.layout import Struct, layout_of
from ..twin.solver.state import BranchState, NodeState, VoltageSource
from .point import Point
from .slots import ON_TAPE, owners_of

# An integer field with one of these names is a row of that table.
_POINTERS: dict[str, type[Struct]] = {
    "source": VoltageSource,
    "branch": BranchState,
    "inverter": InverterState,
    "node": NodeState,
}


def name_of(point: Point, slot: int) -> str:
    slots, unit = point.slots, int(point.slots.unit[slot])
    if slots.field[slot] == ON_TAPE:
        return f"{_owner(point, SensorState, unit)} {CHANNELS[slots.column_of(slot)]}"
    field = slots.fields[slots.field[slot]]
    if field.struct is PastPhasor:
        return f"{_owner(point, SensorState, unit)} f_hz"
    if field.struct is BranchState:
        is_capacitor = point.model.memory.get(0, BranchState.h_from_u, unit).sum() < 0
        return f"{_owner(point, BranchState, unit)} {'charge' if is_capacitor else 'current'}"
    return f"{_owner(point, field.struct, unit)} {field.name}"


def _owner(point: Point, struct: type[Struct], row: int) -> str:
    model, network = point.model, point.instance.network
    if struct is NodeState:
        return model.circuit.label(model.node_order[row])
    if struct is BranchState:
        branch = model.circuit.branches[row]
        if (owner := branch.owner) is None:
            return model.circuit.label(branch.start)
        is_listed = owner.key in network.tables.get(owner.kind, ())
        return str(network[owner]) if is_listed else f"{owner.kind} {owner.key}"
    if struct in (SensorState, ChannelState):
        row //= CHANNEL_COUNT if struct is ChannelState else 1
        return f"sensor {point.instance.scenario.sensors[row].name}"
    fields, component = layout_of(struct, 1).fields, owners_of(model.program).get(struct)
    for name, table in _POINTERS.items():
        is_pointer = name in fields and fields[name].is_integer
        if is_pointer and (target := int(model.memory.view(struct.field(name))[0, row])) >= 0:
            # A DC side or a meter is only a part of what it points to.
            is_part = name in ("inverter", "node") and component is not Inverters
            kind = f" {component.name}" if component and is_part else ""
            return _owner(point, table, target) + kind
    if component is None:
        return "solver"
    if len(units := model.parts[component].units) == model.memory.counts[struct]:
        return next(name for name, own in units.items() if own == row)
    return component.name
