"""One step of the grid codes: from the meter to the grid-following law's current reference."""

from ....simd.rows import table_reader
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
    rare_kernel,
    seldom,
    smaller,
    sqrt,
    where,
)
from ..controls.current_loop import GridFollowingState
from ..ride_through_meter import TripMeter
from ..state import InverterState
from .islanding import ISLAND_LEVEL, probe
from .state import GridCodeState, GridCodeTables
from .support import support_grid

_CONTINUOUS_PU = 0.88, 1.1
_HEALTHY_PU, _HEALTHY_HZ = (0.917, 1.05), (-0.5, 0.1)
_CURRENT_RATE = 115.0  # 1/s, which is 90% in 20 ms
_TRIM_RATE, _TRIM_LIMIT_PU = 40.0, 0.05
_LEAST_PU = 0.05
_TURNS_ABOVE_PU = 0.4
_laws = table_reader(GridFollowingState)


@kernel
def _positive_sequence(meter: TripMeter) -> Real:
    cos_alpha, cos_beta, _ = parts(meter.cosine)
    sin_alpha, sin_beta, _ = parts(meter.sine)
    return 0.5 * sqrt(norm_squared(phasor(cos_alpha - sin_beta, sin_alpha + cos_beta)))


@kernel
def _is_within(meter: TripMeter, low: Real, high: Real) -> Real:
    """Return 1 if all six voltages are within these limits, and else 0."""
    margin = smaller(meter.lowest - low * larger(low, 0.0), high * high - meter.highest)
    return where(margin < 0.0, 0.0, 1.0)


@kernel
def _references(unit: InverterState, code: GridCodeState, v: Real) -> tuple[Phasor, Phasor]:
    """Return the currents of the bus and the bridge, in the frame of the filter's voltage."""
    at_filter = unit.z_transformer * code.current + phasor(larger(v, _TURNS_ABOVE_PU), 0.0)
    size = sqrt(norm_squared(at_filter))
    at_bus = code.current * conjugate(at_filter) * (1.0 / size)
    return at_bus, at_bus + code.y_capacitor * (size + smaller(v - _TURNS_ABOVE_PU, 0.0))


@kernel
def _wanted_current(
    unit: InverterState, code: GridCodeState, meter: TripMeter, power: Phasor, v: Real
) -> Phasor:
    """Add the reactive fault current, which comes first at the limit."""
    active, reactive = parts(power * (1.0 / larger(v, _LEAST_PU)))
    is_normal = _is_within(meter, _CONTINUOUS_PU[0], _CONTINUOUS_PU[1])
    reactive += (1.0 - is_normal) * code.reactive_gain * (1.0 - v)
    reactive = clip(reactive, -unit.limit_pu, unit.limit_pu)
    room = sqrt(larger(unit.limit_pu * unit.limit_pu - reactive * reactive, 0.0))
    return phasor(clip(active, -room, room), -reactive)


@kernel
def _await_service(state: GridCodeTables, code: GridCodeState, meter: TripMeter) -> None:
    df_hz = meter.speed * state.f_hz
    margin_hz = smaller(df_hz - _HEALTHY_HZ[0], _HEALTHY_HZ[1] - df_hz)
    is_healthy = _is_within(meter, _HEALTHY_PU[0], _HEALTHY_PU[1]) * margin_hz > 0.0
    code.healthy_s = where(is_healthy, code.healthy_s + state.step_s, 0.0) * code.is_tripped
    code.ramp = smaller(code.ramp + code.ramp_step, 1.0) * (1.0 - code.is_tripped)


@rare_kernel
def _steer(state: GridCodeTables) -> None:
    for code in state.grid_codes:
        unit, meter = state.inverters[code.inverter], state.trip_meters[code.meter]
        _await_service(state, code, meter)
        support_grid(unit, code, meter, 0.0)
        is_outside = 1.0 - _is_within(meter, code.ceases_below, code.ceases_above)
        code.outside_s = (code.outside_s + state.step_s) * is_outside
        is_on = where(code.outside_s > code.ceases_after_s, 0.0, unit.is_gated)
        v = _positive_sequence(meter)
        power = (code.power + phasor(0.0, probe(state, code, meter, v, unit.is_gated))) * is_on
        code.recent_v *= is_on  # an island's voltage drops when it ceases, and that is no fault
        change = _wanted_current(unit, code, meter, power, v) - code.current
        code.current = (code.current + state.step_s * _CURRENT_RATE * change) * is_on
        at_bus, at_bridge = _references(unit, code, v)
        # The trim makes up for the power that the current loop's negative sequence takes.
        expected = unit.v_bus * conjugate(at_bus)
        trim = code.trim + state.step_s * _TRIM_RATE * conjugate(expected - unit.power_pu)
        code.trim = clip(trim, -_TRIM_LIMIT_PU, _TRIM_LIMIT_PU) * unit.is_gated
        _laws(state)[code.law].i_wanted = at_bridge + code.trim
        # With its set-point where the power should be, the law's own integrator adds nothing.
        p, q = parts(expected)
        unit.p_offset, unit.q_offset = p - unit.p_w * unit.per_va, q - unit.q_var * unit.per_va
        is_due = (
            larger(code.healthy_s - code.delay_s, (code.level - ISLAND_LEVEL) * unit.is_gated) > 0.0
        )
        if seldom(any_lane(is_due)):
            state.is_alarmed = where(is_due, 1.0, state.is_alarmed)


@kernel
def steer(state: GridCodeTables) -> None:
    if len(state.grid_codes):
        _steer(state)


@rare_kernel
def settle(state: GridCodeTables) -> None:
    """Bring the functions to rest at the starting voltage, and take over the law's current."""
    for code in state.grid_codes:
        unit, meter = state.inverters[code.inverter], state.trip_meters[code.meter]
        support_grid(unit, code, meter, 1.0)
        code.recent_v = v = _positive_sequence(meter)
        code.current = conjugate(unit.power_pu) * (1.0 / larger(v, _LEAST_PU))
        code.trim = _laws(state)[code.law].i_wanted - _references(unit, code, v)[1]
