"""Virtual synchronous generator (VSG) control."""

from collections.abc import Mapping
from typing import Any

from ....simd.values import Real, Triple, clip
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
    start_machine,
    virtual_current,
)


class VsgState(VirtualMachineState):
    """A virtual machine with an inertia."""

    inertia_s: Real


@register_control_law
class Vsg(VirtualMachine):
    """A virtual synchronous generator: a grid-forming law whose rotor obeys the swing equation.

    In pu of the rating, with w the speed above nominal,
    2 H dw/dt = p_set - p - (w - w_set) / droop.
    H is `inertia_s`, in seconds. The droop's term is taken implicitly.
    """

    name, State = "vsg", VsgState
    set_points = (*VirtualMachine.set_points, "inertia_s")

    @staticmethod
    def start(point: OperatingPoint) -> Mapping[Any, Any]:
        return start_machine(point, VsgState) | {VsgState.inertia_s: point.setting("inertia_s")}

    @staticmethod
    def step(state: SolverState, unit: InverterState, own: VsgState, fed: Feedback) -> Triple:
        wanted, p, v_pu = virtual_current(state, unit, own, fed)
        time_s = 2.0 * own.inertia_s * unit.droop_pu
        error = speed_error(state, unit, own, fed, p, v_pu, time_s)
        speed = unit.speed + state.step_s / (time_s + state.step_s) * error
        unit.speed = speed = clip(speed, -SPEED_RANGE_PU, SPEED_RANGE_PU)
        return track_current(state, unit, own, fed, wanted, speed + own.slip)

    @staticmethod
    def react(point: OperatingPoint, fed: Ripples) -> Reaction:
        droop = point.setting("droop_pu")
        time_s = 2 * point.setting("inertia_s") * droop
        speed = lagged(-droop * real_part(fed.power), point.step_s / (time_s + point.step_s), fed.z)
        return machine_reaction(point, fed, speed, time_s)

    @staticmethod
    def inertia_s(inertia_s: float, per_droop: float) -> float:
        return inertia_s
