"""What relays, inverters and the central controller decide in the kernel, as events."""

from collections.abc import Iterator

from .devices import central, protection
from .scenario.events import AnyEvent, Breaker, Trip
from .setup.rig import CompiledModel
from .setup.supervision import link_timing, stages_of
from .simd.memory import ROOT
from .simulation.binding import ScenarioInstance, relay_element

_RELAY_CAUSES = {
    protection.INVERSE_TIME: "inverse time",
    protection.INSTANTANEOUS: "instantaneous",
    protection.EARTH_FAULT: "earth fault",
}
_ORDERS = {
    central.OPEN_AS_PLANNED: ("open", "planned islanding"),
    central.OPEN_ON_GRID_LOSS: ("open", "loss of the grid"),
    central.CLOSE: ("closed", "in step with the grid"),
}


def take_alarms(
    rig: CompiledModel, lane: int, draw: ScenarioInstance, now_s: float
) -> list[AnyEvent]:
    """Return the events that one lane's alarms call for, and clear them."""
    found = [*_trips(rig, lane, draw, now_s), *_relay_trips(rig, lane, draw, now_s)]
    found += _orders(rig, lane, draw, now_s)
    rig.memory.put(lane, ROOT, 0, is_alarmed=0)
    return found


def _breaker(target: tuple[str, int | str], at_s: float, state: str, cause: str) -> Breaker:
    fields = {"type": "breaker", "at_s": at_s, "state": state, "cause": cause}
    return Breaker.model_validate(fields | dict([target]))


def _trips(
    rig: CompiledModel, lane: int, draw: ScenarioInstance, now_s: float
) -> Iterator[AnyEvent]:
    timers, tripped = rig.memory.get(lane, "guards", slice(None), "timer_s"), set()
    for timer_s, (row, stage) in zip(timers, stages_of(draw.scenario), strict=True):
        if timer_s > stage.for_s and row not in tripped:
            tripped.add(row)
            limit = f"above {stage.above:g}" if stage.below is None else f"below {stage.below:g}"
            name, cause = (
                draw.scenario.inverters[row].name,
                f"{stage.of} {limit} for {stage.for_s:g} s",
            )
            yield Trip(type="trip", at_s=now_s, inverter=name, cause=cause)


def _relay_trips(
    rig: CompiledModel, lane: int, draw: ScenarioInstance, now_s: float
) -> Iterator[AnyEvent]:
    for row, relay in enumerate(draw.scenario.relays):
        if alarm := int(rig.memory.get(lane, "relays", row, "alarm")):
            rig.memory.put(lane, "relays", row, alarm=0)
            element = relay_element(draw.scenario, draw.network, draw.spots, relay)
            cause = f"relay {relay.name}, {_RELAY_CAUSES[alarm]}"
            yield _breaker(element, now_s + relay.breaker_s, "open", cause)


def _orders(
    rig: CompiledModel, lane: int, draw: ScenarioInstance, now_s: float
) -> Iterator[AnyEvent]:
    memory, controller = rig.memory, draw.scenario.controller
    if not controller or not (order := int(memory.get(lane, "centrals", 0, "order"))):
        return
    period_steps, delay_periods = link_timing(controller, rig.step_s)
    at_s, loads = (
        now_s + period_steps * delay_periods * rig.step_s,
        [x.target for x in controller.shed if x.target],
    )
    shed = len(loads) - int(memory.get(lane, "centrals", 0, "sheddable"))
    if order == central.SHED:
        yield _breaker(loads[shed], at_s, "open", "controller, load shedding")
        shed += 1
    else:
        state, cause = _ORDERS[order]
        element = draw.spots[draw.scenario.sensor_row(controller.sensor)].element
        assert element is not None
        yield _breaker(element, at_s, state, f"controller, {cause}")
    if order == central.CLOSE:
        yield from (
            _breaker(load, at_s + 0.1, "closed", "controller, load restored")
            for load in loads[:shed]
        )
        shed = 0
    memory.put(lane, "centrals", 0, order=0, sheddable=len(loads) - shed)
