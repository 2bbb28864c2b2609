"""Grid-following sources: sgens, storage elements, and loads that are no impedance."""

from ...simd.layout import Struct, Table
from ...simd.values import Phasor, Real, Triple, clip, kernel, larger, phasor, total, where
from ...solver.network import end_voltage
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
    rotor: Phasor
    speed: Real
    level: Real  # filtered voltage, as a share of that at the start
    per_square_v: Real  # over the mean square of that voltage
    scale: Real  # on its current, for a profile
    scale_slope: Real
    is_islanded: Real  # it generates, and no forming source is left to follow
    islanded_s: Real
    current_share: Phasor  # of its current at the start, what is a constant current
    impedance_share: Phasor  # and what is an impedance's; the rest holds its power
    v_cosine: Triple  # its voltage at the start, by mode or by limb
    v_sine: Triple
    cosine: Triple  # its current at the start, over its conductance
    sine: Triple


class FollowerTables(SolverState):
    """The solver's state, with the grid-following sources."""

    followers: Table[GridFollowingSource]


@kernel
def _drive(state: SolverState, unit: GridFollowingSource) -> None:
    """Hold power near the starting voltage; outside that band, let the current fall away."""
    source = state.sources[unit.source]
    # What differs from its own waveform has no ripple, however unbalanced that is.
    along = waveform(unit.v_cosine, unit.v_sine, unit.rotor)
    ahead = waveform(unit.v_sine, -unit.v_cosine, unit.rotor)
    error = end_voltage(state, state.branches[source.branch]) - along * unit.level
    error *= unit.per_square_v
    level = unit.level + state.step_s / _LEVEL_TIME_S * total(error * along)
    unit.speed, speed = lock_phase(state, unit.speed, total(error * ahead))
    rotor = turned(state, unit.rotor, speed)
    floor = larger(level, _CONSTANT_POWER_ABOVE)
    room = clip(
        (_NO_POWER_ABOVE - level) * (1 / (_NO_POWER_ABOVE - _CONSTANT_POWER_BELOW)), 0.0, 1.0
    )
    held = room / (floor * floor)
    law = phasor(held, 0.0) + unit.current_share * (1.0 / floor - held)
    law += unit.impedance_share * (1.0 - held)
    pushing = waveform(unit.cosine, unit.sine, rotor * law) * unit.scale
    unit.islanded_s = (unit.islanded_s + state.step_s) * unit.is_islanded
    is_on = where(unit.islanded_s > ISLAND_DETECTION_S, 0.0, 1.0)
    source.emf = (waveform(unit.v_cosine, unit.v_sine, rotor) + pushing) * (level * is_on)
    unit.scale += state.step_s * unit.scale_slope
    unit.level, unit.rotor = level, rotor


@kernel
def drive_followers(state: FollowerTables) -> None:
    for unit in state.followers:
        _drive(state, unit)
