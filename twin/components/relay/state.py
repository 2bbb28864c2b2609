"""The relays' part of the solver's memory."""

from ...simd.layout import Struct, Table
from ...simd.values import Phasor, Real, Triple
from ..sensor.state import SensorTables


class RelayState(Struct):
    """One relay, with its sliding Fourier transform."""

    sensor: int
    window: int  # samples a cycle
    lag: float  # samples by which the measured current trails a fault
    samples: Real
    pickup_a: Real
    earth_pickup_a: Real
    instantaneous_a: Real
    tms: Real
    earth_tms: Real
    exponent: Real
    curve_samples: Real  # the curve's k, c and r
    added_samples: Real
    reset_samples: Real
    direction: Real
    phase_done: Real
    earth_done: Real
    high_samples: Real
    is_latched: Real
    is_restrained: Real
    alarm: Real
    polarising: Phasor
    v_cosine: Triple  # RMS fundamentals, by phase
    v_sine: Triple
    i_cosine: Triple
    i_sine: Triple


class RelayTables(SensorTables):
    """The solver's state, with the relays."""

    relays: Table[RelayState]
