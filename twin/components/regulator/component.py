"""Regulators in the solver's memory, and the event that moves their taps."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, Literal

import numpy as np

from ...core.arrays import Array
from ...core.errors import Place, ScenarioError
from ...network.conductors import TransformerData
from ...network.couplings import padded, wirings
from ...network.network import Network
from ...network.phase_elements import transformer_parts
from ...network.rows import Element, Row
from ...scenario.fields import Number, Reference, described, one_of
from ...simd.compiling import Kernel
from ...simd.layout import Struct
from ...simd.memory import ALL, Memory
from ...solver.state import AFTER_CUT, NONE, BranchState, NodeState, SolverState, Turns
from ...solver.steady_state import turn_fields
from ...solver.step import Stage
from ..base.actions import Event
from ..base.assembly import Assembly, Build
from ..base.component import Component, register_component
from ..base.run import Change, Run
from .sensing import (
    FILTER_S,
    CoilPicker,
    RegulatorFeed,
    RegulatorState,
    RegulatorTables,
    watch_regulators,
)

_LIVE_ABOVE_PU = 0.5  # its motor runs from the voltage that it watches
_LEAST_DELAY_S = 8 * FILTER_S  # so that it sees one step's effect before it takes another
_NEVER = 1e30


@lru_cache(maxsize=8)
def regulated(network: Network) -> list[Row]:
    rows = network.rows("trafo", "trafo3w") if network.is_per_phase else ()
    return [row for row in rows if row.phase_data and row.phase_data.regulator]


class TapChange(Event):
    """Moves a regulator's taps. It then goes on regulating from there."""

    type: Literal["tap_change"]
    trafo: Reference | None = described("The regulating transformer.", None)
    trafo3w: Reference | None = described("The same, if it joins three buses.", None)
    position: Number = described("The new position, in steps from neutral.")
    cause: str | None = described("In a recording: the voltage that moved it.", None)

    _check_element = one_of("trafo", "trafo3w")

    def element_in(self, network: Network, place: Place = ()) -> Element:
        kind = self.given("trafo", "trafo3w")[0]
        row = network.find(kind, getattr(self, kind), (*place, kind))
        if row not in regulated(network):
            raise ScenarioError((*place, kind), f"{row} is no regulator of a per-phase network")
        if not (low := row.phase_data.tap_min) <= self.position <= (high := row.phase_data.tap_max):
            raise ScenarioError((*place, "position"), f"must be from {low:g} to {high:g}")
        return row.element

    def apply(self, change: Change) -> None:
        run, part = change.run, change.run.model.part(Regulators)
        if (element := self.element_in(run.instance.network)) in part.elements:
            row = part.elements.index(element)
            now = run.get(RegulatorState.position, row)
            part.move(
                run.model.memory,
                run.lane,
                row,
                change.layered((element, "tap"), now, self.position),
            )
            run.damp(AFTER_CUT)


@register_component
class Regulators(Component):
    """Each moves one step when its voltage has been out of band for its delay, and then more."""

    name, is_optional = "regulators", True
    structs = (RegulatorTables, RegulatorState)
    events = (TapChange,)

    @classmethod
    def is_used(cls, scenario: Any, network: Network) -> bool:
        return bool(regulated(network))

    @classmethod
    def kernels(cls, kinds: Sequence[type]) -> Mapping[Stage, Kernel]:
        return {Stage.MEASURE: watch_regulators}

    def __init__(self, build: Build) -> None:
        circuit = build.circuit
        rows = regulated(build.first.network)
        self._rows = [row for row in rows if (row.element, row.buses[0]) in circuit.terminals]
        self.elements = [row.element for row in self._rows]
        self._data: list[TransformerData] = [row.phase_data for row in self._rows]
        self._branches: list[list[int]] = [[] for _ in self._rows]  # in the order of its couplings
        for k, branch in enumerate(circuit.branches if self._rows else ()):
            if branch.owner in self.elements and branch.part[0] != "charging":  # type: ignore[index]
                self._branches[self.elements.index(branch.owner)].append(k)
        self._feeds: list[list[tuple[int, bool]]] = []
        self._nodes: list[int] = []
        for element, data, branches in zip(self.elements, self._data, self._branches, strict=True):
            assert data.regulator
            node = circuit.terminals[element, data.windings[data.regulator.winding].bus]
            ends = [(k, (circuit.branches[k].start, circuit.branches[k].end)) for k in branches]
            self._feeds.append(
                [(k, start == node) for k, (start, end) in ends if node in (start, end)]
            )
            self._nodes.append(node)

    def rows(self) -> Mapping[type[Struct], int]:
        count, feeds = len(self._rows), sum(map(len, self._feeds))
        return {RegulatorState: count, CoilPicker: 3 * count, RegulatorFeed: feeds}

    def load(self, build: Build, memory: Memory) -> None:
        if not self._rows:
            return
        own, sizes = RegulatorState, [len(feeds) for feeds in self._feeds]
        branches, is_at_start = zip(*(x for feeds in self._feeds for x in feeds), strict=True)
        memory.fill({RegulatorFeed.branch: branches, RegulatorFeed.is_at_start: is_at_start})
        memory.fill({own.first_feed: np.cumsum(sizes) - sizes, own.end_feed: np.cumsum(sizes)})
        memory.fill({own.pickers: 3 * np.arange(len(sizes)), CoilPicker.is_coupled: True})
        starts = [self._start(build, row) for row in range(len(sizes))]
        for field in starts[0]:
            values = np.array([start[field] for start in starts])
            if field in (own.past, own.rough, own.smooth):
                values = values.swapaxes(0, 1)
            memory.fill({field: values.reshape(-1, 3) if field.struct is CoilPicker else values})

    def _start(self, build: Build, row: int) -> dict[Any, Any]:
        steady, data, own = build.steady, self._data[row], RegulatorState
        relay = data.regulator
        assert relay
        winding, half = data.windings[relay.winding], 0.5 * steady.step_angle
        ports = wirings([[(winding.bus, a, 1.0), (winding.bus, b, -1.0)] for a, b in winding.coils])
        firsts = wirings([[(winding.bus, a, 1.0)] for a, _ in winding.coils])
        across, at_neutral, conductors = (
            padded(x.get((winding.bus, group), np.zeros((0, 3))))
            for x, group in ((ports, 0), (ports, 1), (firsts, 0))
        )
        neutral = NONE
        if at_neutral.any():
            neutral = [node.key for node in build.circuit.nodes].index((winding.bus, 1))
        v = steady.mode_voltages[:, self._nodes[row]] @ across.T
        v = (v + steady.mode_voltages[:, neutral] @ at_neutral.T) / relay.pt_ratio
        through, drawn = steady.currents
        delivered = steady.delivered(through)
        flows = (-drawn[:, k] if is_start else delivered[:, k] for k, is_start in self._feeds[row])
        i = sum(flows) @ conductors.T / relay.ct_primary_a
        u = v - complex(relay.r_v, relay.x_v) * i
        mean = 0.5 / math.cos(half)
        slope = 0.5 / math.sin(half)
        lag = 1 + 2j * math.tau * build.circuit.f_hz * FILTER_S
        is_watched = (
            np.arange(3) < len(winding.coils)
            if isinstance(relay.coil, str)
            else np.arange(3) == relay.coil
        )
        to_v = mean / relay.pt_ratio
        pickers = turn_fields(
            np.array([across * to_v, at_neutral * to_v, conductors / relay.ct_primary_a]),
            CoilPicker,
        )
        return {
            own.node: steady.node_rows[self._nodes[row]],
            own.neutral: steady.node_rows[neutral],
            own.ohm_now: relay.r_v * mean + relay.x_v * slope,
            own.ohm_before: relay.r_v * mean - relay.x_v * slope,
            own.past: (mean * v - (relay.r_v * mean - relay.x_v * slope) * i).real,
            own.rough: 0.5 * (np.abs(u) ** 2 + (u * u / lag).real),
            own.smooth: 0.5 * np.abs(u) ** 2,
            own.sign: -1.0 if relay.coil == "lowest" else 1.0,
            own.ignoring: -_NEVER * ~is_watched,
            own.live_above: (_LIVE_ABOVE_PU * relay.set_v) ** 2,
            own.delay_s: max(relay.delay_s, _LEAST_DELAY_S),
            own.tap_delay_s: max(relay.tap_delay_s, _LEAST_DELAY_S),
            **_at_position(data, data.tap_pos),
            **pickers,
        }

    def move(self, memory: Memory, lane: int, row: int, position: float) -> None:
        """Give one lane's transformer the turns of a tap position. Its currents go on."""
        data = self._data[row].model_copy(update={"tap_pos": position})
        turns_of, at_end = memory.view(BranchState.turns)[0], memory.view(Turns.at_end)[0]
        for branch, coupling in zip(
            self._branches[row], transformer_parts(data).couplings, strict=True
        ):
            ends = [(turns_of[branch], coupling.wiring, BranchState.start, 1)]
            if coupling.end_wiring is not None:
                ends.append((at_end[turns_of[branch]], coupling.end_wiring, BranchState.end, -1))
            for turns, wiring, node, sign in ends:
                v = memory.get(lane, NodeState.v, memory.view(node)[0, branch])
                before = _product(
                    [memory.get(lane, field, turns) for field in turn_fields(wiring)], v
                )
                memory.put(lane, turn_fields(wiring), turns)
                jump = sign * memory.get(lane, BranchState.g, branch) * (wiring @ v - before)
                memory.put(
                    lane, {BranchState.h: memory.get(lane, BranchState.h, branch) - jump}, branch
                )
        memory.put(lane, _at_position(data, position), row)
        memory.put(lane, {SolverState.is_stale: 1})

    def alarms(self, run: Run) -> Iterable[Event]:
        own = RegulatorState
        for row in np.flatnonzero(run.get(own.call, ALL)):
            data, step, (kind, key) = self._data[row], run.get(own.call, row), self.elements[row]
            assert data.regulator
            run.put({own.call: 0, own.waited_s: 0, own.is_stepping: 1}, row)
            position = run.get(own.position, row) + step * _raising(data)
            name, side = self._rows[row].text("name"), "low" if step > 0 else "high"
            fields = {"type": "tap_change", "at_s": run.time_s, "position": position}
            yield TapChange.model_validate(fields | {kind: name or key, "cause": f"{side} voltage"})

    def carry_over(self, old: Assembly, new: Assembly, structs: Sequence[type[Struct]]) -> None:
        before = old.part(Regulators)
        for row, element in enumerate(self.elements):
            if element in before.elements:
                pair = before.elements.index(element), row
                self.move(new.memory, 0, row, old.memory.get(0, RegulatorState.position, pair[0]))
                new.memory.copy_rows(old.memory, old.memory.lane_fields(RegulatorState), [pair])


def _product(diagonals: list[Array], v: Array) -> Array:
    return np.asarray(sum(diagonal * np.roll(v, -k) for k, diagonal in enumerate(diagonals)))


def _raising(data: TransformerData) -> int:
    """Return the step that raises the watched voltage."""
    return 1 if data.regulator and data.regulator.winding == data.tap_winding else -1


def _at_position(data: TransformerData, position: float) -> dict[Any, float]:
    """At the end of its range, it no longer heeds that side of its band."""
    relay = data.regulator
    assert relay
    can_raise, can_lower = (
        data.tap_min <= position + step * _raising(data) <= data.tap_max for step in (1, -1)
    )
    return {
        RegulatorState.position: position,
        RegulatorState.raise_below: (relay.set_v - relay.band_v / 2) ** 2 * can_raise,
        RegulatorState.lower_above: (relay.set_v + relay.band_v / 2) ** 2 if can_lower else _NEVER,
    }
