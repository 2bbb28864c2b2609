"""What the grid-forming laws share: an EMF behind a virtual impedance, with limits and damping."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from ....core.arrays import Array
from ....simd.values import (
    Phasor,
    Real,
    any_lane,
    clip,
    conjugate,
    kernel,
    larger,
    norm_squared,
    parts,
    phasor,
    seldom,
    smaller,
    sqrt,
    where,
    zero_like,
)
from ....solver.state import SolverState
from ..state import InverterState
from .current_loop import CurrentLoopState, limited
from .law import ControlLaw, Feedback, OperatingPoint
from .ripple import Reaction, Ripples, imaginary_part, lagged, pair, real_part, summed

VOLTAGE_RATE = 40.0  # pu of EMF a second, for each pu of error in the Q-V droop
_EMF_RANGE_PU = (0.3, 1.7)
SPEED_RANGE_PU = 0.1
_DAMPING_FILTER = 100.0  # rad/s
_DAMPING_WASHOUT = 1.5  # rad/s
_AT_REST_PU = 1e-14
_DEMAND_FILTER = 100.0  # rad/s
_HEALTHY_ABOVE_PU = 0.8
_LEAST_ACTIVE_SHARE = 0.5  # of the current limit, whatever the reactive power
_SOFT_START_RATE = 5.0  # pu/s
_SOFT_START_LEAD_PU = 0.1  # by which a live bus may stand above the ramp
_DC_YIELDS_BELOW_PU = 0.95
_CREEP_S = 0.065
_FIELDS = {"current_limit_pu": "limit_pu"}  # of set-points that have another name


class VirtualMachineState(CurrentLoopState):
    """The state of an EMF behind a virtual impedance."""

    emf_pu: Real
    soft: Real  # the share of its voltage that it forms
    virtual_gain: Real
    virtual_decay: Phasor
    q_slow: Real
    is_held_back: Real  # above zero while the excess or the damping acts
    damping_gain: Real  # the damping that it needs is this times sqrt(2H), plus the offset
    damping_offset: Real
    slip: Real  # of the EMF against the rotor, which damps
    slow_lead: Real
    per_stiffness: Real
    excess: Real  # of the droop's demand over what can be given


@kernel
def _soften(state: SolverState, unit: InverterState, own: VirtualMachineState, v_pu: Real) -> None:
    """Ramp the voltage up from a dead bus, and let it fall with a sagging DC bus.

    At full voltage a load could take all that the sagging bus gives, and hold it down for ever.
    """
    ramped = (own.soft + state.step_s * _SOFT_START_RATE) * unit.is_gated
    ramped = smaller(ramped, unit.half_dc_v * unit.per_half_dc_v * (1 / _DC_YIELDS_BELOW_PU))
    floor = where(unit.is_gated > 0.0, v_pu - _SOFT_START_LEAD_PU, v_pu * (1 / _HEALTHY_ABOVE_PU))
    own.soft = smaller(larger(ramped, floor), 1.0)
    # A blocked bridge on a dead bus has nothing to stay in step with, and starts afresh.
    is_idle = own.soft + unit.is_gated < 1.0
    own.emf_pu = where(is_idle, unit.v_pu, own.emf_pu)
    own.i_wanted = where(is_idle, zero_like(own.i_wanted), own.i_wanted)
    own.integral = where(is_idle, zero_like(own.integral), own.integral)


@kernel
def virtual_current(
    state: SolverState, unit: InverterState, own: VirtualMachineState, fed: Feedback
) -> tuple[Phasor, Real, Real]:
    """Return the current to track, the power that the virtual machine feels, and the voltage.

    That power counts the current that the limit withholds; without it a limited unit loses its
    synchronising torque and slips a pole.
    """
    # Filtered, because switching ripple would add to the magnitude.
    v_pu = sqrt(norm_squared(unit.v_slow + (fed.v_bus - fed.v)))
    p, q = parts(fed.power)
    error = unit.v_pu - v_pu + unit.q_droop_pu * (parts(fed.wanted)[1] - q)
    dc_share = unit.half_dc_v * unit.per_half_dc_v * (1 / _DC_YIELDS_BELOW_PU)
    if seldom(any_lane(smaller(own.soft * unit.is_gated, dc_share) < 1.0)):
        _soften(state, unit, own, v_pu)
    across = phasor(own.emf_pu * own.soft, 0.0) - fed.v
    own.i_wanted = (own.i_wanted + own.virtual_gain * across) * own.virtual_decay
    wanted = limited(own.i_wanted, unit.limit_pu * unit.is_gated)
    withheld = own.i_wanted - wanted
    if seldom(any_lane(norm_squared(withheld) + (1.0 - own.soft) > 0.0)):
        more_p, more_q = parts(fed.v * conjugate(withheld))
        p, error = p + more_p, error - unit.q_droop_pu * more_q
        # At the limit the EMF may move only towards less current, or it would wind up in a fault.
        error = where(norm_squared(withheld) * error * parts(across)[0] > 0.0, 0.0, error)
        error = where(own.soft < 1.0, smaller(error, 0.0), error)
    own.emf_pu = clip(own.emf_pu + state.step_s * VOLTAGE_RATE * error, *_EMF_RANGE_PU)
    return wanted, p, v_pu


@kernel
def speed_set_point(state: SolverState, unit: InverterState) -> Real:
    return unit.f_hz * (1.0 / state.f_hz) - 1.0


@kernel
def _damp(
    state: SolverState, unit: InverterState, own: VirtualMachineState, surplus: Real, time_s: Real
) -> None:
    """Let the EMF lead the rotor while it speeds up, where the droop alone damps too little.

    On a stiff grid that is a damper's torque. Unlike one, it leaves the rotor's inertia alone.
    """
    two_h = time_s / unit.droop_pu
    needed = own.damping_gain * sqrt(two_h) + own.damping_offset
    given = where(own.excess * own.excess > 0.0, 0.0, 1.0 / unit.droop_pu)
    lead = larger(needed - given, 0.0) * own.per_stiffness * surplus / two_h
    # Washed out, or in a steady ramp the rotor would trail the grid, and the droop would be off.
    slow_lead = own.slow_lead + state.step_s * _DAMPING_WASHOUT * (lead - own.slow_lead)
    slip = own.slip + state.step_s * _DAMPING_FILTER * (lead - slow_lead - own.slip)
    is_moving = where(slip * slip + slow_lead * slow_lead > _AT_REST_PU**2, 1.0, 0.0)
    own.slip, own.slow_lead = slip * is_moving, slow_lead * is_moving
    own.is_held_back = is_moving + own.excess * own.excess


@kernel
def speed_error(
    state: SolverState,
    unit: InverterState,
    own: VirtualMachineState,
    fed: Feedback,
    p: Real,
    v_pu: Real,
    time_s: Real,
) -> Real:
    """Return how far the droop wants the speed to move. `time_s` is 2H times the droop.

    Its demand leaves out what the bridge or the DC side cannot give. In a fault that excess is
    held, so that the droop still restrains the rotor.
    """
    droop = unit.droop_pu
    pull = droop * parts(fed.wanted)[0] + (speed_set_point(state, unit) - unit.speed)
    q = parts(unit.v_slow * conjugate(own.i_wanted))[1]
    own.q_slow += state.step_s * _DEMAND_FILTER * (q - own.q_slow)
    apparent = unit.limit_pu * unit.limit_pu * norm_squared(unit.v_slow)
    room = larger(apparent - own.q_slow * own.q_slow, _LEAST_ACTIVE_SHARE**2 * apparent)
    # Whether a limit or the damping has anything to do, without a division or a root.
    past_dc = larger(pull - droop * unit.p_ceiling, droop * unit.p_floor - pull)
    past_limits = larger(pull * pull - droop * droop * room, past_dc)
    spare = larger(1.0 - own.damping_offset * droop, 0.0)
    lacking = own.damping_gain * own.damping_gain * time_s * droop - spare * spare
    if seldom(any_lane(larger(larger(past_limits, lacking), own.is_held_back) > 0.0)):
        demand = pull / droop
        allowed = clip(clip(demand, unit.p_floor, unit.p_ceiling), -sqrt(room), sqrt(room))
        own.excess = where(v_pu > _HEALTHY_ABOVE_PU, demand - allowed, own.excess)
        _damp(state, unit, own, demand - own.excess - p, time_s)
        p += own.excess
    return pull - droop * p


class VirtualMachine(ControlLaw):
    """The base of laws that turn an EMF E, whose size follows a Q-V droop.

    In pu of the rating: dE/dt = 40/s (v_set - v + q_droop (q_set - q)), and the virtual impedance
    gives (x / ω) di/dt = E - v - (r + jx) i.
    """

    is_forming = True
    set_points: ClassVar[tuple[str, ...]] = ("p_w", "q_var", "v_pu", "f_hz", "droop_pu")
    set_points += ("current_limit_pu",)

    @classmethod
    def set_point_fields(cls, changes: Mapping[str, float]) -> dict[Any, Any]:
        fields = {_FIELDS.get(key, key): value for key, value in changes.items()}
        return super().set_point_fields(fields)

    @staticmethod
    def negative_impedance_pu(z_virtual: Any, z_filter: Any) -> Any:
        return z_virtual


def start_machine(point: OperatingPoint, own: type[VirtualMachineState]) -> dict[Any, Any]:
    """Return the fields that hold an operating point, with the damping sized for a stiff grid.

    The Q-V droop lets the synchronising power creep from x/|z|² to 1/x, and that lag takes
    damping away.
    """
    z_virtual, omega = point.z_virtual, math.tau * point.f_hz
    emf, z = point.v + z_virtual * point.i, z_virtual + point.z_transformer
    rotor, gain = emf / np.abs(emf), omega * point.step_s / z_virtual.imag
    stiffness, ratio = omega * z.imag / np.abs(z) ** 2, point.setting("damping_ratio")
    return {
        InverterState.rotor: rotor,
        own.i_wanted: (point.i + point.i_negative) / rotor,
        own.emf_pu: np.abs(emf),
        own.soft: 1,
        own.virtual_gain: gain,
        own.virtual_decay: 1 / (1 + gain * z_virtual),
        own.q_slow: (point.v * point.i.conj()).imag,
        own.damping_gain: 2 * ratio * np.sqrt(stiffness),
        own.damping_offset: (ratio > 0) * (omega / z.imag - stiffness) * _CREEP_S,
        own.per_stiffness: 1 / stiffness,
    }


def machine_reaction(
    point: OperatingPoint, fed: Ripples, speed: Array, time_s: Array | float
) -> Reaction:
    """Return `virtual_current` and `_damp` to first order, beside a law's speed."""
    own, droop = VirtualMachineState, point.setting("droop_pu")
    fields, two_h = start_machine(point, own), time_s / droop
    needed = fields[own.damping_gain] * np.sqrt(two_h) + fields[own.damping_offset]
    surplus = -speed / (fed.z * droop) - real_part(fed.power)
    lead = (needed - 1 / droop).clip(0) * fields[own.per_stiffness] * surplus / two_h
    slip = lagged(lead, point.step_s * _DAMPING_FILTER, fed.z)
    v_pu = real_part(pair(fed.heading.conj()) * (fed.v_slow + fed.v_bus - fed.v))
    error = -v_pu - point.setting("q_droop_pu") * imaginary_part(fed.power)
    emf = summed(point.step_s * VOLTAGE_RATE * error, fed.z) / fed.z
    across = fields[own.virtual_gain] * (emf - fed.v)
    wanted = across / (pair(1 / fields[own.virtual_decay]) - 1 / fed.z)
    ripples = {own.emf_pu: emf, own.slip: slip / fed.z, InverterState.speed: speed / fed.z}
    return Reaction(wanted, speed + slip, ripples)
