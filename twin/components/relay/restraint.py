"""Second-harmonic restraint, which tells a transformer's inrush from a fault."""

import math
from collections.abc import Hashable, Mapping, Sequence

from ...core.signals import Tape
from ...network.network import Network
from ...simd.compiling import Kernel
from ...simd.layout import Struct, Table
from ...simd.memory import Memory
from ...simd.values import Real, Triple, kernel, rare_kernel, total
from ...solver.step import Stage
from ..base.assembly import Build
from ..base.component import Component, register_component
from .overcurrent import Relays, fourier_weights, window_change
from .settings import WithRelays
from .state import RelayTables

_HOLD_CYCLES = 0.25  # the share can dip for a moment while the window fills


class RestraintState(Struct):
    """One relay's sliding transform at twice the nominal frequency."""

    relay: int
    samples: Real
    share: Real
    held_until: Real  # a sample
    cosine: Triple
    sine: Triple


class RestraintTables(RelayTables):
    """The solver's state, with the relays' restraint."""

    restraints: Table[RestraintState]


@rare_kernel
def _restrain(lane: RestraintTables, tape: Tape, w: int) -> None:
    for own in lane.restraints:
        relay = lane.relays[own.relay]
        while own.samples < relay.samples:
            k = int(own.samples)
            i = window_change(tape, w, lane.sensors[relay.sensor].first_row, k, relay.window, 3)
            cosine, sine = fourier_weights(2 * k, relay.window)
            own.cosine, own.sine = own.cosine + cosine * i, own.sine + sine * i
            own.samples += 1.0
        second = math.sqrt(total(own.cosine * own.cosine + own.sine * own.sine))
        first = math.sqrt(total(relay.i_cosine * relay.i_cosine + relay.i_sine * relay.i_sine))
        if second > own.share * first:
            own.held_until = own.samples + _HOLD_CYCLES * relay.window
        relay.is_restrained = 1.0 if own.samples < own.held_until else 0.0


@kernel
def _decide(lane: RestraintTables, tape: Tape, w: int) -> None:
    if len(lane.restraints):
        _restrain(lane, tape, w)


@register_component
class InrushRestraint(Component):
    """Holds back a relay's overcurrent trips while its currents are rich in the second harmonic.

    The phases are taken together, since one of them may have a symmetrical inrush.
    """

    name, needs, is_optional = "inrush_restraint", (Relays,), True
    structs = (RestraintTables, RestraintState)

    @classmethod
    def is_used(cls, scenario: WithRelays, network: Network) -> bool:
        return bool(_restrained(scenario))

    @classmethod
    def kernels(cls, kinds: Sequence[type]) -> Mapping[Stage, Kernel]:
        return {Stage.DECIDE: _decide}

    @classmethod
    def structure(cls, scenario: WithRelays) -> Hashable:
        return _restrained(scenario)

    def __init__(self, build: Build) -> None:
        self._relays = _restrained(build.first.scenario)

    def rows(self) -> Mapping[type[Struct], int]:
        return {RestraintState: len(self._relays)}

    def load(self, build: Build, memory: Memory) -> None:
        if rows := self._relays:
            shares = [[x.relays[row].inrush_restraint_pu for row in rows] for x in build.scenarios]
            memory.fill({RestraintState.relay: rows, RestraintState.share: shares})


def _restrained(scenario: WithRelays) -> tuple[int, ...]:
    return tuple(row for row, relay in enumerate(scenario.relays) if relay.inrush_restraint_pu)
