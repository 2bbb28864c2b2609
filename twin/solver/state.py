"""Everything that a run changes or reads, as records in one block of memory.

Voltages and currents are in SI units and in modes (see `modes`), unless a comment says pu.
Fields that the step touches come first, to share cache lines. Counts and indices that differ
between lanes are `Real`, and flags are 0 or 1.
"""

from ..simd.layout import Table
from ..simd.values import Phasor, Real, Triple

NONE = -1  # as a node, this is earth
# Damped steps after a discontinuity. Cutting a current makes a spike, whose echo needs a second.
AFTER_JUMP, AFTER_CUT = 1.0, 2.0


class Node:
    first_edge: int  # this node's blocks and updates run up to the next node's first
    first_update: int
    nominal_v: float
    v: Triple
    injected: Triple
    leak: Triple


class Block:
    """A 3x3 block of the nodal matrix, or a branch's turns, by its cyclic diagonals."""

    row: int
    column: int
    is_coupled: bool  # whether any lane has anything off the main diagonal
    main: Triple
    above: Triple
    below: Triple


class Update:
    """One term of an elimination: `target` loses `left` times the transpose of `right`."""

    target: int
    left: int
    right: int


class Branch:
    """A trapezoidal companion: i = g u + h from start to end, where u = turns v_start - v_end."""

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


class Drive:
    """An EMF behind a branch. Its device writes the value for the end of the coming step."""

    branch: int
    emf: Triple


class Contact:
    """A breaker or a fault: a resistance in each closed phase."""

    edge: int
    start: Real
    end: Real
    g: Real
    is_floating: Real  # a fault whose common point is not earthed
    wanted: Triple  # by phase, like the next two
    closed: Triple
    last_current: Triple  # NaN until it has been watched for a step


class Source:
    """A grid, a machine, or the Thevenin source at a boundary."""

    drive: int
    kind: int
    rotor: Phasor
    speed: Real  # pu above nominal
    slip: Real  # of a machine's EMF against its rotor
    ramp: Real  # pu/s
    gain: Phasor  # on the EMF at the start
    cosine: Triple  # the EMF is cosine * Re(rotor) + sine * Im(rotor)
    sine: Triple
    gain_slope: Phasor  # of a boundary
    power: Phasor  # filtered, in VA; not kept for a grid
    # A machine, in pu of its rating.
    per_va: Real
    mobility: Real  # 1/(2H)
    damper_s: Real  # slip for each pu/s of acceleration
    per_droop: Real
    governor_rate: Real
    p_set: Real
    p_lowest: Real
    p_highest: Real
    p_mechanical: Real
    avr_gain: Real
    start_v: Real


class Follower:
    """An sgen or storage unit: a current that follows its bus through a PLL."""

    drive: int
    node: int
    rotor: Phasor
    speed: Real
    level: Real  # filtered voltage, as a share of start_v
    start_v: Real
    scale: Real  # on its current, for a profile
    scale_slope: Real
    is_islanded: Real  # it generates, and no forming source is left to follow
    islanded_s: Real
    cosine: Triple  # its current at the start, over its conductance
    sine: Triple


class Inverter:
    """Phasors are in pu of the rating, in the rotor's frame."""

    law: int
    drive: int
    node: int
    bridge: int
    capacitor: int
    is_switching: int
    is_commanded: int  # by the central controller
    rated_v: Real
    per_volt: Real
    per_amp: Real
    per_va: Real
    # Set-points, under the names that scenarios use.
    p_w: Real
    q_var: Real
    v_pu: Real
    f_hz: Real
    inertia_s: Real
    droop_pu: Real
    modulation_pu: Real
    heading: Phasor
    ma_pu: Real
    mb_pu: Real
    mc_pu: Real
    # What the central controller and the DC side make of them, in pu.
    is_cut: Real  # its command link is denied or taken over
    newest_message: Real
    keep: Real
    p_offset: Real
    q_offset: Real
    p_floor: Real
    p_ceiling: Real
    # As last measured; see `Feedback`.
    v_dq: Phasor
    i_dq: Phasor
    v_bus: Phasor
    power_pu: Phasor
    # Control.
    q_droop_pu: Real
    limit_pu: Real
    is_gated: Real
    z_transformer: Phasor
    z_filter: Phasor
    x_step: Real  # L/dt in pu
    virtual_gain: Real
    virtual_decay: Phasor
    rotor: Phasor
    speed: Real
    slip: Real  # of the EMF against the rotor, which damps
    slow_lead: Real
    damping_gain: Real  # the damping that it needs is this times sqrt(2H), plus the offset
    damping_offset: Real
    per_stiffness: Real
    excess: Real  # of the droop's demand over what can be given
    is_held_back: Real  # above zero while the excess or the damping acts
    q_slow: Real
    soft: Real  # the share of its voltage that it forms
    emf_pu: Real
    slow: Real  # droop: filtered power; grid-following: the PLL's integrator
    i_wanted: Phasor
    v_slow: Phasor
    integral: Phasor
    v_fundamental: Phasor  # modulation: the filter's voltage at nominal frequency
    step_error: Phasor  # modulation: the inductor's stepped impedance over its true one, less 1
    spare: Triple  # state for laws that users add
    # Bridge.
    reference: Triple
    half_dc_v: Real
    per_half_dc_v: Real  # nominal
    l_per_step_ohm: Real
    carrier: Real  # position in its period, 0 to 1
    carrier_step: Real
    upper: Triple  # by leg: whether that transistor works
    lower: Triple


class DcBus:
    inverter: int
    first_device: int
    end_device: int
    v: Real
    nominal_v: Real
    farad: Real
    g_short: Real
    p_w: Real  # into the bridge
    loss_w: Real  # between the DC bus and the AC bus
    filter_ohm: Real
    i_squared: Real


class DcDevice:
    is_pv: int
    reservoir: int  # the device that holds its level: itself, or a tank
    end_of_tier: int  # for the first of the devices that share a time scale, else 0
    is_quadratic: int  # whether charge is the square of its level
    level: Real
    p_w: Real  # into the bus
    rating_w: Real
    per_watt: Real
    loss: Real
    is_connected: Real
    is_manual: Real
    manual_w: Real
    # Limits and the split.
    can_give: Real
    can_take: Real
    lowest: Real
    highest: Real
    reach_w: Real  # how far a command may lead its power, which limits its ramp
    low_w: Real
    high_w: Real
    share: Real
    plan_rate: Real
    plan_w: Real
    command_w: Real
    target: Real
    restoring_w: Real
    # A store.
    emf_empty: Real
    emf_curve: Triple
    r: Real
    r_rc: Real
    rc_rate: Real
    v_rc: Real
    drain: Real  # of its level a second, at 1 pu of current
    leak: Real
    # PV.
    irradiance_w_m2: Real
    irradiance_slope: Real
    temperature_c: Real


class TripMeter:
    """What an inverter's protection measures at its bus, in pu."""

    node: int
    per_volt: Real
    cosine: Triple  # the fundamental as expected at the next step, and a quarter cycle before
    sine: Triple
    speed: Real
    is_locked: Real
    lowest: Real  # the square of the RMS voltage, of all phases to earth and between phases
    highest: Real


class Guard:
    """One ride-through stage of an inverter."""

    inverter: int
    meter: int
    quantity: int
    sign: Real
    limit: Real
    for_s: Real
    timer_s: Real


class Relay:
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
    curve_samples: Real
    direction: Real
    phase_done: Real
    earth_done: Real
    high_samples: Real
    is_latched: Real
    alarm: Real
    polarising: Phasor
    v_cosine: Triple  # RMS fundamentals, by phase
    v_sine: Triple
    i_cosine: Triple
    i_sine: Triple


class Central:
    """Powers are in pu of the total rating of the inverters that it commands."""

    sensor: int
    grid_sensor: int
    period_steps: int
    period_s: float
    delay_s: float
    nominal_v: float
    delay_periods: int
    jitter_periods: int
    loss: Real
    key: Real
    due: Real
    mode: Real
    order: Real
    timer_s: Real
    alarm_timer_s: Real
    exchange: Real  # apparent power at the connection, a moment ago
    sheddable: Real
    rating_va: Real
    droop_pu: Real
    q_droop_pu: Real
    dispatch_pu: Real  # the inverters' own, together
    holds_p: Real
    holds_q: Real
    p_w: Real
    q_var: Real
    keep: Real
    p_extra: Real
    q_extra: Real


class Message:
    keep: Real
    p_offset: Real
    q_offset: Real


class Sensor:
    node: int
    dc_bus: int  # with the next, what a sensor on a DC side measures instead
    dc_device: int
    first_term: int
    end_term: int
    first_phasor: int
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
    summed_ticks: Real
    tick: Real
    due: Real
    samples: Real  # the next one; negative until the delay is filled
    cursor: Real  # the oldest of its past phasors
    delay: Real  # in samples, like jitter
    jitter: Real
    loss: Real
    newest: Real  # the sample that its receiver holds
    is_forged: Real
    forged_gain: Phasor  # what a stealthy attack adds to voltage and current, over the voltage
    forged_admittance: Phasor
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


class Term:
    """One branch's or breaker's share in a sensor's current."""

    branch: int
    breaker: int
    is_at_start: int
    sign: float
    start: int  # a breaker's nodes
    end: int


class Channel:
    noise: Real
    quantum: Real
    arrived: Real
    offset: Real  # added by an attacker in Python
    substitute: Real  # what a defender gives the central controller instead, or NaN
    truth: Real
    received: Real


class PastPhasor:
    value: Phasor


class Tampering:
    """One attack on one channel, over samples first <= k < end."""

    sensor: Real
    channel: Real
    kind: Real
    first: Real
    end: Real
    size: Real
    key: Real
    wave: Real


class WaveSample:
    value: Real


class State:
    step_s: float
    f_hz: float
    step_angle: float
    turn_cos: float
    turn_sin: float
    tail_decay: float  # over one step
    unknowns: int  # nodes that are solved; those of drives follow
    step: Real
    due: Real  # the next step at which a sensor needs attention
    is_stale: Real  # the matrix must be factorised again
    damped_steps: Real  # how many of the next steps are taken as backward-Euler halves
    fading_steps: Real  # how long tails are still followed
    is_switching: Real  # a contact is not yet as wanted
    is_fresh: Real  # DC sides are not yet settled
    is_alarmed: Real  # a relay or the controller has something for Python to do
    tampering_count: Real
    sound_step: Real  # the last step known to be within bounds
    failed_node: Real
    nodes: Table[Node]
    blocks: Table[Block]
    branches: Table[Branch]
    turns: Table[Block]
    drives: Table[Drive]
    sources: Table[Source]
    followers: Table[Follower]
    inverters: Table[Inverter]
    dc_buses: Table[DcBus]
    dc_devices: Table[DcDevice]
    trip_meters: Table[TripMeter]
    guards: Table[Guard]
    relays: Table[Relay]
    centrals: Table[Central]
    messages: Table[Message]
    sensors: Table[Sensor]
    terms: Table[Term]
    channels: Table[Channel]
    past_phasors: Table[PastPhasor]
    updates: Table[Update]
    breakers: Table[Contact]
    # These grow on demand, so they stand last and nothing else moves.
    faults: Table[Contact]
    tamperings: Table[Tampering]
    waves: Table[WaveSample]
