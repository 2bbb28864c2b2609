"""Waves that are locked to a fundamental: a grid's EMF, or the current that a load draws."""

from ...network.modes import space_vector, to_modes
from ...simd.layout import Struct, Table
from ...simd.values import (
    Phasor,
    Real,
    Triple,
    clip,
    conjugate,
    kernel,
    norm_squared,
    parts,
    phasor,
    sqrt,
    zero_like,
)
from ...solver.network import current, plus_drawn
from ...solver.rotation import PLL_RANGE, turned, waveform
from ..grid_source import GridTables

_FILTER_TIME_S = 0.01
_FREQUENCY_TIME_S = 8 * _FILTER_TIME_S
_STOPPING_TIME_S = 1e-3
_STOPS_BELOW = 0.5  # of the filtered current
_LEAST_CURRENT_A = 1e-6


class Wave(Struct):
    """One order, which is cosine * Re(rotor**order) + sine * Im(rotor**order) by phase."""

    owner: int
    order: int
    cosine: Triple
    sine: Triple


class GridWave(Wave):
    """A voltage in a grid's EMF."""

    share: Triple  # what a sag leaves of each phase


class LoadWave(Wave):
    """A current, for each ampere of its load's fundamental."""


class DistortingLoad(Struct):
    """A current source beside a load, which tracks that load's fundamental current."""

    source: int
    branch: int
    sign: float  # of the load's current in its branch
    rough: Phasor  # the current, filtered once
    fundamental: Phasor  # and twice
    speed: Real  # pu above nominal
    present: Real  # the share of the fundamental that flows just now
    gate: Real
    rotor: Phasor
    size: Real
    drawn: Triple  # by phase


class HarmonicTables(GridTables):
    """The solver's state, with the waves."""

    grid_waves: Table[GridWave]
    load_waves: Table[LoadWave]
    distorting_loads: Table[DistortingLoad]


@kernel
def _phases(wave: Wave, rotor: Phasor) -> Triple:
    power, left = rotor, wave.order - 1
    while left > 0:
        if left & 1:
            power = power * rotor
        rotor, left = rotor * rotor, left >> 1
    return waveform(wave.cosine, wave.sine, power)


@kernel
def _track(state: HarmonicTables, own: DistortingLoad) -> None:
    """Filter the load's current in a frame that a frequency-locked loop turns with it."""
    branch = state.branches[own.branch]
    i = space_vector(plus_drawn(state, zero_like(branch.h), branch, current(state, branch)))
    i = i * own.sign
    rough = own.rough + (i - own.rough) * (state.step_s / _FILTER_TIME_S)
    smooth = own.fundamental + (rough - own.fundamental) * (state.step_s / _FILTER_TIME_S)
    square = norm_squared(smooth) + _LEAST_CURRENT_A**2
    _, lead = parts(rough * conjugate(smooth))
    slip = 2.0 * lead / (square + norm_squared(rough)) * (state.step_s / state.step_angle)
    gain = state.step_s / (_FILTER_TIME_S * _FREQUENCY_TIME_S)
    own.speed = clip(own.speed + gain * slip, -PLL_RANGE, PLL_RANGE)
    # The filters alone would go on driving a bus that has just lost its supply.
    along, _ = parts(i * conjugate(smooth))
    quick = state.step_s / (state.step_s + _STOPPING_TIME_S)
    own.present += quick * (clip(along / square, -2.0, 2.0) - own.present)
    own.gate += quick * (clip(own.present * (1 / _STOPS_BELOW), 0.0, 1.0) - own.gate)
    turn, length = turned(state, phasor(1.0, 0.0), own.speed), sqrt(square)
    own.rough, own.fundamental = rough * turn, smooth * turn
    own.rotor, own.size = own.fundamental * (1.0 / length), length * own.gate


@kernel
def drive_waves(state: HarmonicTables) -> None:
    for voltage in state.grid_waves:
        grid = state.grids[voltage.owner]
        added = _phases(voltage, grid.rotor) * voltage.share
        state.sources[grid.source].emf += to_modes(added)
    for own in state.distorting_loads:
        _track(state, own)
        own.drawn = zero_like(own.drawn)
    for wave in state.load_waves:
        load = state.distorting_loads[wave.owner]
        load.drawn += _phases(wave, load.rotor)
    for own in state.distorting_loads:
        source = state.sources[own.source]
        branch = state.branches[source.branch]
        g, _, _ = parts(branch.g)
        # The conductance then sees only the voltage's change over a step, and so damps ringing.
        source.emf = state.nodes[branch.end].v - to_modes(own.drawn * (own.size / g))
