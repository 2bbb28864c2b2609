"""Breakers and short circuits. The solver moves their contacts; these events say how."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, Self

from pydantic import model_validator

from ..core.errors import Place, ScenarioError
from ..network.network import Network
from ..network.references import live_bus, on_live_buses, resolve
from ..network.rows import Element, Row
from ..scenario.fields import (
    AnyCase,
    AtElement,
    NonNegative,
    Reference,
    Share,
    described,
    one_of,
    phase_letters,
)
from ..simd.layout import Struct
from ..solver.state import NONE, BreakerState, FaultState, SolverState
from .base.actions import Event
from .base.assembly import Assembly, Wants
from .base.component import Component, matched_rows, register_component
from .base.run import Change, Run

_NEAREST_TO_AN_END_PU = 1e-4


def check_phases(asked: str, there: str, row: Row, place: Place) -> None:
    if lacking := [phase for phase in "abc" if phase in asked and phase not in there]:
        cause = f"{row} has no phase {lacking[0]}, only {' and '.join(there)}"
        raise ScenarioError((*place, "phases"), cause)


@dataclass
class _Faults:
    """Each row's fault, with its event's token until that ends."""

    by_row: "dict[int, tuple[int | None, ShortCircuit]]" = field(default_factory=dict)


@dataclass
class BlownPoles:
    """The poles that a blown fuse holds open, each with the position that it is commanded to."""

    commanded: dict[Hashable, float] = field(default_factory=dict)


class ShortCircuit(Event):
    """A fault at a bus or along a line. When it ends, each phase clears at its current zero."""

    type: Literal["short_circuit"]
    bus: Reference | None = described("The faulted bus.", None)
    line: Reference | None = described("The faulted line, instead of a bus.", None)
    position_pu: Share = described("Where on the line, from its from-bus.", 0.5)
    phases: Annotated[str, phase_letters("abcg")] = described(
        "The faulted phases, and g for earth: ag, bc, bcg, abc and so on.", "abcg"
    )
    r_ohm: NonNegative = described("From each faulted phase to the common point.", 0.001)

    @model_validator(mode="after")
    def _check_place(self) -> Self:
        self.at_most_one("bus", "line", required=True)
        if self.line is None and "position_pu" in self.model_fields_set:
            raise ScenarioError(("position_pu",), "applies to a line, not to a bus")
        if len(self.phases) == 1:
            raise ScenarioError(("phases",), f"one phase needs earth: write {self.phases}g")
        return self

    @property
    def cut_pu(self) -> float:
        """Where it divides its line."""
        return min(max(self.position_pu, _NEAREST_TO_AN_END_PU), 1 - _NEAREST_TO_AN_END_PU)

    def element_in(self, network: Network, place: Place = ()) -> Element:
        if self.line is None:
            assert self.bus is not None
            return live_bus(network, self.bus, (*place, "bus")).element
        line = on_live_buses(network, "line", self.line, place)
        if not line.in_service:
            raise ScenarioError((*place, "line"), f"{line} is out of service")
        return line.element

    def want(self, network: Network, wants: Wants, place: Place) -> None:
        element = self.element_in(network, place)
        self.phases_in(network, place)
        if self.line is not None:
            wants.cuts[element].add(self.cut_pu)

    def phases_in(self, network: Network, place: Place = ()) -> str:
        """Return the faulted phases. The default takes whichever the place has."""
        if not network.is_per_phase:
            return self.phases
        row = network[self.element_in(network, place)]
        there = network.phases(row.element, None if self.line is None else row.buses[0])
        if self.phases == "abcg":
            return there
        check_phases(self.phases, there, row, place)
        return self.phases

    def node_in(self, run: Run) -> int:
        circuit, element = run.model.circuit, self.element_in(run.instance.network)
        if self.line is None:
            return circuit.bus_nodes[int(element.key)]
        return circuit.cut_nodes[element][run.instance.cuts[element].index(self.cut_pu)]

    def apply(self, change: Change) -> None:
        run, model, faults = change.run, change.run.model, change.run.kept(_Faults).by_row
        run.put({SolverState.is_switching: 1})
        if not change.starts:
            row = next(row for row, (owner, _) in faults.items() if owner == change.token)
            faults[row] = None, self
            run.put({FaultState.wanted: 0, FaultState.last_current: math.nan}, row)
            return
        cleared = (
            row
            for row, (owner, _) in faults.items()
            if owner is None and not run.get(FaultState.closed, row).any()
        )
        row, node = next(cleared, len(faults)), self.node_in(run)
        phases = self.phases_in(run.instance.network)
        faults[row] = change.token, self
        model.make_room(FaultState, row + 1)
        model.memory.fill({FaultState.edge: NONE})
        fields = {
            FaultState.start: model.node_rows[node],
            FaultState.end: NONE,
            FaultState.g: 1 / max(self.r_ohm, 1 / model.circuit.closed_conductance(node)),
            FaultState.is_floating: "g" not in self.phases,
            FaultState.wanted: [phase in phases for phase in "abc"],
        }
        run.put(fields, row)


class Breaker(AtElement, Event):
    """Operates a switch, or breakers at all ends of an element. Poles open at current zero."""

    can_switch, can_be_ended = True, False

    type: Literal["breaker"]
    state: Annotated[Literal["open", "closed"], AnyCase] = described("The new state.", "open")
    phases: Annotated[str, phase_letters("abc")] = described(
        "The poles that move, such as a for single-pole switching.", "abc"
    )
    cause: str | None = described(
        "In a recording: the relay or controller that did it, and why.", None
    )

    _check_element = one_of(*AtElement.KINDS)

    def check(self, scenario: Any) -> None:
        if self.inverter:
            scenario.check_inverter(self.inverter)

    def want(self, network: Network, wants: Wants, place: Place) -> None:
        if element := resolve(network, self, place):
            wants.operated.add(element)
            if self.phases != "abc" and element.kind in network.tables:
                check_phases(self.phases, network.phases(element), network[element], place)

    def switching(self, network: Network) -> tuple[Element, bool] | None:
        element = resolve(network, self)
        if element is None or not set(network.phases(element)) <= set(self.phases):
            return None
        return element, self.state == "closed"

    def apply(self, change: Change) -> None:
        element = resolve(change.run.instance.network, self)
        operate_breakers(change, element, self.state == "closed", self.phases)


class BrokenConductor(Event):
    """Parts conductors of a line at one end. A `short_circuit` on the line brings them down."""

    can_switch = True

    type: Literal["broken_conductor"]
    line: Reference = described("The line.")
    phases: Annotated[str, phase_letters("abc")] = described("The broken phases.")
    end: Annotated[Literal["from", "to"], AnyCase] = described("The end that comes loose.", "to")

    def element_in(self, network: Network, place: Place = ()) -> Element:
        return on_live_buses(network, "line", self.line, place).element

    def _bus(self, network: Network) -> int:
        return network[self.element_in(network)].buses[self.end == "to"]

    def want(self, network: Network, wants: Wants, place: Place) -> None:
        wants.operated.add(line := self.element_in(network, place))
        check_phases(self.phases, network.phases(line, self._bus(network)), network[line], place)

    def apply(self, change: Change) -> None:
        network = change.run.instance.network
        operate_breakers(change, self.element_in(network), False, self.phases, self._bus(network))


def operate_breakers(
    change: Change,
    element: Element | None,
    closes: bool,
    phases: str = "abc",
    bus: int | None = None,
) -> None:
    """Move these poles of an element's breakers, at one bus or at all."""
    run, blown = change.run, change.run.kept(BlownPoles).commanded
    for row, breaker in enumerate(run.model.circuit.breakers):
        if breaker.owner == element and bus in (None, breaker.part):
            wanted = run.get(BreakerState.wanted, row)
            for pole in (k for k in map("abc".index, phases) if breaker.poles[k]):
                if (key := (breaker.key, pole)) in blown:
                    blown[key] = change.layered(key, blown[key], closes)
                else:
                    wanted[pole] = change.layered(key, wanted[pole], closes)
            run.put({BreakerState.wanted: wanted, BreakerState.last_current: math.nan}, row)
    run.put({SolverState.is_switching: 1})


def breaker_order(target: tuple[str, int | str], at_s: float, state: str, cause: str) -> Breaker:
    """Return the event by which a relay or a controller operates an element."""
    fields = {"type": "breaker", "at_s": at_s, "state": state, "cause": cause}
    return Breaker.model_validate(fields | dict([target]))


@register_component
class Switchgear(Component):
    """Ideal contacts, which close at once and open at each phase's next current zero."""

    name = "switchgear"
    events = (ShortCircuit, Breaker, BrokenConductor)

    def carry_over(self, old: Assembly, new: Assembly, structs: Sequence[type[Struct]]) -> None:
        super().carry_over(old, new, [FaultState])
        rows = matched_rows(*((b.key for b in x.circuit.breakers) for x in (old, new)))
        poles = [BreakerState.wanted, BreakerState.closed, BreakerState.last_current]
        new.memory.copy_rows(old.memory, poles, rows)

    def rewired(self, run: Run) -> None:
        for row, (_, fault) in run.kept(_Faults).by_row.items():
            run.put({FaultState.start: run.model.node_rows[fault.node_in(run)]}, row)
        run.model.memory.fill({FaultState.edge: NONE})
