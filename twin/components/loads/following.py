"""Grid-following sources: sgens, storage elements, and loads that hold their power."""

from ...network.modes import space_vector, three_wire
from ...simd.layout import Struct, Table
from ...simd.values import Phasor, Real, Triple, clip, conjugate, kernel, larger, parts, where
from ...solver.rotation import lock_phase, turned, waveform
from ...solver.state import SolverState

ISLAND_DETECTION_S = 0.16
_LEVEL_TIME_S = 0.02
_CONSTANT_POWER_ABOVE = 0.85
_CONSTANT_POWER_BELOW = 1.15
_NO_POWER_ABOVE = 1.25  # or a unit left with no load would raise its voltage for ever


class GridFollowingSource(Struct):
    """A current that follows its bus through a phase-locked loop."""

    source: int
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


class FollowerTables(SolverState):
    """The solver's state, with the grid-following sources."""

    followers: Table[GridFollowingSource]


@kernel
def _drive(state: SolverState, unit: GridFollowingSource) -> None:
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
    state.sources[unit.source].emf = (three_wire(rotor * (level * unit.start_v)) + pushing) * is_on
    unit.scale += state.step_s * unit.scale_slope
    unit.level, unit.rotor = level, rotor


@kernel
def drive_followers(state: FollowerTables) -> None:
    for unit in state.followers:
        _drive(state, unit)
