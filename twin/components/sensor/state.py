"""What sensors keep in the solver's memory."""

from ...simd.layout import Struct, Table
from ...simd.values import Phasor, Real, Triple
from ...solver.state import SolverState

LINK_KEYS = ("stand_in", "keeps_levels")  # the fields that agents write as link:SENSOR.KEY


class SensorState(Struct):
    """One sensor, with its filter, its frequency meter and its link."""

    node: int
    probe: int  # NONE, unless it reads a unit's own signals
    partial: int  # NONE, unless it has only one or two phases
    is_dc: int
    first_term: int
    end_term: int
    first_phasor: int
    first_transducer: int  # NONE, unless it has errors
    first_row: int  # of sample 0 in the tape
    is_filtered: int  # like the next three, see `Sampling`
    ticks_per_sample: int
    wave_ticks: int
    averages_levels: int
    lead: int  # samples before t = 0 that are received
    tick_gain: float  # on a tick's area, and on the sum of `wave_ticks`, to keep the fundamental
    wave_gain: float
    wave_delay_s: float
    samples_per_cycle: float
    steps_per_tick: float
    ticks_per_cycle: float
    turn_cos: float  # of the nominal angle of one tick
    turn_sin: float
    v_area: Triple  # the sum of the steps since the last tick
    i_area: Triple
    v_sum: Triple  # of the ticks since the last sample
    i_sum: Triple
    level_sum: Triple
    f_sum: Real
    summed_ticks: Real
    tick: Real
    due: Real
    samples: Real  # the next one; negative until the delay is filled
    cursor: Real  # the oldest of its past phasors
    delay: Real  # in samples, like jitter
    jitter: Real
    loss: Real
    newest: Real  # the sample that its receiver holds
    is_fresh: Real  # its newest sample has just been delivered
    # The microgrid controller reads the voltage of this sensor, counted from 1, in its place. With
    # 0 it reads its own, and with less it is given no phase.
    stand_in: Real
    keeps_levels: Real  # its forger changes only the waves, since offsets move the rest
    key: Real
    is_ideal: Real
    f_hz: Real
    rotor: Phasor
    cycle_sum: Phasor
    held_v: Triple
    held_i: Triple
    start_angle_step: Real  # with the next four, the steady state before t = 0
    v_cosine: Triple
    v_sine: Triple
    i_cosine: Triple
    i_sine: Triple
    v_ripple: Triple  # what harmonics add to the filter's value at t = 0
    i_ripple: Triple


class PartialState(Struct):
    """What a sensor on one or two phases needs besides. Its triples are by phase."""

    first_wave: int
    lag: int  # ticks in about a quarter of a cycle
    sample_lag: int  # the same in samples, or zero if they are too few
    share: float  # three over the number of its phases
    cursor: Real  # the oldest of its past waves
    tick_angle: Real  # at the actual frequency
    has: Triple
    along: Triple  # with the next, the complex weights of its equivalent space vector
    across: Triple
    line: Triple  # the weights of its equivalent line voltage
    levels: Triple  # v_v, p_w and q_var at the newest tick


class PastWaves(Struct):
    """One tick of a quarter of a cycle."""

    v: Triple
    i: Triple


class CurrentTerm(Struct):
    """One branch's or breaker's share in a sensor's current."""

    branch: int
    breaker: int
    is_at_start: int
    sign: float
    start: int  # a breaker's nodes
    end: int


class Probe(Struct):
    """The slots that a sensor inside a unit reads, one for each of `PROBED_COLUMNS`."""

    a: int
    b: int
    c: int
    d: int
    e: int
    f: int


class ChannelState(Struct):
    """One signal on its link."""

    noise: Real
    quantum: Real
    arrived: Real
    offset: Real  # added by an attacker in Python
    substitute: Real  # what a defender gives the microgrid controller instead, or NaN
    truth: Real
    received: Real


class TransducerState(Struct):
    """The errors of one voltage or current."""

    lag: Real  # samples back to the one that `gain_before` weights
    gain_now: Real
    gain_before: Real
    offset: Real
    limit: Real


class PastPhasor(Struct):
    """One tick of the frequency meter's window."""

    value: Phasor


class SensorTables(SolverState):
    """The solver's state, with the sensors."""

    sensors: Table[SensorState]
    terms: Table[CurrentTerm]
    probes: Table[Probe]
    channels: Table[ChannelState]
    transducers: Table[TransducerState]
    past_phasors: Table[PastPhasor]
    partials: Table[PartialState]
    past_waves: Table[PastWaves]
