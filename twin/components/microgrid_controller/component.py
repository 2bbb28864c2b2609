"""The microgrid controller's start, its requests, and the events that its decisions become."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Literal

import numpy as np

from ...core.arrays import Array
from ...core.errors import ScenarioError
from ...core.signals import COLUMNS, TRUTH
from ...network.network import Network
from ...network.references import resolve
from ...scenario.distributions import stream_key
from ...simd.compiling import Kernel
from ...simd.layout import Struct
from ...simd.memory import Memory
from ...solver.step import Stage
from ..base.actions import Event
from ..base.assembly import Assembly, Build, Wants
from ..base.component import Component, register_component
from ..base.run import Change, Run
from ..inverter.component import Inverters
from ..inverter.state import InverterState
from ..relay.overcurrent import Relays
from ..sensor.component import Sensors, cycle_values
from ..switchgear import breaker_order
from .deciding import (
    CLOSE,
    CONNECTED,
    ISLANDED,
    JOINING,
    LEAVING,
    OPEN_AS_PLANNED,
    OPEN_ON_GRID_LOSS,
    SHED,
    ControllerState,
    ControllerTables,
    Message,
    supervise,
)
from .settings import Controller, WithController

Orders = tuple[float, float, float]  # keep, and offsets of P and Q in pu
_ORDERS = {
    OPEN_AS_PLANNED: ("open", "planned islanding"),
    OPEN_ON_GRID_LOSS: ("open", "loss of the grid"),
    CLOSE: ("closed", "in step with the grid"),
}


class Request(Event):
    """Asks the controller to leave the grid, or to rejoin it; when it ends, the opposite."""

    type: Literal["island", "reconnect"]

    def check(self, scenario: WithController) -> None:
        if not scenario.controller:
            raise ScenarioError((), f"{self.type} needs a controller")

    def apply(self, change: Change) -> None:
        is_to_leave = (self.type == "island") == change.starts
        if change.run.get(ControllerState.mode) < ISLANDED:
            mode = LEAVING if is_to_leave else CONNECTED
        else:
            mode = ISLANDED if is_to_leave else JOINING
        change.run.put({ControllerState.mode: mode, ControllerState.timer_s: 0})


@register_component
class MicrogridController(Component):
    """Secondary control of every grid-forming inverter, and of the connection's breaker.

    In pu of those inverters' total rating, it integrates at 3/s the error in exchanged power while
    connected, and the errors in frequency and voltage, over their droops, in an island.
    docs/models/supervision.md gives its states and limits.
    """

    name, needs = "microgrid_controller", (Inverters, Sensors, Relays)
    structs = (ControllerTables, ControllerState, Message)
    events = (Request,)

    @classmethod
    def kernels(cls, kinds: Sequence[type]) -> Mapping[Stage, Kernel]:
        return {Stage.DECIDE: supervise}

    @classmethod
    def want(cls, scenario: WithController, network: Network, wants: Wants) -> None:
        if own := scenario.controller:
            element = wants.spots[scenario.sensor_row(own.sensor)].element
            if not element or element.kind not in ("switch", "line", "trafo"):
                cause = "should measure the switch, line or trafo that connects the microgrid"
                raise ScenarioError(("controller", "sensor"), cause)
            loads = (resolve(network, x, ("controller", "shed", k)) for k, x in enumerate(own.shed))
            wants.operated |= {element, *filter(None, loads)}

    @classmethod
    def structure(cls, scenario: WithController) -> Hashable:
        own = scenario.controller
        return own and (
            own.sensor,
            own.grid_sensor,
            own.rate_hz,
            own.delay_s,
            own.jitter_s,
            len(own.shed),
        )

    def __init__(self, build: Build) -> None:
        """Tell the inverters the orders that they start with."""
        self._lanes: list[Controller] = [x.controller for x in build.scenarios if x.controller]
        if not self._lanes:
            return
        inverters = build.model.part(Inverters)
        self._is_commanded = inverters.works & np.array(
            [x.is_forming for x in inverters.laws], bool
        )
        if not self._is_commanded.any():
            raise ScenarioError(("controller",), "needs an inverter with control vsg or droop")
        self._period, self._delay, self._jitter = self._lanes[0].timing(build.step_s)
        self._sensor = build.first.scenario.sensor_row(self._lanes[0].sensor)

        def together(values: Array) -> Array:
            return np.asarray((values * self._is_commanded).sum(axis=1, keepdims=True))

        given, rating_va = inverters.sizes.given, inverters.sizes.rating_va
        self._rating_va = total_va = together(rating_va)
        self._dispatch_pu = together(given["p_w"]) / total_va
        self._droops = [
            total_va / together(rating_va / given[k]) for k in ("droop_pu", "q_droop_pu")
        ]
        # Whether it knows itself islanded, and its two integrators.
        self._is_islanded, self._p_extra, self._q_extra = np.hsplit(build.offsets(self, 3), 3)
        p_offset = self._p_extra + self._is_islanded * self._dispatch_pu
        self._message = 1.0 - self._is_islanded, p_offset, self._q_extra
        pairs = zip(self._message, inverters.orders, strict=True)
        inverters.orders = tuple(np.where(self._is_commanded, new, old) for new, old in pairs)

    def rows(self) -> Mapping[type[Struct], int]:
        return {ControllerState: 1, Message: 1 + self._delay + self._jitter} if self._lanes else {}

    def load(self, build: Build, memory: Memory) -> None:
        if not (lanes := self._lanes):
            return
        own, period_s = ControllerState, self._period * build.step_s
        memory.fill(
            {
                own.sensor: self._sensor,
                own.grid_sensor: build.first.scenario.sensor_row(lanes[0].grid_sensor),
                own.period_steps: self._period,
                own.period_s: period_s,
                own.delay_s: self._delay * period_s,
                own.delay_periods: self._delay,
                own.jitter_periods: self._jitter,
                own.loss: [[lane.loss_pu] for lane in lanes],
                own.key: [[stream_key(x.seed, "controller")] for x in build.instances],
                own.nominal_v: build.model.part(Sensors).nominal_v[0, self._sensor],
                own.mode: np.where(self._is_islanded, ISLANDED, CONNECTED),
                own.sheddable: len(lanes[0].shed),
                own.holds_p: [[lane.p_w is not None] for lane in lanes],
                own.holds_q: [[lane.q_var is not None] for lane in lanes],
                own.p_w: [[lane.p_w or 0] for lane in lanes],
                own.q_var: [[lane.q_var or 0] for lane in lanes],
                own.p_extra: self._p_extra,
                own.q_extra: self._q_extra,
                own.keep: self._message[0],
                own.rating_va: self._rating_va,
                own.dispatch_pu: self._dispatch_pu,
                own.droop_pu: self._droops[0],
                own.q_droop_pu: self._droops[1],
                InverterState.is_commanded: self._is_commanded,
                InverterState.newest_message: -self._delay - 1,
                **dict(
                    zip(
                        (Message.keep, Message.p_offset, Message.q_offset),
                        self._message,
                        strict=True,
                    )
                ),
            }
        )

    @property
    def moves_start(self) -> bool:
        return bool(self._lanes)

    def correction(self, build: Build, probe: Assembly) -> Array:
        """Move the integrators by what they still want, in an island or at the connection."""
        sensors, flow, row = build.model.part(Sensors), build.steady.flow, self._sensor
        values = cycle_values(probe, range(len(self._lanes)), TRUTH)[:, [row]]
        v_v, p_w, q_var = (values[..., COLUMNS[name]] for name in ("v_v", "p_w", "q_var"))
        node, element = sensors.nodes[row], build.first.spots[row].element
        breakers = [breaker.y for breaker in build.circuit.breakers if breaker.owner == element]
        is_islanded, p_step, q_step = np.ones_like(v_v), 0 * v_v, 0 * v_v
        if flow.is_floating[node]:
            p_step = -flow.speed[:, [node]] / self._droops[0]
            q_step = (1 - v_v / sensors.nominal_v[:, [row]]) / self._droops[1]
        elif all(breakers):
            own, given, is_islanded = ControllerState, build.model.memory.reals, 0 * v_v
            p_step = given(own.holds_p) * (given(own.p_w) - p_w) / self._rating_va
            q_step = given(own.holds_q) * (given(own.q_var) - q_var) / self._rating_va
        return np.hstack([is_islanded, self._p_extra + p_step, self._q_extra + q_step])

    def orders(self, memory: Memory, lane: int) -> Orders | None:
        """Return its newest message to the inverters, if the scenario has a controller."""
        if not self._lanes:
            return None
        block, w = divmod(lane, memory.width)
        sent = int(memory.view(ControllerState.due).item(block, w, 0, 0)) // self._period
        place = block, w, (sent - 1) % memory.counts[Message], 0
        fields = Message.keep, Message.p_offset, Message.q_offset
        keep, p, q = (memory.view(field).item(place) for field in fields)
        return keep, p, q

    def alarms(self, run: Run) -> Iterable[Event]:
        settings = run.instance.scenario.controller
        if not settings or not (order := int(run.get(ControllerState.order))):
            return
        at_s = run.time_s + self._period * self._delay * run.model.step_s
        loads = [x.target for x in settings.shed if x.target]
        shed = len(loads) - int(run.get(ControllerState.sheddable))
        if order == SHED:
            yield breaker_order(loads[shed], at_s, "open", "controller, load shedding")
            shed += 1
        else:
            (state, cause), element = _ORDERS[order], run.instance.spots[self._sensor].element
            assert element is not None
            yield breaker_order(element, at_s, state, f"controller, {cause}")
        if order == CLOSE:
            for load in loads[:shed]:
                yield breaker_order(load, at_s + 0.1, "closed", "controller, load restored")
            shed = 0
        run.put({ControllerState.order: 0, ControllerState.sheddable: len(loads) - shed})
