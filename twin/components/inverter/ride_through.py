"""An inverter's own trips, on what it measures at its bus. Python then opens the breaker."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...network.network import Network
from ...network.rows import Element
from ...simd.compiling import Kernel
from ...simd.layout import Struct, Table
from ...simd.memory import ALL, Memory
from ...simd.values import (
    Real,
    any_lane,
    kernel,
    larger,
    seldom,
    where,
)
from ...solver.state import NONE
from ...solver.step import Stage
from ..base.actions import Event
from ..base.assembly import Build, Wants
from ..base.component import Component, register_component
from ..base.run import Run
from .component import Inverters
from .events import Trip
from .grid_code_events import GridCodeTrip
from .ride_through_meter import LOCKING_RATE, MeterTables, TripMeter, measure
from .settings import WithInverters
from .trip_stages import TripStage

VOLTAGE, FREQUENCY, DC_VOLTAGE = range(3)
_QUANTITIES = {"v_pu": VOLTAGE, "df_hz": FREQUENCY, "dc_pu": DC_VOLTAGE}


class TripStageState(Struct):
    """One ride-through stage of an inverter."""

    inverter: int
    meter: int
    quantity: int
    sign: Real
    limit: Real
    for_s: Real
    timer_s: Real


class TripTables(MeterTables):
    """The solver's state, with the inverters' protection."""

    trip_stages: Table[TripStageState]


@kernel
def _watch(state: TripTables) -> None:
    """Advance every ride-through timer, and raise the alarm if one runs out."""
    for meter in state.trip_meters:
        if meter.node != NONE:
            measure(state, meter)
    for stage in state.trip_stages:
        unit, meter = state.inverters[stage.inverter], state.trip_meters[stage.meter]
        excess: Real
        if stage.quantity == VOLTAGE:
            squared = where(stage.sign > 0.0, meter.highest, meter.lowest)
            excess = squared - stage.limit * larger(stage.limit, 0.0)
        elif stage.quantity == FREQUENCY:
            excess = (meter.speed * state.f_hz - stage.limit) * meter.is_locked
        else:
            excess = unit.half_dc_v - stage.limit
        is_out = excess * stage.sign * unit.is_gated > 0.0
        stage.timer_s = where(is_out, stage.timer_s + state.step_s, 0.0)
        if seldom(any_lane(stage.timer_s > stage.for_s)):
            state.is_alarmed = where(stage.timer_s > stage.for_s, 1.0, state.is_alarmed)


@kernel
def _protect(state: TripTables) -> None:
    if len(state.trip_stages):
        _watch(state)


class _Guard(NamedTuple):
    """A stage, with its inverter's row."""

    row: int
    stage: TripStage
    is_of_grid_code: bool

    def timer_s(self, f_hz: float) -> float:
        """A grid code gives clearing times, which include the meter's lag."""
        lag_s = {"v_pu": 0.5 / f_hz, "df_hz": 1 / LOCKING_RATE}.get(self.stage.of, 0.0)
        return max(self.stage.for_s - lag_s * self.is_of_grid_code, 0.0)


def _guards_of(scenario: WithInverters) -> list[_Guard]:
    guards = []
    for row, unit in enumerate(scenario.inverters):
        guards += [_Guard(row, stage, False) for stage in unit.protection]
        if unit.grid_code:
            guards += [_Guard(row, stage, True) for stage in unit.grid_code.stages]
    return guards


@register_component
class RideThrough(Component):
    """Voltage and frequency ride-through: a stage trips its inverter when its timer runs out.

    A stage's timer runs while the worst phase's voltage in pu, the measured frequency in Hz above
    nominal, or the DC voltage in pu is past its limit, and restarts when that returns.
    """

    name, needs = "ride_through", (Inverters,)
    structs = (TripTables, TripMeter, TripStageState)

    @classmethod
    def kernels(cls, kinds: Sequence[type]) -> Mapping[Stage, Kernel]:
        return {Stage.PROTECT: _protect}

    @classmethod
    def want(cls, scenario: WithInverters, network: Network, wants: Wants) -> None:
        wants.operated |= {
            Element("inverter", u.name) for u in scenario.inverters if u.protection or u.grid_code
        }

    @classmethod
    def structure(cls, scenario: WithInverters) -> Hashable:
        return tuple((guard.row, guard.stage.of) for guard in _guards_of(scenario))

    def __init__(self, build: Build) -> None:
        self._inverter_rows = [guard.row for guard in _guards_of(build.first.scenario)]

    def meter_of(self, inverter_row: int) -> int:
        return sorted(set(self._inverter_rows)).index(inverter_row)

    def rows(self) -> Mapping[type[Struct], int]:
        return {TripMeter: len(set(self._inverter_rows)), TripStageState: len(self._inverter_rows)}

    def load(self, build: Build, memory: Memory) -> None:
        if not (rows := self._inverter_rows):
            return
        steady, inverters = build.steady, build.model.part(Inverters)
        guarded, meters = np.unique(rows, return_inverse=True)
        # A grid code goes on watching the bus after the breaker has opened.
        nodes = np.where(
            [inverters.settings[k].grid_code is None for k in guarded],
            inverters.terminals[guarded],
            [build.circuit.bus_nodes[inverters.buses[k]] for k in guarded],
        )
        per_volt = 1 / inverters.sizes.bus_v[guarded]
        v = steady.mode_voltages[:, nodes] * per_volt[:, None]
        guards = [_guards_of(scenario) for scenario in build.scenarios]
        lanes = [[guard.stage for guard in lane] for lane in guards]
        limits = np.array(
            [[s.above if s.below is None else s.below for s in lane] for lane in lanes]
        )
        unit = np.where([s.of == "dc_pu" for s in lanes[0]], inverters.sizes.half_dc_v[:, rows], 1)
        memory.fill(
            {
                TripMeter.node: steady.node_rows[nodes],
                TripMeter.per_volt: per_volt,
                TripMeter.cosine: v.real,
                TripMeter.sine: v.imag,
                TripMeter.speed: steady.flow.speed[:, nodes],
                TripMeter.is_locked: 1,
                TripStageState.meter: meters,
                TripStageState.inverter: rows,
                TripStageState.quantity: [_QUANTITIES[stage.of] for stage in lanes[0]],
                TripStageState.sign: [
                    [1 if s.below is None else -1 for s in lane] for lane in lanes
                ],
                TripStageState.limit: limits * unit,
                TripStageState.for_s: [
                    [guard.timer_s(build.circuit.f_hz) for guard in lane] for lane in guards
                ],
            }
        )

    def alarms(self, run: Run) -> Iterable[Event]:
        scenario, tripped = run.instance.scenario, set()
        run_out = run.get(TripStageState.timer_s, ALL) > run.get(TripStageState.for_s, ALL)
        for is_out, (row, stage, can_return) in zip(run_out, _guards_of(scenario), strict=True):
            if is_out and row not in tripped:
                tripped.add(row)
                limit = (
                    f"above {stage.above:g}" if stage.below is None else f"below {stage.below:g}"
                )
                name = scenario.inverters[row].name
                cause = f"{stage.of} {limit} for {stage.for_s:g} s"
                kind = GridCodeTrip if can_return else Trip
                yield kind(type="trip", at_s=run.time_s, inverter=name, cause=cause)
