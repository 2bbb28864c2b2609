"""A generator's place in the solver's memory."""

from ...simd.layout import Struct, Table
from ...simd.values import Phasor, Real, Triple
from ...solver.state import SolverState


class GeneratorState(Struct):
    """One machine, in pu of its rating. A `Triple` holds the d axis, the q axis and a zero.

    A rate is the share of its way that a lag goes in one step.
    """

    source: int
    rotor: Phasor  # the d axis
    speed: Real  # above nominal
    flux: Phasor  # what the stator links, apart from its own least reactance
    power: Phasor  # filtered, in VA
    per_volt: Real
    per_amp: Real
    per_va: Real
    emf_per_change: Phasor  # volts for a change of `flux` over one step
    borrowed_ohm: Real  # see `windings.Windings.borrowed`
    mobility: Real  # step / 2H

    transient: Triple  # the flux behind the transient reactance
    damper: Triple  # the dampers' flux
    transient_rate: Triple
    damper_rate: Triple
    transient_yield: Triple  # with the next two, the flux that 1 pu of current takes in a step
    damper_yield: Triple
    stator_yield: Triple
    coupling: Triple  # (x - x') (x' - x'') / (x' - xl)²
    transient_share: Triple  # (x'' - xl) / (x' - xl)

    field_v: Real
    field_set: Real  # the regulator's integral
    field_lowest: Real
    field_highest: Real
    exciter_rate: Real
    avr_gain: Real
    avr_reset_rate: Real
    v_set: Real  # at no reactive power
    q_droop: Real
    q_lowest: Real

    p_mechanical: Real
    p_set: Real
    p_lowest: Real
    p_highest: Real
    governor_rate: Real
    per_droop: Real
    reset_rate: Real
    slow_speed: Real  # with the next, the dead time's state
    speed_lead: Real
    delay_rate: Real
    delay_decay: Real


class GeneratorTables(SolverState):
    """The solver's state, with the generators."""

    generators: Table[GeneratorState]
