"""Grid codes in the solver's memory, their start, and the events that they call for."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ....core.arrays import Array
from ....network.network import Network
from ....simd.compiling import Kernel
from ....simd.layout import Struct
from ....simd.memory import Memory
from ....solver.state import SolverState
from ....solver.step import Stage
from ...base.actions import Event
from ...base.assembly import Assembly, Build
from ...base.component import Component, register_component
from ...base.run import Run
from ..component import Inverters
from ..controls.current_loop import GridFollowingState
from ..dc_sides import DcSides
from ..events import Trip
from ..grid_code_events import GridCodeTrip, Return
from ..grid_code_settings import FrequencyDroop, ReturnToService, VoltWatt
from ..ride_through import RideThrough
from ..ride_through_meter import TripMeter
from ..settings import Inverter, WithInverters
from ..sizing import TRANSFORMER_TURN
from ..state import InverterState
from .islanding import ISLAND_LEVEL, PROBE_GAIN, RESTING_LEVEL
from .starting import next_guess, search_size
from .state import GridCodeState, GridCodeTables
from .steering import settle, steer


def _fields(unit: Inverter, step_s: float, f_hz: float) -> dict[Any, Any]:
    """Return the fields that follow from an inverter's settings."""

    def rate(response_s: float) -> float:
        return 1 - math.pow(0.1, step_s / response_s)

    code, own = unit.grid_code, GridCodeState
    assert code
    (v, q, response_s), (low, high, after_s) = code.volt_var_curve, code.cessation
    watt, droop = code.volt_watt or VoltWatt(p_pu=1), code.frequency_droop or FrequencyDroop()
    service, widths = code.return_to_service or ReturnToService(), np.diff(v)
    return {
        own.q_first: q[0],
        own.q_corners: v[:-1],
        own.q_widths: widths,
        own.q_slopes: np.diff(q) / np.where(widths > 0, widths, 1),
        own.q_rate: rate(response_s),
        own.p_corner: watt.from_v_pu,
        own.p_slope: (1 - watt.p_pu) / (watt.to_v_pu - watt.from_v_pu),
        own.p_lowest: watt.p_pu,
        own.p_rate: rate(watt.response_s),
        own.deadband: droop.deadband_hz / f_hz,
        own.per_droop: bool(code.frequency_droop) / droop.droop_pu,
        own.droop_floor: -1.0 if unit.dc else 0.0,
        own.droop_rate: rate(droop.response_s),
        own.ceases_below: low,
        own.ceases_above: high,
        own.ceases_after_s: after_s,
        own.reactive_gain: code.reactive_current_gain,
        own.delay_s: service.delay_s if code.return_to_service else math.inf,
        own.ramp_step: step_s / max(service.ramp_s, step_s),
        own.probe_gain: PROBE_GAIN * code.anti_islanding,
    }


@register_component
class GridCodes(Component):
    """The functions of IEEE 1547-2018, which set a grid-following inverter's current reference.

    `RideThrough` has their meter and their trip stages. docs/models/grid_code.md gives the curves.
    """

    name, needs = "grid_codes", (Inverters, DcSides, RideThrough)
    structs = (GridCodeTables, GridCodeState, GridFollowingState)
    events = (Return,)
    is_optional = True

    @classmethod
    def is_used(cls, scenario: WithInverters, network: Network) -> bool:
        return any(unit.grid_code for unit in scenario.inverters)

    @classmethod
    def kernels(cls, kinds: Sequence[type]) -> Mapping[Stage, Kernel]:
        return {Stage.START: settle, Stage.PROTECT: steer}

    @classmethod
    def structure(cls, scenario: WithInverters) -> Hashable:
        return tuple(unit.grid_code is None for unit in scenario.inverters)

    def __init__(self, build: Build) -> None:
        """Tell the inverters the powers that they start with."""
        self._inverters = inverters = build.model.part(Inverters)
        self._rows = rows = [k for k, unit in enumerate(inverters.settings) if unit.grid_code]
        self._names = [inverters.settings[k].name for k in rows]
        if not rows:
            return
        self._search = build.offsets(self, search_size(2 * len(rows)))
        zeros = np.zeros_like(inverters.sizes.rating_va)
        keep, p, q = (order + zeros for order in inverters.orders)
        p[:, rows], q[:, rows] = np.hsplit(self._search[:, : 2 * len(rows)], 2)
        withheld = inverters.withheld_pu + zeros
        withheld[:, rows] = 0  # the functions keep within the DC side's limits themselves
        inverters.orders, inverters.withheld_pu = (keep, p, q), withheld

    def rows(self) -> Mapping[type[Struct], int]:
        return {GridCodeState: len(self._rows)}

    def load(self, build: Build, memory: Memory) -> None:
        if not (rows := self._rows):
            return
        inverters, own = self._inverters, GridCodeState
        lanes = [
            [_fields(scenario.inverters[k], build.step_s, build.circuit.f_hz) for k in rows]
            for scenario in build.scenarios
        ]
        memory.fill({field: [[x[field] for x in lane] for lane in lanes] for field in lanes[0][0]})
        speed = build.steady.flow.speed[:, inverters.terminals[rows]]
        memory.fill(
            {
                own.inverter: rows,
                own.law: [inverters.law_row(k) for k in rows],
                own.meter: [build.model.part(RideThrough).meter_of(k) for k in rows],
                own.y_capacitor: (inverters.sizes.y_capacitor * inverters.sizes.base_ohm)[:, rows],
                own.ramp: 1,
                own.speed: speed,
                own.trend: speed,
                own.level: RESTING_LEVEL,
                SolverState.is_fresh: 1,
            }
        )

    @property
    def moves_start(self) -> bool:
        return bool(self._rows)

    def correction(self, build: Build, probe: Assembly) -> Array:
        memory, lanes = probe.memory, len(self._search)
        given = memory.view(InverterState.power_pu)[:, :, self._rows]
        error = memory.view(GridCodeState.power) - given
        error = error * self._inverters.works[self._rows, None]
        return next_guess(self._search, error.swapaxes(2, 3).reshape(lanes, -1))

    def alarms(self, run: Run) -> Iterable[Event]:
        own = GridCodeState
        for row, name in enumerate(self._names):
            if run.get(own.level, row) > ISLAND_LEVEL:
                run.put({own.level: RESTING_LEVEL}, row)
                yield GridCodeTrip(type="trip", at_s=run.time_s, inverter=name, cause="island")
            elif run.get(own.healthy_s, row) > run.get(own.delay_s, row):
                yield Return(type="return_to_service", at_s=run.time_s, inverter=name)

    def notice(self, run: Run, event: Event) -> None:
        if not isinstance(event, Trip | Return) or event.inverter not in self._names:
            return
        own, row = GridCodeState, self._names.index(event.inverter)
        if isinstance(event, GridCodeTrip):
            run.put({own.is_tripped: 1}, row)
        elif isinstance(event, Return):
            if run.get(own.is_tripped, row):
                self._synchronise(run, row)
            run.put({own.is_tripped: 0, own.healthy_s: 0}, row)
        elif event.end_s is None:  # any other lasting trip is final
            run.put({own.delay_s: math.inf}, row)

    def _synchronise(self, run: Run, row: int) -> None:
        """Set the PLL from the meter, because it has had no voltage behind the open breaker."""
        k, law = self._rows[row], GridFollowingState
        meter = run.model.part(RideThrough).meter_of(k)
        alpha, beta, _ = run.get(TripMeter.cosine, meter) + 1j * run.get(TripMeter.sine, meter)
        v = (alpha + 1j * beta) / 2
        v /= TRANSFORMER_TURN if self._inverters.settings[k].transformer else 1
        run.put({InverterState.rotor: np.exp(1j * np.angle(v)), InverterState.v_slow: abs(v)}, k)
        speed = run.get(TripMeter.speed, meter)
        run.put({law.pll_integral: speed, law.integral: 0}, self._inverters.law_row(k))
