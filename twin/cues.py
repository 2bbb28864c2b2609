"""Things that a lane does again and again: follow a profile, forge data, and exchange power."""

import cmath
import math
from typing import Any, NamedTuple

from .core.errors import ScenarioError
from .core.signals import ON_STEP
from .lane import RunState
from .scenario.attacks import StealthyInjection
from .scenario.supervision import Boundary
from .setup.rig import CompiledModel
from .simulation.binding import ScenarioInstance

_HELD_BELOW_PU = 0.8
_FAILED = "The flow outside the boundary first failed"


class Corner(NamedTuple):
    """A point of a profile or a recorded voltage, from which the kernel ramps to the next."""

    profile: int
    point: int


Recurring = Corner | Boundary | StealthyInjection


def repeat(
    rig: CompiledModel, lane: RunState, cue: Recurring, step: int
) -> tuple[int | None, Recurring]:
    """Do what recurs, and return when it is next due, if ever, and in what form."""
    k, draw = lane.effects.lane, lane.draw
    if isinstance(cue, Corner):
        return _turn_corner(rig, k, draw, cue, step), cue._replace(point=cue.point + 1)
    if isinstance(cue, StealthyInjection):
        lane.forge(rig, (step + ON_STEP) * rig.step_s)
        following = step + rig.steps_in(1 / cue.rate_hz)
        if cue.end_s:
            following = min(following, rig.step_at(cue.end_s))
        return following if following > step else None, cue
    steps = rig.steps_in(cue.interval_s)
    has_failed = not exchange(rig, k, draw, lane.outside, steps * rig.step_s)
    if has_failed and not any(note.startswith(_FAILED) for note in lane.notes):
        lane.notes.append(f"{_FAILED} at {step * rig.step_s:g} s.")
    return step + steps, cue


def _turn_corner(
    rig: CompiledModel, lane: int, draw: ScenarioInstance, corner: Corner, step: int
) -> int | None:
    """Set the value and slope from here on, and return the next corner's step if there is one."""
    t_s, values, peak, grid = draw.curves[corner.profile]
    value, slope, following = values[corner.point], 0.0, None
    if corner.point + 1 < len(t_s):
        following = max(round(t_s[corner.point + 1] / rig.step_s), step + 1)
    if grid:
        rig.memory.put(lane, "sources", rig.supply_row(grid), cosine=value[0], sine=value[1])
        return following
    profile = draw.scenario.profiles[corner.profile]
    if following:
        slope = (values[corner.point + 1] - value) / ((following - step) * rig.step_s)
    if profile.device:
        row = rig.dc.device_rows[profile.device]
        rig.memory.put(lane, "dc_devices", row, irradiance_w_m2=value, irradiance_slope=slope)
    else:
        row = rig.consumers.follower_rows[rig.profiled[corner.profile]]
        peak = peak or 1.0
        rig.memory.put(lane, "followers", row, scale=value / peak, scale_slope=slope / peak)
    return following


def exchange(
    rig: CompiledModel, lane: int, draw: ScenarioInstance, net: Any, interval_s: float
) -> bool:
    """Solve the outside for the power now drawn, and ramp the source to it over the interval.

    Return False if the outside has no solution. Then, as in a fault, the source holds.
    """
    assert draw.outside is not None
    memory, row = rig.memory, rig.supply_row(draw.outside.source)
    branch = rig.circuit.branches[rig.circuit.supplies[row].branch]
    memory.put(lane, "sources", row, gain_slope=0)
    v = memory.get(lane, "nodes", rig.node_rows[branch.end], "v")
    if math.hypot(*v[:2]) < _HELD_BELOW_PU * rig.circuit.nodes[branch.end].nominal_v:
        return True
    power = complex(memory.get(lane, "sources", row, "power"))
    try:
        outer_v = draw.outside.voltage(net, power)
    except ScenarioError:
        return False
    emf = outer_v + (power / outer_v).conjugate() / rig.supply_y[lane, row]
    change = emf / rig.supply_emf[lane, row, 0] - memory.get(lane, "sources", row, "gain")
    memory.put(lane, "sources", row, gain_slope=change / interval_s)
    return cmath.isfinite(change)
