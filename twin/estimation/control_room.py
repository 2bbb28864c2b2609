"""The operator of a run that is under way."""

from dataclasses import dataclass

import numpy as np

from ..components.base.run import Run
from ..components.sensor.component import Sensors, cycle_values
from ..core.arrays import Array
from ..core.signals import TRUTH
from ..solver.tape import Tapes
from .operator import Operator
from .phasors import Windows
from .topology import Topology, next_change_s, topology_at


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
        links = [(s.noise_pu, s.loss_pu, s.jitter_s, s.delay_s) for s in scenario.sensors]
        key = scenario.monitor, links, full_scale.tobytes()
        if memo.get(Operator, [None])[0] != key:
            memo[Operator] = key, Operator(scenario, run.instance.network, full_scale.copy())
        room.operator = memo[Operator][1]
    return room.operator


def topology_of(run: Run, time_s: float) -> Topology:
    """Return how the operator knows the breakers and taps to stand."""
    room = run.kept(ControlRoom)
    events, from_s, until_s, topology = room.topology
    if events != len(run.events) or not from_s <= time_s <= until_s:
        topology = topology_at(run.instance.network, run.events, time_s)
        room.topology = len(run.events), time_s, next_change_s(run.events, time_s), topology
    return topology


def windows_on(tapes: Tapes, lanes: Array, side: int) -> Windows:
    """Each look is of one of these lanes."""
    first_rows, lanes = np.array(tapes.first_rows)[:, None], lanes[:, None, None]
    return lambda rows, numbers: tapes.array[lanes, side, first_rows[rows] + numbers]


def phasor_values(run: Run, side: int) -> Array:
    """Return each sensor's newest cycle means and phasors, over (sensor, column)."""
    model, lanes = run.model, np.array([run.lane])
    windows, times_s = windows_on(model.tapes, lanes, side), np.array([run.time_s])
    means, meters = cycle_values(model, lanes, side), operator_of(run).meters
    return np.asarray(meters.extended(means, windows, times_s, side == TRUTH)[0])
