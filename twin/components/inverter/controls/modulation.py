"""Direct modulation."""

import cmath
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ....network.modes import PEAK_PER_RMS, three_wire, to_phases
from ....simd.values import Phasor, Real, Triple, kernel, phasor, total, triple, where
from ....solver.rotation import turned
from ....solver.state import SolverState
from ..state import InverterState
from .law import ControlLaw, Feedback, LawState, OperatingPoint, register_control_law

_BANDWIDTH_PU = 0.25
_LEGS = ("ma_pu", "mb_pu", "mc_pu")


class ModulationState(LawState):
    """A sinusoid, and the legs' references that replace it."""

    modulation_pu: Real
    heading: Phasor
    ma_pu: Real
    mb_pu: Real
    mc_pu: Real
    v_fundamental: Phasor  # the filter's voltage at nominal frequency
    v_seen: Phasor  # what that filter gave at the last step
    step_error: Phasor


@kernel
def _fundamental(state: SolverState, own: ModulationState, v: Phasor) -> Phasor:
    """Pass the nominal frequency unchanged, and nothing of a direct voltage."""
    change = _BANDWIDTH_PU * (v - own.v_fundamental)
    own.v_fundamental += state.step_angle * change
    return own.v_fundamental + change * phasor(0.0, -1.0)


@register_control_law
class Modulation(ControlLaw):
    """Open-loop control: a fixed sinusoid, or the legs' references as commanded from outside.

    Leg a's reference is `modulation_pu` cos(ωt + `angle_deg`), as a share of half the DC voltage.
    """

    name, State = "modulation", ModulationState
    set_points = ("modulation_pu", "angle_deg", *_LEGS)
    is_open_loop = True

    @staticmethod
    def start(point: OperatingPoint) -> Mapping[Any, Any]:
        return {
            InverterState.rotor: np.ones_like(point.v),
            InverterState.speed: 0,
            ModulationState.v_fundamental: point.v,
            ModulationState.v_seen: point.v,
            ModulationState.step_error: point.step_error,
            ModulationState.modulation_pu: np.abs(point.modulation),
            ModulationState.heading: np.exp(1j * np.angle(point.modulation)),
        }

    @staticmethod
    def step(
        state: SolverState, unit: InverterState, own: ModulationState, fed: Feedback
    ) -> Triple:
        unit.rotor = turned(state, unit.rotor, unit.speed)
        wanted = own.heading * (own.modulation_pu * (1 / PEAK_PER_RMS))
        # The inductor's backward-Euler step makes its current lead by half a step, and here no
        # loop removes that. Turning the voltage across it back by as much does. The last step's
        # voltage serves as well, and lets the processor work on this while it solves the circuit.
        across = wanted - own.v_seen * (unit.rated_v / unit.half_dc_v)
        own.v_seen = _fundamental(state, own, fed.v)
        legs = triple(own.ma_pu, own.mb_pu, own.mc_pu)
        is_sinusoid = where(total(legs * legs) > 0.0, 0.0, 1.0)  # commanded legs are left alone
        sinusoid = unit.rotor * (wanted + own.step_error * is_sinusoid * across)
        return to_phases(three_wire(sinusoid)) + legs

    @classmethod
    def set_point_fields(cls, changes: Mapping[str, float]) -> dict[Any, Any]:
        """The legs and the sinusoid replace each other."""
        values: dict[str, Any] = dict(changes)
        if "angle_deg" in values:
            values["heading"] = cmath.rect(1, math.radians(values.pop("angle_deg")))
        if any(leg in values for leg in _LEGS):
            values = {"modulation_pu": 0.0} | values
        elif "modulation_pu" in values:
            values = dict.fromkeys(_LEGS, 0.0) | values
        return super().set_point_fields(values)

    @staticmethod
    def negative_impedance_pu(z_virtual: Any, z_filter: Any) -> Any:
        return z_filter
