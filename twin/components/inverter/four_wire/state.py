"""What the control of a four-wire bridge keeps in the solver's memory."""

from ....simd.layout import Struct, Table
from ....simd.values import Phasor, Real, Triple
from ..state import InverterTables


class FourWireState(Struct):
    """One closed-loop inverter with a neutral, in pu and the stationary frame.

    The real part of a zero-sequence phasor is its present value.
    """

    inverter: int
    law: int  # its place among the laws of the time loop
    law_row: int
    # The filter's voltage by sequence, and the EMFs that oppose the last two.
    positive: Phasor
    negative: Phasor
    zero: Phasor
    negative_emf: Phasor
    zero_emf: Phasor
    negative_gain: Real
    virtual_gain: Real  # this and the next take one step of the virtual impedance
    virtual_decay: Real
    added: Triple  # the current that it wants beside the law's, by mode
    peak: Triple  # of each phase's wanted current, or the limit if that is more
    is_limited: Real
    # To and from the law, in its rotor's frame.
    law_current: Phasor
    law_error: Phasor  # what its integrator has yet to hear of
    held_emf_pu: Real


class FourWireTables(InverterTables):
    """The solver's state, with the four-wire inverters."""

    four_wires: Table[FourWireState]
