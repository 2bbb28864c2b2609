"""What an inverter's protection measures.

The meter is a second-order generalised integrator on each mode, with a frequency-locked loop.
"""

import math

from ...network.modes import to_phases
from ...simd.layout import Struct, Table
from ...simd.values import (
    Real,
    Triple,
    clip,
    kernel,
    larger,
    parts,
    phasor,
    smaller,
    total,
    triple,
    where,
)
from ...solver.rotation import turned
from ...solver.state import SolverState
from .state import InverterTables

_GAIN = math.sqrt(2)
LOCKING_RATE = 50.0  # 1/s
_LOCKED_ABOVE_PU = 0.3
_RANGE_PU = 0.3  # of frequency


class TripMeter(Struct):
    """What an inverter's protection measures at its bus, in pu."""

    node: int  # NONE if a single-phase inverter feeds it
    per_volt: Real
    cosine: Triple  # the fundamental as expected at the next step, and a quarter cycle before
    sine: Triple
    speed: Real
    is_locked: Real
    lowest: Real  # the square of the RMS voltage, of all phases to earth and between phases
    highest: Real


class MeterTables(InverterTables):
    """The solver's state, with those meters."""

    trip_meters: Table[TripMeter]


@kernel
def _between_phases(phases: Triple) -> Triple:
    a, b, c = parts(phases)
    return triple(a - b, b - c, c - a)


@kernel
def follow_voltage(state: SolverState, meter: TripMeter, v_pu: Triple) -> tuple[Triple, Triple]:
    """Take a sample, and return its fundamental, now and a quarter of a cycle ago."""
    error = v_pu - meter.cosine
    size = total(meter.cosine * meter.cosine + meter.sine * meter.sine)
    drift = total(error * meter.sine) * (state.step_s * LOCKING_RATE * _GAIN) / larger(size, 1e-6)
    meter.is_locked = where(size > 2 * _LOCKED_ABOVE_PU**2, 1.0, 0.0)
    meter.speed = clip(meter.speed - meter.is_locked * drift, -_RANGE_PU, _RANGE_PU)
    cosine, sine = meter.cosine + error * (_GAIN * state.step_angle), meter.sine
    real, imaginary = parts(turned(state, phasor(1.0, 0.0), meter.speed))
    meter.cosine, meter.sine = cosine * real - sine * imaginary, cosine * imaginary + sine * real
    return cosine, sine


@kernel
def measure(state: SolverState, meter: TripMeter) -> None:
    cosine, sine = follow_voltage(state, meter, state.nodes[meter.node].v * meter.per_volt)
    x, y = to_phases(cosine), to_phases(sine)
    to_earth = (x * x + y * y) * 1.5
    x, y = _between_phases(x), _between_phases(y)
    between = (x * x + y * y) * 0.5
    a, b, c = parts(smaller(to_earth, between))
    meter.lowest = smaller(smaller(a, b), c)
    a, b, c = parts(larger(to_earth, between))
    meter.highest = larger(larger(a, b), c)
