"""Fuses, which each phase's true current heats until it melts."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import model_validator

from ...core.errors import Place, ScenarioError
from ...network.modes import CLARKE, to_phases
from ...network.network import Network
from ...network.references import live_bus, resolve
from ...network.rows import Element
from ...scenario.fields import Name, described, phase_letters
from ...scenario.units import row_named
from ...simd.compiling import Kernel
from ...simd.layout import Struct, Table
from ...simd.memory import Memory
from ...simd.values import Real, Triple, kernel, larger, parts, where
from ...solver.state import BreakerState, SolverState
from ...solver.step import Stage
from ..base.actions import Event
from ..base.assembly import Build, Wants
from ..base.component import Component, register_component
from ..base.run import Change, Run
from ..switchgear import BlownPoles
from .settings import Fuse, WithRelays


class FuseState(Struct):
    """The three links of one fuse, which are the poles of its element's breaker."""

    breaker: int
    start: int
    end: int
    heat_per_a2: Real
    rate: Real  # a step over the thermal time constant
    heat: Triple  # it melts at 1
    intact: Triple


class FuseTables(SolverState):
    """The solver's state, with the fuses."""

    fuses: Table[FuseState]


@kernel
def _heat(state: FuseTables) -> None:
    for fuse in state.fuses:
        poles = state.breakers[fuse.breaker]
        i = poles.g * poles.closed * to_phases(state.nodes[fuse.start].v - state.nodes[fuse.end].v)
        fuse.heat += fuse.rate * (fuse.heat_per_a2 * i * i - fuse.heat)
        a, b, c = parts(fuse.heat * fuse.intact)
        state.is_alarmed = where(larger(larger(a, b), c) > 1.0, 1.0, state.is_alarmed)


class FuseEvent(Event):
    """An event that acts on the fuse that it names, and has no end."""

    can_switch, can_be_ended = True, False

    fuse: Name = described("The fuse's name.")

    @model_validator(mode="after")
    def _check_end(self) -> Self:
        for key in self.given("until_s", "for_s"):
            raise ScenarioError((key,), "does not apply; a `replace_fuse` event ends a blown fuse")
        return self

    def check(self, scenario: WithRelays) -> None:
        row_named("fuse", self.fuse, scenario.fuses, ("fuse",))

    def row_in(self, run: Run) -> int:
        return row_named("fuse", self.fuse, run.instance.scenario.fuses, ())


class BlownFuse(FuseEvent):
    """Links of a fuse melt. Each clears at its next current zero, and stays open."""

    type: Literal["blown_fuse"]
    phases: Annotated[str, phase_letters("abc")] = described("The links that melt.", "abc")
    cause: str | None = described("In a recording: set if the current melted them.", None)

    def apply(self, change: Change) -> None:
        run, row = change.run, self.row_in(change.run)
        is_spared = [phase not in self.phases for phase in "abc"]
        run.put({FuseState.intact: run.get(FuseState.intact, row) * is_spared}, row)
        run.model.part(Fuses).move_poles(run, row)


class ReplaceFuse(FuseEvent):
    """A fuse's blown links are replaced by cold ones. They conduct if its breaker is closed."""

    type: Literal["replace_fuse"]

    def apply(self, change: Change) -> None:
        run, row = change.run, self.row_in(change.run)
        heat = run.get(FuseState.heat, row) * run.get(FuseState.intact, row)
        run.put({FuseState.heat: heat, FuseState.intact: np.ones(3)}, row)
        run.model.part(Fuses).move_poles(run, row)


def place_of(
    scenario: WithRelays, network: Network, fuse: Fuse, place: Place = ()
) -> tuple[Element, int]:
    """Return the element that a fuse is in, and the bus at that end."""
    element = resolve(network, fuse, place)
    assert element is not None
    if fuse.inverter:
        at = scenario.inverters[scenario.inverter_row(fuse.inverter)].bus
        buses = [int(network.find("bus", at).element.key)]
    else:
        buses = list(network[element].buses)
    bus = live_bus(network, buses[0] if fuse.bus is None else fuse.bus, (*place, "bus"))
    if bus.element.key not in buses:
        raise ScenarioError((*place, "bus"), f"{network.mention(element)} does not touch {bus}")
    return element, int(bus.element.key)


@register_component
class Fuses(Component):
    """Each link's heat h follows T dh/dt = (i / melting current)² - h, and it melts at h = 1."""

    name, is_optional = "fuses", True
    structs = (FuseTables, FuseState)
    events = (BlownFuse, ReplaceFuse)

    @classmethod
    def is_used(cls, scenario: WithRelays, network: Network) -> bool:
        return bool(scenario.fuses)

    @classmethod
    def kernels(cls, kinds: Sequence[type]) -> Mapping[Stage, Kernel]:
        return {Stage.MEASURE: _heat}

    @classmethod
    def want(cls, scenario: WithRelays, network: Network, wants: Wants) -> None:
        for row, fuse in enumerate(scenario.fuses):
            wants.operated.add(place_of(scenario, network, fuse, ("fuses", row))[0])

    @classmethod
    def structure(cls, scenario: WithRelays) -> Hashable:
        return tuple((fuse.target, fuse.bus) for fuse in scenario.fuses)

    def __init__(self, build: Build) -> None:
        scenario, network = build.first.scenario, build.first.network
        self._places = [place_of(scenario, network, fuse) for fuse in scenario.fuses]
        self._breakers: list[int] = []

    def settle(self, build: Build) -> None:
        self._breakers = []
        for row, (element, bus) in enumerate(self._places):
            own = {b.part: k for k, b in enumerate(build.circuit.breakers) if b.owner == element}
            if not own or (bus not in own and element.kind != "switch"):
                cause = f"{element.kind} {element.key} is not connected to bus {bus}"
                raise ScenarioError(("fuses", row), cause)
            self._breakers.append(own.get(bus, min(own.values())))

    def rows(self) -> Mapping[type[Struct], int]:
        return {FuseState: len(self._places)}

    def load(self, build: Build, memory: Memory) -> None:
        if not self._places:
            return
        circuit, v, own = build.circuit, build.steady.mode_voltages, FuseState
        breakers = [circuit.breakers[row] for row in self._breakers]
        start, end = np.array([(b.start, b.end) for b in breakers]).T
        peaks = circuit.stacked([b.y for b in breakers])[..., None] * (v[:, start] - v[:, end])
        per_a2 = np.array([[fuse.melting_a**-2 for fuse in x.fuses] for x in build.scenarios])
        thermal_s = np.array([[fuse.thermal_s for fuse in x.fuses] for x in build.scenarios])
        memory.fill(
            {
                own.breaker: self._breakers,
                own.start: build.steady.node_rows[start],
                own.end: build.steady.node_rows[end],
                own.heat_per_a2: per_a2,
                own.rate: build.step_s / thermal_s,
                own.heat: 0.5
                * abs(peaks @ CLARKE * [b.poles for b in breakers]) ** 2
                * per_a2[..., None],
                own.intact: np.ones(3),
            }
        )

    def move_poles(self, run: Run, row: int) -> None:
        """Hold open the poles of blown links, and give the others back to their breaker."""
        breaker, blown = self._breakers[row], run.kept(BlownPoles).commanded
        in_series = [k for k, other in enumerate(self._breakers) if other == breaker]
        wanted = run.get(BreakerState.wanted, breaker)
        for pole, is_intact in enumerate(run.get(FuseState.intact, in_series).all(axis=0)):
            key = run.model.circuit.breakers[breaker].key, pole
            if is_intact:
                wanted[pole] = blown.pop(key, wanted[pole])
            else:
                blown.setdefault(key, wanted[pole])
                wanted[pole] = 0
        run.put({BreakerState.wanted: wanted, BreakerState.last_current: math.nan}, breaker)
        run.put({SolverState.is_switching: 1})

    def alarms(self, run: Run) -> Iterable[Event]:
        for row, fuse in enumerate(run.instance.scenario.fuses):
            heat = run.get(FuseState.heat, row) * run.get(FuseState.intact, row)
            if phases := "".join(x for x, h in zip("abc", heat, strict=True) if h > 1):
                fields = {"fuse": fuse.name, "phases": phases, "cause": f"fuse {fuse.name}, melted"}
                yield BlownFuse.model_validate({"type": "blown_fuse", "at_s": run.time_s} | fields)
