"""The legs of bridges that have dead time or a neutral, which the plain bridge leaves out."""

from collections.abc import Mapping, Sequence

import numpy as np

from ...core.arrays import Array
from ...network.modes import to_modes, to_phases
from ...network.network import Network
from ...simd.compiling import Kernel
from ...simd.layout import Struct, Table
from ...simd.memory import Memory
from ...simd.values import Real, Triple, clip, kernel, rare_kernel, triple
from ...solver.step import Stage
from ..base.assembly import Assembly, Build
from ..base.component import Component, register_component
from .bridge import at_last_step, floating_legs, idle_legs, with_open_switches
from .component import Inverters
from .dead_time import after_gap, averaged_legs, delayed_pulses, ripple
from .four_wire.component import FourWires
from .settings import Inverter, WithInverters
from .state import InverterState, InverterTables

_FULL_ROUNDS, _FADING = 8, 0.6  # later corrections shrink, so that the search always ends
_SETTLED_PU = 1e-4


class LegsState(Struct):
    """A bridge with dead time or a neutral."""

    inverter: int
    has_neutral: int
    has_dead_time: int
    gap: Real  # twice the dead time over the carrier's period
    ripple_gain: Real


class LegsTables(InverterTables):
    """The solver's state, with those bridges."""

    legs: Table[LegsState]


@kernel
def _emf(state: LegsTables, unit: InverterState, own: LegsState) -> Triple:
    """Like `bridge_emf`."""
    v, i = at_last_step(state, unit)
    floating = 0.0 if own.has_neutral else 1.0
    wired, stored = triple(1.0, 1.0, 1.0 - floating), unit.l_per_step_ohm * i
    idle = idle_legs(state, unit, v * wired, stored)
    low = high = clip(unit.reference, -1.0, 1.0)
    if unit.is_switching:
        low, high = delayed_pulses(unit, low, own.gap)
        idle += after_gap(unit, low, high, to_phases(v * wired) / unit.half_dc_v, floating)
    else:
        swing = own.ripple_gain * ripple(low, floating)
        if own.has_dead_time:
            low = high = averaged_legs(unit, low, idle, swing, own.gap, floating)
        if own.has_neutral:  # with one transistor open, the other still drives pulses of ripple
            idle += (unit.upper - unit.lower) * swing / unit.carrier_step
    low, high = with_open_switches(unit, low, high)
    legs = clip(idle, low, high) if own.has_neutral else floating_legs(low, high, idle)
    return to_modes(legs) * wired * unit.half_dc_v + stored


@rare_kernel
def _drive_all(state: LegsTables) -> None:
    for own in state.legs:
        unit = state.inverters[own.inverter]
        state.sources[unit.source].emf = _emf(state, unit, own)


@kernel
def _drive(state: LegsTables) -> None:
    if len(state.legs):
        _drive_all(state)


def _is_detailed(unit: Inverter) -> bool:
    return bool(unit.dead_time_s) or unit.wires == 4


@register_component
class Legs(Component):
    """Replaces the plain bridge's EMF, so that other inverters pay nothing for these details.

    With a fixed modulation, the current and the dead time's loss depend on each other, so the
    start is repeated until they agree.
    """

    name, needs, is_optional = "legs", (Inverters, FourWires), True
    structs = (LegsTables, LegsState)

    @classmethod
    def is_used(cls, scenario: WithInverters, network: Network) -> bool:
        return any(map(_is_detailed, scenario.inverters))

    @classmethod
    def kernels(cls, kinds: Sequence[type]) -> Mapping[Stage, Kernel]:
        return {Stage.DRIVE: _drive}

    def __init__(self, build: Build) -> None:
        self._inverters = inverters = build.model.part(Inverters)
        self._rows = [k for k, unit in enumerate(inverters.settings) if _is_detailed(unit)]
        if self.moves_start:
            offsets = build.offsets(self, 3 * len(inverters.settings))
            r_pu, x_pu, self._rounds = np.hsplit(offsets, 3)
            self._dead_pu = r_pu + 1j * x_pu
            inverters.dead_ohm = self._dead_pu * inverters.sizes.base_ohm

    def rows(self) -> Mapping[type[Struct], int]:
        return {LegsState: len(self._rows)}

    def load(self, build: Build, memory: Memory) -> None:
        if not (rows := self._rows):
            return
        units = [self._inverters.settings[k] for k in rows]
        memory.fill(
            {
                LegsState.inverter: rows,
                LegsState.has_neutral: [unit.wires == 4 for unit in units],
                LegsState.has_dead_time: [bool(unit.dead_time_s) for unit in units],
                LegsState.gap: 2 * self._inverters.sizes.dead_share[:, rows],
                LegsState.ripple_gain: self._inverters.sizes.ripple_gain[:, rows],
            }
        )

    @property
    def moves_start(self) -> bool:
        units = self._inverters.settings
        return any(unit.dead_time_s and unit.modulation_pu is not None for unit in units)

    def correction(self, build: Build, probe: Assembly) -> Array:
        inverters = self._inverters
        error = inverters.found_dead_ohm / inverters.sizes.base_ohm - self._dead_pu
        change = error * inverters.is_passive * _FADING ** (self._rounds - _FULL_ROUNDS).clip(0)
        moves = np.abs(change) > _SETTLED_PU
        dead_pu = self._dead_pu + change * moves
        return np.hstack([dead_pu.real, dead_pu.imag, self._rounds + moves])
