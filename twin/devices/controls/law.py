"""What every control law takes and gives."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ...simd.values import Phasor, Triple
from ...solver.state import Inverter, State


class Feedback(NamedTuple):
    """Measurements in pu of the rating, in the rotor's frame."""

    v: Phasor  # at the filter
    i: Phasor  # of the bridge
    v_bus: Phasor
    power: Phasor  # P + jQ into the bus
    wanted: Phasor  # its set-point, after the central controller and the DC side's limits


class OperatingPoint(NamedTuple):
    """The steady state at t = 0, in pu and the stationary frame; arrays over (lane, inverter)."""

    v: Any
    i: Any
    i_negative: Any  # the negative sequence's part of the bridge current
    power: Any
    speed: Any
    z_virtual: Any
    modulation: Any  # the phasor of leg a's reference


class Law(NamedTuple):
    # A kernel: advances the unit's rotor and control state, and returns the legs' references.
    step: Callable[[State, Inverter, Feedback], Triple]
    # Returns the `Inverter` fields with which `step` holds the operating point.
    settle: Callable[[OperatingPoint], dict[str, Any]]
    is_forming: bool
    set_points: tuple[str, ...]
