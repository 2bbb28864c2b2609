"""What every inverter keeps in the solver's memory, whatever its control law."""

from ...simd.layout import Struct, Table
from ...simd.values import Phasor, Real, Triple
from ...solver.state import SolverState


class InverterState(Struct):
    """One inverter. Phasors are in pu of its rating, in the frame of its `rotor`."""

    source: int
    node: int
    bridge: int
    capacitor: int
    is_switching: int
    is_commanded: int  # by the microgrid controller
    rated_v: Real
    per_volt: Real
    per_amp: Real
    per_va: Real
    # Set-points, under the names that scenarios use.
    p_w: Real
    q_var: Real
    v_pu: Real
    f_hz: Real
    droop_pu: Real
    q_droop_pu: Real
    # What the microgrid controller and the DC side make of them, in pu.
    is_cut: Real  # its command link is denied or taken over
    newest_message: Real
    keep: Real
    p_offset: Real
    q_offset: Real
    p_floor: Real
    p_ceiling: Real
    dither: Phasor  # the watermark's
    # As last measured; see `Feedback`.
    v_dq: Phasor
    i_dq: Phasor
    v_bus: Phasor
    power_pu: Phasor
    v_slow: Phasor  # `v_dq`, filtered
    # Control.
    limit_pu: Real
    is_gated: Real
    z_transformer: Phasor  # with any grid-side inductor
    z_filter: Phasor
    x_step: Real  # L/dt in pu
    current_gain: Real
    integral_share: Real  # of the proportional term, which the integrator takes in a step
    rotor: Phasor
    speed: Real  # pu above nominal
    # Bridge.
    reference: Triple
    half_dc_v: Real
    per_half_dc_v: Real  # nominal
    l_per_step_ohm: Real
    carrier: Real  # position in its period, 0 to 1
    carrier_step: Real
    upper: Triple  # by leg: whether that transistor works
    lower: Triple


class InverterTables(SolverState):
    """The solver's state, with the inverters."""

    inverters: Table[InverterState]
