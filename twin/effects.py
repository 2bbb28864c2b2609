"""What each event does to one lane of a rig."""

import cmath
import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

from .grid.consumers import addressed, demanded
from .grid.network import Element
from .lanes.memory import ROOT
from .scenario import events
from .setup.rig import Rig
from .solver.modes import CLARKE
from .solver.state import AFTER_JUMP, NONE
from .study import Draw, cut_position, resolve

LEGS = ("ma_pu", "mb_pu", "mc_pu")


def set_point_fields(changes: dict[str, float]) -> dict[str, Any]:
    """Translate set-points to `Inverter` fields. Legs and sinusoid replace each other."""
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
        self, rig: Rig, draw: Draw, event: events.AnyEvent, token: int, starts: bool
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
                self._open_switch(rig, draw.scenario.inverter_row(event.inverter), event, layered)
            case events.SetPointStep():
                self._set_points(rig, draw.scenario.inverter_row(event.inverter), event, layered)
            case events.LoadStep():
                self._load_step(rig, draw, event, layered)
            case events.GridEvent():
                for row in _grids(rig, resolve(draw.network, event)):
                    self._disturb_grid(rig, row, event, starts, layered)

    def relocate_faults(self, rig: Rig, draw: Draw) -> None:
        for row, (_, fault) in self.faults.items():
            rig.memory.put(
                self.lane, "faults", row, start=rig.node_rows[_fault_node(rig, draw, fault)]
            )
        rig.memory.fill("faults", edge=NONE)

    def _fault(
        self, rig: Rig, draw: Draw, fault: events.ShortCircuit, token: int, starts: bool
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

    def _breaker(self, rig: Rig, element: Element | None, closes: bool, layered: "Layered") -> None:
        for row, breaker in enumerate(rig.circuit.breakers):
            if breaker.owner == element:
                present = rig.memory.get(self.lane, "breakers", row, "wanted")
                wanted = layered(breaker.key, present, closes)
                rig.memory.put(self.lane, "breakers", row, wanted=wanted, last_current=math.nan)
        rig.memory.put(self.lane, ROOT, 0, is_switching=1)

    def _open_switch(
        self, rig: Rig, row: int, event: events.OpenSwitch, layered: "Layered"
    ) -> None:
        works = {
            s: rig.memory.get(self.lane, "inverters", row, f)
            for s, f in (("+", "upper"), ("-", "lower"))
        }
        for switch in dict.fromkeys(event.switches):
            side, leg = works[switch[1]], "abc".index(switch[0])
            side[leg] = layered((row, switch), side[leg], 0.0)
        is_gated = works["+"].any() or works["-"].any()
        rig.memory.put(
            self.lane, "inverters", row, upper=works["+"], lower=works["-"], is_gated=is_gated
        )

    def _set_points(
        self, rig: Rig, row: int, event: events.SetPointStep, layered: "Layered"
    ) -> None:
        for name, wanted in set_point_fields(event.changes).items():
            present = rig.memory.get(self.lane, "inverters", row, name)
            rig.memory.put(
                self.lane, "inverters", row, **{name: layered((row, name), present, wanted)}
            )

    def _load_step(self, rig: Rig, draw: Draw, step: events.LoadStep, layered: "Layered") -> None:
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
        self, rig: Rig, row: int, event: events.GridEvent, starts: bool, layered: "Layered"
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


def _grids(rig: Rig, named: Element | None) -> list[int]:
    supplies = enumerate(rig.circuit.supplies)
    return [row for row, s in supplies if (s.element == named if named else not s.swings)]


def _fault_node(rig: Rig, draw: Draw, fault: events.ShortCircuit) -> int:
    element = resolve(draw.network, fault)
    assert element is not None
    if fault.line is None:
        return rig.circuit.bus_nodes[int(element.key)]
    return rig.circuit.cut_nodes[element][draw.cuts[element].index(cut_position(fault))]
