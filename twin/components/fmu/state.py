"""What FMUs keep in the solver's memory, and in the block of words that each instance has."""

from ...simd.layout import Struct, Table
from ...simd.values import Real
from ..sensor.state import SensorTables

# Places in an instance's block. Calls hold addresses of C functions.
HANDLE, EXIT_CALL, STEP_CALL, VALUES, IS_STARTED, FAULT, DETAIL, WANTS_TO_END = range(8)
SPARE = 8  # for what fmi3DoStep returns beside that
# A transfer is a setter or a getter with its arguments. Each way has one for doubles and one for
# singles, and a call of zero if it is not needed.
TRANSFER_WORDS = 5
SETTERS = SPARE + 1
GETTERS = SETTERS + 2 * TRANSFER_WORDS
BLOCK_WORDS = GETTERS + 2 * TRANSFER_WORDS

# Faults. The detail of the first four is FMI's status, and that of the last is an output's row.
IN_SETTING, IN_STARTING, IN_STEPPING, IN_GETTING, ENDED, BAD_OUTPUT = range(1, 7)
WARNING, FATAL = 1, 4


class FmuState(Struct):
    """One FMU in one lane. Times are in the solver's steps."""

    first_input: int
    end_input: int
    first_output: int
    end_output: int
    first_pending: int
    packets: int  # that can be under way; 1 without a command link
    interval_s: float
    interval: float
    block: Real  # its address, which `Instances.attach` renews in each copy of the memory
    exchanges: Real
    due: Real
    oldest: Real  # packet that may still arrive
    key: Real
    period: Real  # of the link's packets, or zero
    delay: Real
    jitter: Real
    loss: Real


class WireState(Struct):
    """One number in an instance's values."""

    offset: int  # in bytes
    is_single: int
    scale: Real


class InputState(WireState):
    """A channel that goes to an FMU."""

    sensor: int
    column: int


class OutputState(WireState):
    """A field that an FMU writes. With an offset of NONE, it takes `low` whenever the others do."""

    slot: int
    cut_slot: int  # holds 1 while its owner's command link is cut
    low: float
    high: float


class Pending(Struct):
    """An output on the command link."""

    value: Real


class FmuTables(SensorTables):
    """The solver's state, with the FMUs."""

    fmus: Table[FmuState]
    fmu_inputs: Table[InputState]
    fmu_outputs: Table[OutputState]
    fmu_pending: Table[Pending]
