"""What an inverter's grid code keeps in the solver's memory."""

from ....simd.layout import Struct, Table
from ....simd.values import Phasor, Real, Triple
from ..ride_through import TripTables


class GridCodeState(Struct):
    """One inverter's grid code, in pu of its rating. A `rate` is the share made up in a step."""

    inverter: int
    law: int
    meter: int
    # Volt-var: the curve's first power, and the start, width and slope of its three segments.
    q_first: Real
    q_corners: Triple
    q_widths: Triple
    q_slopes: Triple
    q_rate: Real
    q_curve: Real
    # Volt-watt.
    p_corner: Real
    p_slope: Real
    p_lowest: Real
    p_rate: Real
    p_limit: Real
    # Frequency droop.
    deadband: Real
    per_droop: Real
    droop_floor: Real
    droop_rate: Real
    limit_before: Real  # on the power, when the frequency left the deadband
    p_shift: Real
    power: Phasor  # what all three ask for
    # Ride-through.
    ceases_below: Real
    ceases_above: Real
    ceases_after_s: Real
    outside_s: Real
    reactive_gain: Real
    y_capacitor: Phasor
    current: Phasor  # into the bus, with the bus's voltage as the real axis
    trim: Phasor
    # Return to service.
    is_tripped: Real
    delay_s: Real
    healthy_s: Real
    ramp_step: Real
    ramp: Real
    # Anti-islanding.
    probe_gain: Real
    speed: Real
    trend: Real
    drift: Real
    recent_v: Real
    side: Real  # of the last swing, 1 or -1, or 0 at rest
    since_swing_s: Real
    level: Real  # doubles at each swing


class GridCodeTables(TripTables):
    """The solver's state, with the grid codes."""

    grid_codes: Table[GridCodeState]
