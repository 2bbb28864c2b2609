"""One step of the single-phase inverters, in place of what the three-phase stages left."""

import math

from ....simd.values import Real, clip, kernel, parts, rare_kernel, total, triple, where
from ....solver.network import current, end_voltage
from ....solver.state import NONE
from ..bridge import pulses, with_open_switches
from ..ride_through_meter import follow_voltage
from ..state import InverterState
from .law import control, measure
from .pulsation import draw
from .state import SinglePhaseState, SinglePhaseTables

_PER_PEAK = math.sqrt(1 / 2)


@kernel
def _h_bridge(unit: InverterState, wanted_v: Real, idle_v: Real) -> Real:
    """Return the voltage from leg a to leg b. Their opposite references make unipolar PWM."""
    depth = clip(0.5 * wanted_v / unit.half_dc_v, -1.0, 1.0)
    unit.reference = legs = triple(depth, -depth, 0.0)
    if unit.is_switching:
        start = unit.carrier - unit.carrier_step  # the carrier is already at the step's end
        legs = pulses(unit, legs, start + where(start < 0.0, 1.0, 0.0))
    low, high = with_open_switches(unit, legs, legs)
    (low_a, low_b, _), (high_a, high_b, _) = parts(low), parts(high)
    return clip(idle_v, (low_a - high_b) * unit.half_dc_v, (high_a - low_b) * unit.half_dc_v)


@kernel
def _drive_one(state: SinglePhaseTables, unit: InverterState, own: SinglePhaseState) -> None:
    bridge, per_amp = state.branches[unit.bridge], _PER_PEAK * unit.per_amp
    amperes = parts(current(state, bridge))[0]
    v = parts(end_voltage(state, bridge))[0] * (_PER_PEAK * unit.per_volt)
    i = i_out = amperes * per_amp
    if unit.capacitor != NONE:
        i_out = i - parts(current(state, state.branches[unit.capacitor]))[0] * per_amp
    measure(state, unit, own, v, i, i_out)
    if own.dc_bus != NONE:
        draw(state, unit, own, unit.rotor, v, i)
    if own.meter != NONE:
        meter = state.trip_meters[own.meter]
        cosine, sine = follow_voltage(state, meter, triple(v, v, 0.0))
        meter.lowest = meter.highest = 0.5 * total(cosine * cosine + sine * sine)
    wanted, idle = control(state, unit, own, v, i)
    peak_v = unit.rated_v * (1 / _PER_PEAK)
    emf = _h_bridge(unit, wanted * peak_v, idle * peak_v) + unit.l_per_step_ohm * amperes
    state.sources[unit.source].emf = triple(emf, 0.0, 0.0)


@rare_kernel
def _drive_all(state: SinglePhaseTables) -> None:
    for own in state.single_phases:
        _drive_one(state, state.inverters[own.inverter], own)


@kernel
def drive_single_phases(state: SinglePhaseTables) -> None:
    if len(state.single_phases):
        _drive_all(state)
