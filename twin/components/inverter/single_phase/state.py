"""What a single-phase inverter keeps in the solver's memory."""

from ....simd.layout import Table
from ....simd.values import Phasor, Real
from ..controls.current_loop import GridFollowingState
from ..dc.state import DcTables
from ..ride_through_meter import MeterTables


class SinglePhaseState(GridFollowingState):
    """One H-bridge. Waves are in pu of their rated peak, and phasors in its rotor's frame."""

    dc_bus: int
    meter: int
    # The fundamentals, as estimated.
    v: Phasor
    i: Phasor  # of the bridge
    i_out: Phasor  # into the bus
    v_slow: Phasor
    # Its DC bus, with the pulsation at twice the frequency.
    i_before: Real
    swing: Real  # the energy that the pulsation has drawn, in steps of rated power
    dc_v: Real
    dc_w: Real


class SinglePhaseTables(DcTables, MeterTables):
    """The solver's state, with the single-phase inverters."""

    single_phases: Table[SinglePhaseState]
