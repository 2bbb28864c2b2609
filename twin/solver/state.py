"""The circuit's part of the solver's memory, to which each component adds its own structs.

Voltages and currents are in SI units and in modes (see `modes`), unless a comment says pu.
Fields that the step touches come first, to share cache lines. Counts and indices that differ
between lanes are `Real`, and flags are 0 or 1.
"""

from ..simd.layout import Root, Struct, Table
from ..simd.values import Real, Triple

NONE = -1  # as a node, this is earth
# Damped steps after a discontinuity. Cutting a current makes a spike, whose echo needs a second.
AFTER_JUMP, AFTER_CUT = 1.0, 2.0


class NodeState(Struct):
    """A node, with its place in the elimination."""

    first_edge: int  # this node's blocks and updates run up to the next node's first
    first_update: int
    nominal_v: float
    leak: Triple
    v: Triple
    injected: Triple


class Visit(Struct):
    """What a step does at one unknown node, in one pass: most branches are advanced there."""

    parent: int  # the first later node that it is joined to, or NONE
    series: int  # a branch to that node, or NONE, like the next two
    shunt: int
    second_shunt: int
    sign: float  # 1 if the series branch starts here, else -1
    is_plain: bool  # it has only that neighbour, and treats alpha and beta alike and apart
    pivot: Triple  # the main diagonals of its own block and of its first edge
    multiplier: Triple


class LooseBranch(Struct):
    """A branch that no node's visit advances."""

    branch: int


class MatrixBlock(Struct):
    """A 3x3 block of the nodal matrix, by its cyclic diagonals."""

    row: int
    column: int
    is_coupled: bool  # whether any lane has anything off the main diagonal
    main: Triple
    above: Triple
    below: Triple


class Turns(MatrixBlock):
    """The ideal transformer at a branch's start, or at its end."""

    at_end: int  # the row of the branch's other one, which may be this same row, or NONE
    is_idle: bool  # its branch carries nothing in any lane, so a step skips it


class Elimination(Struct):
    """One term of an elimination: `target` loses `left` times the transpose of `right`."""

    target: int
    left: int
    right: int


class BranchState(Struct):
    """A trapezoidal companion: i = g u + h from start to end, where u = v_start - v_end.

    With `turns`, each of those voltages first passes its ideal transformer.
    """

    start: int
    end: int
    turns: int
    edge: int
    h: Triple
    h_from_u: Triple
    h_from_h: Triple
    g: Triple
    g_wanted: Triple
    tail: Triple  # a further current, which fades: what a load step has shed


class VoltageSource(Struct):
    """An EMF behind a branch. Its device writes the value for the end of the coming step."""

    branch: int
    inner: int  # the branch's nodes
    end: int
    has_history: int  # to advance; with turns, its branch is a loose one instead
    emf: Triple


class Contact(Struct):
    """A breaker or a fault: a resistance in each closed phase."""

    edge: int
    start: Real
    end: Real
    g: Real
    is_floating: Real  # a fault whose common point is not earthed
    absent_poles: Real  # of a breaker on fewer than three phases
    wanted: Triple  # by phase, like the next two
    closed: Triple
    last_current: Triple  # NaN until it has been watched for a step


class BreakerState(Contact):
    """A contact between two nodes."""


class FaultState(Contact):
    """A contact from a node to earth, or between its phases."""

    grows = True


class SolverState(Root):
    """What every kernel can read: the clock, the solver's flags, and the circuit."""

    step_s: float
    f_hz: float
    step_angle: float
    turn_cos: float
    turn_sin: float
    tail_decay: float  # over one step
    unknowns: int  # nodes that are solved; those of voltage sources follow
    has_zero_mode: bool  # in any lane
    feeds_zero_mode: bool  # whether the matrix couples it to the others
    step: Real
    due: Real  # the next step at which a sampled component needs attention
    is_stale: Real  # the matrix must be factorised again
    damped_steps: Real  # how many of the next steps are taken as backward-Euler halves
    fading_steps: Real  # how long tails are still followed
    is_switching: Real  # a contact is not yet as wanted
    is_fresh: Real  # the start kernels have not yet run
    is_alarmed: Real  # a component has something for Python to do
    sound_step: Real  # the last step known to be within bounds
    failed_node: Real
    zero: Real
    nodes: Table[NodeState]
    visits: Table[Visit]
    loose: Table[LooseBranch]
    blocks: Table[MatrixBlock]
    branches: Table[BranchState]
    turns: Table[Turns]
    sources: Table[VoltageSource]
    updates: Table[Elimination]
    breakers: Table[BreakerState]
    faults: Table[FaultState]
