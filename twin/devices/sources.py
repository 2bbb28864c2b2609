"""One step of the network's own sources: grids, generators, sgens and storage."""

from ..simd.values import (
    Real,
    Triple,
    clip,
    conjugate,
    kernel,
    larger,
    norm_squared,
    parts,
    phasor,
    sqrt,
    total,
    where,
)
from ..solver.modes import space_vector, three_wire
from ..solver.network import current
from ..solver.state import Follower, Source, State
from .rotation import lock_phase, turned, waveform

GRID, MACHINE, BOUNDARY = range(3)
_DAMPER_TIME_S = 0.01
ISLAND_DETECTION_S = 0.16
_FIELD_TIME_S = 4.0
_CEILING = 3.0  # of the field voltage, over that at the start
_METER_TIME_S = 0.02
_LEVEL_TIME_S = 0.02
_CONSTANT_POWER_ABOVE = 0.85
_CONSTANT_POWER_BELOW = 1.15
_NO_POWER_ABOVE = 1.25  # or a unit left with no load would raise its voltage for ever


@kernel
def _regulate(state: State, source: Source, v: Triple, i: Triple) -> Real:
    """Advance a machine's governor and voltage regulator, and return its acceleration."""
    dt = state.step_s
    wanted = clip(source.p_set - source.speed * source.per_droop, source.p_lowest, source.p_highest)
    source.p_mechanical += dt * source.governor_rate * (wanted - source.p_mechanical)
    error = 1.0 - sqrt(norm_squared(space_vector(v))) / source.start_v
    field = clip(1.0 + source.avr_gain * error, 0.0, _CEILING)
    source.gain += phasor(dt / _FIELD_TIME_S * (field - parts(source.gain)[0]), 0.0)
    electrical = total(state.drives[source.drive].emf * i) * source.per_va
    acceleration = source.mobility * (source.p_mechanical - electrical)
    # Dampers carry current only while the flux slips against the rotor. So they move the EMF,
    # and a lone machine's rotor feels no torque from them.
    source.slip += dt / _DAMPER_TIME_S * (source.damper_s * acceleration - source.slip)
    return acceleration


@kernel
def drive_source(state: State, source: Source) -> None:
    drive, acceleration, rotor = state.drives[source.drive], source.ramp, source.rotor
    if source.kind != GRID:
        branch = state.branches[drive.branch]
        v, i = state.nodes[branch.end].v, current(state, branch)
        power = space_vector(v) * conjugate(space_vector(i))
        source.power += state.step_s / _METER_TIME_S * (power - source.power)
        if source.kind == MACHINE:
            acceleration = _regulate(state, source, v, i)
        else:
            source.gain += state.step_s * source.gain_slope
    change = state.step_s * acceleration
    source.rotor = rotor = turned(state, rotor, source.speed + source.slip + 0.5 * change)
    source.speed += change
    drive.emf = waveform(source.cosine, source.sine, rotor * source.gain)


@kernel
def drive_follower(state: State, unit: Follower) -> None:
    """Hold power near the starting voltage; outside that band, let the current fall away."""
    v = space_vector(state.nodes[unit.node].v) * conjugate(unit.rotor)
    v_d, v_q = parts(v * (1.0 / unit.start_v))
    level = unit.level + state.step_s / _LEVEL_TIME_S * (v_d - unit.level)
    unit.speed, speed = lock_phase(state, unit.speed, v_q)
    rotor = turned(state, unit.rotor, speed)
    floor = larger(level, _CONSTANT_POWER_ABOVE)
    room = clip(
        (_NO_POWER_ABOVE - level) * (1 / (_NO_POWER_ABOVE - _CONSTANT_POWER_BELOW)), 0.0, 1.0
    )
    pushing = waveform(unit.cosine, unit.sine, rotor) * (
        unit.scale * room * level / (floor * floor)
    )
    unit.islanded_s = (unit.islanded_s + state.step_s) * unit.is_islanded
    is_on = where(unit.islanded_s > ISLAND_DETECTION_S, 0.0, 1.0)
    state.drives[unit.drive].emf = (three_wire(rotor * (level * unit.start_v)) + pushing) * is_on
    unit.scale += state.step_s * unit.scale_slope
    unit.level, unit.rotor = level, rotor
