"""The operator of a run that is under way."""

from dataclasses import dataclass

from ..components.base.run import Run
from ..components.sensor.component import Sensors
from .operator import Operator, Topology, next_change_s


@dataclass
class ControlRoom:
    """What one run's operator has worked out so far."""

    operator: Operator | None = None
    topology: tuple[int, float, float, Topology] = (-1, 0.0, 0.0, frozenset())
    looks: int = 0  # the number of the next one


def operator_of(run: Run) -> Operator:
    """Lanes share one, with its estimators, while their sensors and settings are equal."""
    room, memo = run.kept(ControlRoom), run.model.memo
    if room.operator is None:
        scenario, full_scale = run.instance.scenario, run.model.part(Sensors).full_scale[run.lane]
        links = [(s.noise_pu, s.loss_pu, s.jitter_s) for s in scenario.sensors]
        key = scenario.monitor, links, full_scale.tobytes()
        if memo.get(Operator, [None])[0] != key:
            memo[Operator] = key, Operator(scenario, run.instance.network, full_scale.copy())
        room.operator = memo[Operator][1]
    return room.operator


def topology_of(run: Run, time_s: float) -> Topology:
    """Return how the operator knows the breakers to stand."""
    room = run.kept(ControlRoom)
    events, from_s, until_s, topology = room.topology
    if events != len(run.events) or not from_s <= time_s <= until_s:
        topology = operator_of(run).topology(run.events, time_s)
        room.topology = len(run.events), time_s, next_change_s(run.events, time_s), topology
    return topology
