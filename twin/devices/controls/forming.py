"""Grid-forming laws: an EMF behind a virtual impedance, turned by a swing equation or a droop."""

from typing import Any

import numpy as np

from ...simd.values import (
    Phasor,
    Real,
    Triple,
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
from ...solver.state import Inverter, State
from .current import limited, settle_current_loop, track_current
from .law import Feedback, Law, OperatingPoint

VOLTAGE_RATE = 40.0  # pu of EMF a second, for each pu of error in the Q-V droop
_EMF_RANGE_PU = (0.3, 1.7)
POWER_FILTER = 60.0  # rad/s
_SPEED_RANGE_PU = 0.1
_DAMPING_FILTER = 100.0  # rad/s
_DAMPING_WASHOUT = 1.5  # rad/s
_AT_REST_PU = 1e-14
_DEMAND_FILTER = 100.0  # rad/s
_HEALTHY_ABOVE_PU = 0.8
_LEAST_ACTIVE_SHARE = 0.5  # of the current limit, whatever the reactive power
_SOFT_START_RATE = 5.0  # pu/s
_SOFT_START_LEAD_PU = 0.1  # by which a live bus may stand above the ramp
_DC_YIELDS_BELOW_PU = 0.95


@kernel
def _soften(state: State, unit: Inverter, v_pu: Real) -> None:
    """Ramp the voltage up from a dead bus, and let it fall with a sagging DC bus.

    At full voltage a load could take all that the sagging bus gives, and hold it down for ever.
    """
    ramped = (unit.soft + state.step_s * _SOFT_START_RATE) * unit.is_gated
    ramped = smaller(ramped, unit.half_dc_v * unit.per_half_dc_v * (1 / _DC_YIELDS_BELOW_PU))
    floor = where(unit.is_gated > 0.0, v_pu - _SOFT_START_LEAD_PU, v_pu * (1 / _HEALTHY_ABOVE_PU))
    unit.soft = smaller(larger(ramped, floor), 1.0)
    # A blocked bridge on a dead bus has nothing to stay in step with, and starts afresh.
    is_idle = unit.soft + unit.is_gated < 1.0
    unit.emf_pu = where(is_idle, unit.v_pu, unit.emf_pu)
    unit.i_wanted = where(is_idle, zero_like(unit.i_wanted), unit.i_wanted)
    unit.integral = where(is_idle, zero_like(unit.integral), unit.integral)


@kernel
def _virtual_machine(state: State, unit: Inverter, fed: Feedback) -> tuple[Phasor, Real, Real]:
    """Return the current to track, the power that the virtual machine feels, and the voltage.

    That power counts the current that the limit withholds; without it a limited unit loses its
    synchronising torque and slips a pole.
    """
    # Filtered, because switching ripple would add to the magnitude.
    v_pu = sqrt(norm_squared(unit.v_slow + (fed.v_bus - fed.v)))
    p, q = parts(fed.power)
    error = unit.v_pu - v_pu + unit.q_droop_pu * (parts(fed.wanted)[1] - q)
    dc_share = unit.half_dc_v * unit.per_half_dc_v * (1 / _DC_YIELDS_BELOW_PU)
    if seldom(any_lane(smaller(unit.soft * unit.is_gated, dc_share) < 1.0)):
        _soften(state, unit, v_pu)
    across = phasor(unit.emf_pu * unit.soft, 0.0) - fed.v
    unit.i_wanted = (unit.i_wanted + unit.virtual_gain * across) * unit.virtual_decay
    wanted = limited(unit.i_wanted, unit.limit_pu * unit.is_gated)
    withheld = unit.i_wanted - wanted
    if seldom(any_lane(norm_squared(withheld) + (1.0 - unit.soft) > 0.0)):
        more_p, more_q = parts(fed.v * conjugate(withheld))
        p, error = p + more_p, error - unit.q_droop_pu * more_q
        # At the limit the EMF may move only towards less current, or it would wind up in a fault.
        error = where(norm_squared(withheld) * error * parts(across)[0] > 0.0, 0.0, error)
        error = where(unit.soft < 1.0, smaller(error, 0.0), error)
    unit.emf_pu = clip(unit.emf_pu + state.step_s * VOLTAGE_RATE * error, *_EMF_RANGE_PU)
    return wanted, p, v_pu


@kernel
def _speed_set_point(state: State, unit: Inverter) -> Real:
    return unit.f_hz * (1.0 / state.f_hz) - 1.0


@kernel
def _damp(state: State, unit: Inverter, surplus: Real, time_s: Real) -> None:
    """Let the EMF lead the rotor while it speeds up, where the droop alone damps too little.

    On a stiff grid that is a damper's torque. Unlike one, it leaves the rotor's inertia alone.
    """
    two_h = time_s / unit.droop_pu
    needed = unit.damping_gain * sqrt(two_h) + unit.damping_offset
    given = where(unit.excess * unit.excess > 0.0, 0.0, 1.0 / unit.droop_pu)
    lead = larger(needed - given, 0.0) * unit.per_stiffness * surplus / two_h
    # Washed out, or in a steady ramp the rotor would trail the grid, and the droop would be off.
    slow_lead = unit.slow_lead + state.step_s * _DAMPING_WASHOUT * (lead - unit.slow_lead)
    slip = unit.slip + state.step_s * _DAMPING_FILTER * (lead - slow_lead - unit.slip)
    is_moving = where(slip * slip + slow_lead * slow_lead > _AT_REST_PU**2, 1.0, 0.0)
    unit.slip, unit.slow_lead = slip * is_moving, slow_lead * is_moving
    unit.is_held_back = is_moving + unit.excess * unit.excess


@kernel
def _speed_error(
    state: State, unit: Inverter, fed: Feedback, p: Real, v_pu: Real, time_s: Real
) -> Real:
    """Return how far the droop wants the speed to move. `time_s` is 2H times the droop.

    Its demand leaves out what the bridge or the DC side cannot give. In a fault that excess is
    held, so that the droop still restrains the rotor.
    """
    droop = unit.droop_pu
    pull = droop * parts(fed.wanted)[0] + (_speed_set_point(state, unit) - unit.speed)
    q = parts(unit.v_slow * conjugate(unit.i_wanted))[1]
    unit.q_slow += state.step_s * _DEMAND_FILTER * (q - unit.q_slow)
    apparent = unit.limit_pu * unit.limit_pu * norm_squared(unit.v_slow)
    room = larger(apparent - unit.q_slow * unit.q_slow, _LEAST_ACTIVE_SHARE**2 * apparent)
    # Whether a limit or the damping has anything to do, without a division or a root.
    past_dc = larger(pull - droop * unit.p_ceiling, droop * unit.p_floor - pull)
    past_limits = larger(pull * pull - droop * droop * room, past_dc)
    spare = larger(1.0 - unit.damping_offset * droop, 0.0)
    lacking = unit.damping_gain * unit.damping_gain * time_s * droop - spare * spare
    if seldom(any_lane(larger(larger(past_limits, lacking), unit.is_held_back) > 0.0)):
        demand = pull / droop
        allowed = clip(clip(demand, unit.p_floor, unit.p_ceiling), -sqrt(room), sqrt(room))
        unit.excess = where(v_pu > _HEALTHY_ABOVE_PU, demand - allowed, unit.excess)
        _damp(state, unit, demand - unit.excess - p, time_s)
        p += unit.excess
    return pull - droop * p


@kernel
def _vsg(state: State, unit: Inverter, fed: Feedback) -> Triple:
    """2H dw/dt = p_set - p - (w - w_set)/droop, with the damping term taken implicitly."""
    wanted, p, v_pu = _virtual_machine(state, unit, fed)
    time_s = 2.0 * unit.inertia_s * unit.droop_pu
    error = _speed_error(state, unit, fed, p, v_pu, time_s)
    speed = unit.speed + state.step_s / (time_s + state.step_s) * error
    unit.speed = clip(speed, -_SPEED_RANGE_PU, _SPEED_RANGE_PU)
    return track_current(state, unit, fed, wanted)


@kernel
def _droop(state: State, unit: Inverter, fed: Feedback) -> Triple:
    """w = w_set + droop (p_set - p), with p filtered. The filter acts as an inertia."""
    wanted, p, v_pu = _virtual_machine(state, unit, fed)
    _speed_error(state, unit, fed, p, v_pu, zero_like(p) + 1 / POWER_FILTER)
    no_load = _speed_set_point(state, unit) + unit.droop_pu * parts(fed.wanted)[0]
    slow = unit.slow + state.step_s * POWER_FILTER * (p + unit.excess - unit.slow)
    speed = no_load - unit.droop_pu * slow
    unit.speed = clip(speed, -_SPEED_RANGE_PU, _SPEED_RANGE_PU)
    unit.slow = slow + (speed - unit.speed) / unit.droop_pu
    return track_current(state, unit, fed, wanted)


def _settle(point: OperatingPoint) -> dict[str, Any]:
    emf = point.v + point.z_virtual * point.i
    fields = settle_current_loop(point, emf / np.abs(emf))
    fields["i_wanted"] += point.i_negative / fields["rotor"]
    q = (point.v * point.i.conj()).imag
    return fields | {"emf_pu": np.abs(emf), "slow": point.power.real, "q_slow": q}


_SET_POINTS = ("p_w", "q_var", "v_pu", "f_hz", "droop_pu")
LAWS = {
    "vsg": Law(_vsg, _settle, is_forming=True, set_points=(*_SET_POINTS, "inertia_s")),
    "droop": Law(_droop, _settle, is_forming=True, set_points=_SET_POINTS),
}
