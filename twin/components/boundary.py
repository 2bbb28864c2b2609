"""Co-simulation: beyond a boundary, pandapower's power flow stands in for the time domain."""

import cmath
import copy
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.errors import ScenarioError
from ..solver.state import NodeState
from .base.assembly import Assembly, Build
from .base.component import Component, register_component
from .base.run import Run
from .grid_source import GridSources, GridState

_HELD_BELOW_PU = 0.8
_FAILED = "The flow outside the boundary first failed"


@dataclass
class OutsideNet:
    """A run's own pandapower network beyond its boundary."""

    net: Any = None

    def __copy__(self) -> "OutsideNet":
        return OutsideNet(copy.deepcopy(self.net))


class Exchange(NamedTuple):
    """The cue at which the two sides meet."""

    interval_s: float

    def recur(self, run: Run) -> "tuple[int, Exchange]":
        steps = run.model.steps_in(self.interval_s)
        if not exchange(run, run.kept(OutsideNet).net, steps * run.model.step_s):
            run.note(f"{_FAILED} at {run.time_s:g} s.", once=_FAILED)
        return run.step + steps, self


def boundary_row(run: Run) -> int:
    assert run.instance.outside is not None
    return run.model.part(GridSources).elements.index(run.instance.outside.source)


def exchange(run: Run, net: Any, interval_s: float) -> bool:
    """Solve the outside for the power now drawn, and ramp the source to it over the interval.

    Return False if the outside has no solution. Then, as in a fault, the source holds.
    """
    assert run.instance.outside is not None
    model, grids, row = run.model, run.model.part(GridSources), boundary_row(run)
    run.put({GridState.gain_slope: 0}, row)
    v = run.get(NodeState.v, model.node_rows[grids.nodes[row]])
    if math.hypot(*v[:2]) < _HELD_BELOW_PU * model.circuit.nodes[grids.nodes[row]].nominal_v:
        return True
    power = complex(run.get(GridState.power, row))
    try:
        outer_v = run.instance.outside.voltage(net, power)
    except ScenarioError:
        return False
    emf = outer_v + (power / outer_v).conjugate() / grids.y[run.lane, row]
    change = emf / grids.emf[run.lane, row, 0] - run.get(GridState.gain, row)
    run.put({GridState.gain_slope: change / interval_s}, row)
    return cmath.isfinite(change)


@register_component
class BoundarySource(Component):
    """The Thevenin source at a boundary, whose EMF follows the outside's power flow."""

    name, needs = "boundary_source", (GridSources,)

    def __init__(self, build: Build) -> None:
        self._outside = outside = build.first.outside
        if outside:
            grids = build.model.part(GridSources)
            self._row = grids.elements.index(outside.source)
            # The inside's own power moves the voltage from that of the whole network's flow.
            hold = build.circuit.holds[grids.supplies[self._row].hold]
            hold.v = hold.v * (1 + 0j + build.offsets(self, 1)[:, 0])

    @property
    def moves_start(self) -> bool:
        return self._outside is not None

    def correction(self, build: Build, probe: Assembly) -> Array:
        assert self._outside is not None
        net, powers = self._outside.new_net(), probe.part(GridSources).start_va[:, self._row]
        v = np.array([[self._outside.voltage(net, power)] for power in powers])
        return np.asarray(v / self._outside.start_v - 1)

    def begin(self, run: Run) -> None:
        if (outside := run.instance.outside) and (settings := run.instance.scenario.boundary):
            run.kept(OutsideNet).net = outside.new_net()
            run.enter(0, Exchange(settings.interval_s))
