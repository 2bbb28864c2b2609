"""Grid-following control of one phase."""

from collections.abc import Mapping
from typing import Any

from ....simd.values import Phasor, Real, clip, conjugate, kernel, parts
from ....solver.rotation import nominal_turn, turned
from ....solver.state import SolverState
from ..controls.current_loop import DIRECT_FEED_FORWARD, INTEGRAL_LIMIT_PU
from ..controls.following import follow_set_point, start_following
from ..controls.law import VOLTAGE_FILTER_S, ControlLaw, Feedback, OperatingPoint, wanted_power
from ..state import InverterState
from .state import SinglePhaseState

_ESTIMATING_GAIN = 2**0.5  # that of a second-order generalised integrator


class SinglePhaseFollowing(ControlLaw):
    """The grid-following law, on phasors that are estimated from single waves."""

    name, State = "grid_following", SinglePhaseState

    @staticmethod
    def start(point: OperatingPoint) -> Mapping[Any, Any]:
        fields, own = start_following(point), SinglePhaseState
        phasors = {
            own.v: point.v,
            own.v_slow: point.v,
            own.i: point.i,
            own.i_out: (point.power / point.v).conj(),
        }
        return fields | {field: x / fields[InverterState.rotor] for field, x in phasors.items()}


@kernel
def wave(value: Phasor, rotor: Phasor) -> Real:
    return parts(value * rotor)[0]


@kernel
def _estimate(state: SolverState, old: Phasor, rotor: Phasor, sample: Real) -> Phasor:
    """Move a phasor by the error of its own wave, which leaves no ripple once it is right."""
    error = sample - wave(old, rotor)
    return old + conjugate(rotor) * (_ESTIMATING_GAIN * state.step_angle * error)


@kernel
def measure(
    state: SolverState, unit: InverterState, own: SinglePhaseState, v: Real, i: Real, i_out: Real
) -> None:
    unit.v_dq = unit.v_bus = own.v = _estimate(state, own.v, unit.rotor, v)
    unit.i_dq = own.i = _estimate(state, own.i, unit.rotor, i)
    own.i_out = _estimate(state, own.i_out, unit.rotor, i_out)
    own.v_slow += state.step_s * (1 / VOLTAGE_FILTER_S) * (own.v - own.v_slow)
    unit.v_slow, unit.power_pu = own.v_slow, own.v * conjugate(own.i_out)


@kernel
def control(
    state: SolverState, unit: InverterState, own: SinglePhaseState, v: Real, i: Real
) -> tuple[Real, Real]:
    """Return the bridge's voltage for the coming step, and the one that would end its current.

    The integrator works in the rotor's frame, so the current loop is proportional-resonant.
    """
    fed = Feedback(own.v, own.i, own.v, unit.power_pu, wanted_power(unit))
    follow_set_point(state, unit, own, fed)
    now = unit.rotor
    unit.rotor = turned(state, now, unit.speed)
    push = unit.current_gain * (wave(own.i_wanted, now) - i)
    integral = own.integral + conjugate(now) * (2.0 * unit.integral_share * push)
    own.integral = clip(integral, -INTEGRAL_LIMIT_PU, INTEGRAL_LIMIT_PU)
    push += DIRECT_FEED_FORWARD * (v - wave(own.v_slow, now))
    push += wave(own.v_slow + unit.z_filter * own.i_wanted + own.integral, unit.rotor)
    idle = v + wave(own.v, now * nominal_turn(state) - now) - unit.x_step * i
    reach = unit.x_step * unit.limit_pu
    return clip(push, idle - reach, idle + reach), idle
