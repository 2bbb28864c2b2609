"""One step of the network's own sources: grids, generators, sgens and storage."""

from ..lanes.values import any_lane, clip, conjugate, kernel, larger, parts, total
from ..solver.modes import space_vector, three_wire
from ..solver.network import current
from ..solver.state import Follower, Source, State
from .rotation import lock_phase, turned, waveform

_LEVEL_TIME_S = 0.02
_CONSTANT_POWER_ABOVE = 0.85
_CONSTANT_POWER_BELOW = 1.15
_NO_POWER_ABOVE = 1.25  # or a unit left with no load would raise its voltage for ever


@kernel
def drive_source(state: State, source: Source) -> None:
    drive = state.drives[source.drive]
    acceleration = source.ramp
    if any_lane(source.mobility > 0.0):
        p_w = total(drive.emf * current(state, state.branches[drive.branch]))
        acceleration += source.mobility * (source.p_w - p_w - source.damping_w * source.speed)
    change = state.step_s * acceleration
    source.rotor = turned(state, source.rotor, source.speed + 0.5 * change)
    source.speed += change
    drive.emf = waveform(source.cosine, source.sine, source.rotor)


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
    pushing = waveform(unit.cosine, unit.sine, rotor) * (room * level / (floor * floor))
    state.drives[unit.drive].emf = three_wire(rotor * (level * unit.start_v)) + pushing
    unit.level, unit.rotor = level, rotor
