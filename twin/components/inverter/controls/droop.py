"""Droop control."""

from collections.abc import Mapping
from typing import Any

from ....simd.values import Real, Triple, clip, parts, zero_like
from ....solver.state import SolverState
from ..state import InverterState
from .current_loop import track_current
from .law import Feedback, OperatingPoint, register_control_law
from .ripple import Reaction, Ripples, lagged, real_part
from .virtual_machine import (
    SPEED_RANGE_PU,
    VirtualMachine,
    VirtualMachineState,
    machine_reaction,
    speed_error,
    speed_set_point,
    start_machine,
    virtual_current,
)

_POWER_FILTER = 60.0  # rad/s


class DroopState(VirtualMachineState):
    """A virtual machine with a filter on its power."""

    p_slow: Real


@register_control_law
class Droop(VirtualMachine):
    """A grid-forming law whose frequency follows its filtered power at once.

    With w the speed above nominal, in pu of the rating: w = w_set + droop (p_set - p), where p is
    filtered at 60 rad/s. That filter acts as a small inertia.
    """

    name, State = "droop", DroopState

    @staticmethod
    def start(point: OperatingPoint) -> Mapping[Any, Any]:
        return start_machine(point, DroopState) | {DroopState.p_slow: point.power.real}

    @staticmethod
    def step(state: SolverState, unit: InverterState, own: DroopState, fed: Feedback) -> Triple:
        wanted, p, v_pu = virtual_current(state, unit, own, fed)
        speed_error(state, unit, own, fed, p, v_pu, zero_like(p) + 1 / _POWER_FILTER)
        no_load = speed_set_point(state, unit) + unit.droop_pu * parts(fed.wanted)[0]
        slow = own.p_slow + state.step_s * _POWER_FILTER * (p + own.excess - own.p_slow)
        speed = no_load - unit.droop_pu * slow
        unit.speed = clip(speed, -SPEED_RANGE_PU, SPEED_RANGE_PU)
        own.p_slow = slow + (speed - unit.speed) / unit.droop_pu
        return track_current(state, unit, own, fed, wanted, unit.speed + own.slip)

    @staticmethod
    def react(point: OperatingPoint, fed: Ripples) -> Reaction:
        slow = lagged(real_part(fed.power), point.step_s * _POWER_FILTER, fed.z)
        machine = machine_reaction(point, fed, -point.setting("droop_pu") * slow, 1 / _POWER_FILTER)
        return machine._replace(fields={**machine.fields, DroopState.p_slow: slow / fed.z})

    @staticmethod
    def inertia_s(inertia_s: float, per_droop: float) -> float:
        return 0.5 * per_droop / _POWER_FILTER
