"""Relays, ride-through stages and the central controller in the solver's memory."""

import math
from collections.abc import Sequence

import numpy as np

from ..core.signals import ON_STEP
from ..devices import central, ride_through
from ..scenario.schema import Scenario
from ..scenario.supervision import Controller, Stage
from ..simd.memory import Memory
from .inverters import Inverters
from .settled import SteadyState
from .start import Start

# IEC 60255-151: t = TMS * seconds / (multiple ** exponent - 1).
_CURVES = {
    "standard": (0.14, 0.02),
    "very": (13.5, 1.0),
    "extremely": (80.0, 2.0),
    "long": (120.0, 1.0),
}
_DIRECTIONS = {"both": 0, "forward": 1, "reverse": -1}
_QUANTITIES = {
    "v_pu": ride_through.VOLTAGE,
    "df_hz": ride_through.FREQUENCY,
    "dc_pu": ride_through.DC_VOLTAGE,
}


def stages_of(scenario: Scenario) -> list[tuple[int, Stage]]:
    """Return each ride-through stage with its inverter's row, in the order of the guards."""
    return [
        (row, stage) for row, unit in enumerate(scenario.inverters) for stage in unit.protection
    ]


def link_timing(controller: Controller, step_s: float) -> tuple[int, int]:
    """Return the controller's period in steps, and its commands' delay in periods."""
    period_steps = max(round(1 / (controller.rate_hz * step_s)), 1)
    return period_steps, math.ceil(controller.delay_s / (period_steps * step_s) - ON_STEP)


def _jitter_periods(controller: Controller) -> int:
    return math.ceil(controller.jitter_s * controller.rate_hz - ON_STEP)


def supervision_counts(scenario: Scenario) -> dict[str, int]:
    controller = scenario.controller
    return {
        "trip_meters": sum(bool(unit.protection) for unit in scenario.inverters),
        "guards": len(stages_of(scenario)),
        "relays": len(scenario.relays),
        "centrals": int(controller is not None),
        "messages": 1
        + link_timing(controller, scenario.solver_step_s)[1]
        + _jitter_periods(controller)
        if controller
        else 0,
    }


def load_guards(
    memory: Memory, scenarios: Sequence[Scenario], inverters: Inverters, settled: SteadyState
) -> None:
    if not (first := stages_of(scenarios[0])):
        return
    rows, lanes = [row for row, _ in first], [[s for _, s in stages_of(x)] for x in scenarios]
    limits = np.array([[s.above if s.below is None else s.below for s in lane] for lane in lanes])
    guarded, meters = np.unique(rows, return_inverse=True)
    nodes, per_volt = inverters.terminals[guarded], 1 / inverters.bus_v[guarded]
    v = settled.mode_voltages()[:, nodes] * per_volt[:, None]
    memory.fill("trip_meters", node=settled.node_rows[nodes], per_volt=per_volt)
    memory.fill("trip_meters", cosine=v.real, sine=v.imag, speed=settled.flow.speed[:, nodes])
    memory.fill(
        "guards",
        meter=meters,
        inverter=rows,
        quantity=[_QUANTITIES[stage.of] for stage in lanes[0]],
        sign=[[1 if stage.below is None else -1 for stage in lane] for lane in lanes],
        limit=limits
        * np.where([s.of == "dc_pu" for s in lanes[0]], inverters.half_dc_v[:, rows], 1),
        for_s=[[stage.for_s for stage in lane] for lane in lanes],
    )


def load_relays(memory: Memory, scenarios: Sequence[Scenario], f_hz: float) -> None:
    first, lanes = scenarios[0], [scenario.relays for scenario in scenarios]
    if not first.relays:
        return
    rows = [first.sensor_row(relay.sensor) for relay in first.relays]
    rates = np.array([first.rate_of(first.sensors[row]) for row in rows])
    curves = np.array([[_CURVES[relay.curve] for relay in lane] for lane in lanes])
    window = np.round(rates / f_hz)
    delays_s = [first.sampling_of(first.sensors[row], f_hz).wave_delay_s for row in rows]
    memory.fill("relays", sensor=rows, window=window, lag=0.5 * window + delays_s * rates)
    memory.fill("relays", curve_samples=curves[..., 0] * rates, exponent=curves[..., 1])
    memory.fill(
        "relays", direction=[[_DIRECTIONS[relay.direction] for relay in lane] for lane in lanes]
    )
    for name in ("pickup_a", "earth_pickup_a", "instantaneous_a", "tms", "earth_tms"):
        memory.fill(
            "relays", **{name: [[getattr(r, name) or math.inf for r in lane] for lane in lanes]}
        )


def load_controller(
    memory: Memory,
    scenarios: Sequence[Scenario],
    inverters: Inverters,
    start: Start,
    sensor_v: Sequence[float],
) -> None:
    first, lanes = scenarios[0], [x.controller for x in scenarios if x.controller]
    if not lanes:
        return
    period_steps, delay_periods = link_timing(lanes[0], first.solver_step_s)
    period_s, row = period_steps * first.solver_step_s, first.sensor_row(lanes[0].sensor)
    memory.fill(
        "centrals",
        sensor=row,
        grid_sensor=first.sensor_row(lanes[0].grid_sensor),
        period_steps=period_steps,
        period_s=period_s,
        delay_s=delay_periods * period_s,
        delay_periods=delay_periods,
        jitter_periods=_jitter_periods(lanes[0]),
        loss=[[lane.loss_pu] for lane in lanes],
        nominal_v=sensor_v[row],
        mode=np.where(start.is_islanded, central.ISLANDED, central.CONNECTED)[:, None],
        sheddable=len(lanes[0].shed),
        holds_p=[[lane.p_w is not None] for lane in lanes],
        holds_q=[[lane.q_var is not None] for lane in lanes],
        p_w=[[lane.p_w or 0] for lane in lanes],
        q_var=[[lane.q_var or 0] for lane in lanes],
        p_extra=start.p_extra[:, None],
        q_extra=start.q_extra[:, None],
        keep=inverters.message["keep"],
        **inverters.fleet,
    )
    memory.fill("inverters", newest_message=-delay_periods - 1)
    memory.fill("messages", **inverters.message)
