"""What each event does to one lane of a rig."""

import cmath
import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

from .devices import central
from .network.consumers import addressed, demanded
from .network.network import Element
from .scenario import attacks, events
from .setup.rig import CompiledModel
from .simd.memory import ROOT
from .simulation.binding import ScenarioInstance, cut_position, resolve
from .solver.modes import CLARKE
from .solver.state import AFTER_JUMP, NONE

_LEAST_DC_FAULT_OHM = 1e-6
LEGS = ("ma_pu", "mb_pu", "mc_pu")


def set_point_fields(
    rig: CompiledModel, draw: ScenarioInstance, name: str, changes: dict[str, float]
) -> tuple[str, int, dict[str, Any]]:
    """Return the table, row and fields that hold an inverter's or a DC device's set-points."""
    if name not in rig.dc.device_rows:
        return "inverters", draw.scenario.inverter_row(name), _inverter_fields(changes)
    fields = dict(changes)
    if "p_w" in fields:
        fields["manual_w"], fields["is_manual"] = fields.pop("p_w"), 1.0
    if "automatic" in fields:
        fields["is_manual"] = float(not fields.pop("automatic"))
    return "dc_devices", rig.dc.device_rows[name], fields


def _inverter_fields(changes: dict[str, float]) -> dict[str, Any]:
    """Legs and sinusoid replace each other."""
    fields: dict[str, Any] = dict(changes)
    if "angle_deg" in fields:
        fields["heading"] = cmath.rect(1, math.radians(fields.pop("angle_deg")))
    if any(leg in fields for leg in LEGS):
        return {"modulation_pu": 0.0} | fields
    return dict.fromkeys(LEGS if "modulation_pu" in fields else (), 0.0) | fields


@dataclass
class Effects:
    """The events in force in one lane.

    Each quantity that events set has a stack of values, so overlapping events end in any order:
    the latest one still in force wins, and the last to end restores the original.
    """

    lane: int
    stacks: dict[Hashable, dict[int | None, Any]] = field(default_factory=dict)
    faults: dict[int, tuple[int | None, events.ShortCircuit]] = field(
        default_factory=dict
    )  # by row

    def change(
        self,
        rig: CompiledModel,
        draw: ScenarioInstance,
        event: events.AnyEvent | attacks.AnyAttack,
        token: int,
        starts: bool,
    ) -> None:
        """Start or end an event. `token` tells it from all others."""

        def layered(key: Hashable, present: Any, wanted: Any) -> Any:
            if event.end_s is None:
                self.stacks.pop(key, None)
                return wanted
            stack = self.stacks.setdefault(key, {None: present})
            if starts:
                stack[token] = wanted
            else:
                stack.pop(token, None)
            value = next(reversed(stack.values()))
            if len(stack) == 1:
                del self.stacks[key]
            return value

        match event:
            case events.ShortCircuit():
                self._fault(rig, draw, event, token, starts)
            case events.Breaker():
                self._breaker(rig, resolve(draw.network, event), event.state == "closed", layered)
            case events.OpenSwitch():
                self._open_switches(
                    rig, draw.scenario.inverter_row(event.inverter), event.switches, layered
                )
            case events.Trip():
                self._open_switches(
                    rig, draw.scenario.inverter_row(event.inverter), events.SWITCHES, layered
                )
                self._breaker(rig, resolve(draw.network, event), False, layered)
            case events.SetPointStep():
                name = str(event.inverter or event.device)
                self._set(rig, *set_point_fields(rig, draw, name, event.changes), layered)
            case attacks.ForgedCommand():
                table, row, fields = set_point_fields(rig, draw, event.inverter, event.changes)
                self._set(
                    rig,
                    table,
                    row,
                    fields | {"is_cut": 1, "keep": 1, "p_offset": 0, "q_offset": 0},
                    layered,
                )
            case attacks.Denial():
                self._set(
                    rig,
                    "inverters",
                    draw.scenario.inverter_row(str(event.inverter)),
                    {"is_cut": 1},
                    layered,
                )
            case events.DcShort():
                fields = {"g_short": 1 / max(event.r_ohm, _LEAST_DC_FAULT_OHM)}
                self._set(rig, "dc_buses", rig.dc.bus_of_inverter[event.inverter], fields, layered)
            case events.Disconnect():
                self._set(
                    rig,
                    "dc_devices",
                    rig.dc.device_rows[event.device],
                    {"is_connected": 0},
                    layered,
                )
            case events.Request():
                self._request(rig, is_to_leave=(event.type == "island") == starts)
            case events.LoadStep():
                self._load_step(rig, draw, event, layered)
            case events.GridEvent():
                for row in _grids(rig, resolve(draw.network, event)):
                    self._disturb_grid(rig, row, event, starts, layered)

    def relocate_faults(self, rig: CompiledModel, draw: ScenarioInstance) -> None:
        for row, (_, fault) in self.faults.items():
            rig.memory.put(
                self.lane, "faults", row, start=rig.node_rows[_fault_node(rig, draw, fault)]
            )
        rig.memory.fill("faults", edge=NONE)

    def _fault(
        self,
        rig: CompiledModel,
        draw: ScenarioInstance,
        fault: events.ShortCircuit,
        token: int,
        starts: bool,
    ) -> None:
        rig.memory.put(self.lane, ROOT, 0, is_switching=1)
        if not starts:
            row = next(row for row, (owner, _) in self.faults.items() if owner == token)
            self.faults[row] = None, fault
            rig.memory.put(self.lane, "faults", row, wanted=0, last_current=math.nan)
            return
        cleared = (
            row
            for row, (owner, _) in self.faults.items()
            if owner is None and not rig.memory.get(self.lane, "faults", row, "closed").any()
        )
        row, node = next(cleared, len(self.faults)), _fault_node(rig, draw, fault)
        self.faults[row] = token, fault
        rig.make_room("faults", row + 1)
        rig.memory.fill("faults", edge=NONE)
        rig.memory.put(
            self.lane,
            "faults",
            row,
            start=rig.node_rows[node],
            end=NONE,
            g=1 / max(fault.r_ohm, 1 / rig.circuit.closed_conductance(node)),
            is_floating="g" not in fault.phases,
            wanted=[phase in fault.phases for phase in "abc"],
        )

    def _breaker(
        self, rig: CompiledModel, element: Element | None, closes: bool, layered: "Layered"
    ) -> None:
        for row, breaker in enumerate(rig.circuit.breakers):
            if breaker.owner == element:
                present = rig.memory.get(self.lane, "breakers", row, "wanted")
                wanted = layered(breaker.key, present, closes)
                rig.memory.put(self.lane, "breakers", row, wanted=wanted, last_current=math.nan)
        rig.memory.put(self.lane, ROOT, 0, is_switching=1)

    def _open_switches(
        self, rig: CompiledModel, row: int, switches: Sequence[str], layered: "Layered"
    ) -> None:
        works = {
            s: rig.memory.get(self.lane, "inverters", row, f)
            for s, f in (("+", "upper"), ("-", "lower"))
        }
        for switch in dict.fromkeys(switches):
            side, leg = works[switch[1]], "abc".index(switch[0])
            side[leg] = layered((row, switch), side[leg], 0.0)
        is_gated = works["+"].any() or works["-"].any()
        rig.memory.put(
            self.lane, "inverters", row, upper=works["+"], lower=works["-"], is_gated=is_gated
        )

    def _set(
        self, rig: CompiledModel, table: str, row: int, fields: dict[str, Any], layered: "Layered"
    ) -> None:
        for name, wanted in fields.items():
            present = rig.memory.get(self.lane, table, row, name)
            rig.memory.put(
                self.lane, table, row, **{name: layered((table, row, name), present, wanted)}
            )

    def _request(self, rig: CompiledModel, is_to_leave: bool) -> None:
        if rig.memory.get(self.lane, "centrals", 0, "mode") < central.ISLANDED:
            mode = central.LEAVING if is_to_leave else central.CONNECTED
        else:
            mode = central.ISLANDED if is_to_leave else central.JOINING
        rig.memory.put(self.lane, "centrals", 0, mode=mode, timer_s=0)

    def _load_step(
        self, rig: CompiledModel, draw: ScenarioInstance, step: events.LoadStep, layered: "Layered"
    ) -> None:
        power, rated = rig.consumers.power[self.lane].copy(), rig.consumers.rated_power[self.lane]
        for row in addressed(draw.network, rig.circuit, step):
            element = rig.circuit.consumers[row].element
            if step.given("p_w", "q_var"):
                wanted = demanded(power[row], step, element.kind)
            else:
                wanted = rated[row] * (1 if step.scale is None else step.scale)
            power[row] = layered(("power", element), power[row].copy(), wanted)
        rig.consumers.step(rig.memory, self.lane, power)

    def _disturb_grid(
        self,
        rig: CompiledModel,
        row: int,
        event: events.GridEvent,
        starts: bool,
        layered: "Layered",
    ) -> None:
        memory, lane, element = rig.memory, self.lane, rig.circuit.supplies[row].element
        if isinstance(event, events.FrequencyRamp):
            present, slope = memory.get(lane, "sources", row, "ramp"), event.rate_hz_per_s
            memory.put(
                lane,
                "sources",
                row,
                ramp=layered((element, "ramp"), present, slope / rig.circuit.f_hz),
            )
            return
        if isinstance(event, events.PhaseJump):
            turn = cmath.rect(1, math.radians(event.angle_deg if starts else -event.angle_deg))
            memory.put(lane, "sources", row, rotor=memory.get(lane, "sources", row, "rotor") * turn)
        elif isinstance(event, events.GridSag):
            whole = CLARKE.T @ rig.supply_emf[lane, row]
            cosine, sine = (memory.get(lane, "sources", row, name) for name in ("cosine", "sine"))
            phases = CLARKE.T @ (cosine - 1j * sine)
            for k in map("abc".index, event.phases):
                phases[k] = layered((element, "sag", k), phases[k], whole[k] * event.v_pu)
            memory.put(
                lane, "sources", row, cosine=CLARKE @ phases.real, sine=-CLARKE @ phases.imag
            )
        memory.put(
            lane, ROOT, 0, damped_steps=max(memory.get(lane, ROOT, 0, "damped_steps"), AFTER_JUMP)
        )


Layered = Callable[[Hashable, Any, Any], Any]


def _grids(rig: CompiledModel, named: Element | None) -> list[int]:
    supplies = enumerate(rig.circuit.supplies)
    return [
        row for row, s in supplies if (s.element == named if named else s.element.kind != "gen")
    ]


def _fault_node(rig: CompiledModel, draw: ScenarioInstance, fault: events.ShortCircuit) -> int:
    element = resolve(draw.network, fault)
    assert element is not None
    if fault.line is None:
        return rig.circuit.bus_nodes[int(element.key)]
    return rig.circuit.cut_nodes[element][draw.cuts[element].index(cut_position(fault))]
