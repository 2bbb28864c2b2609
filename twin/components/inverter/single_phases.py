"""Single-phase inverters in the time loop."""

from collections.abc import Mapping, Sequence

import numpy as np

from ...network.network import Network
from ...simd.compiling import Kernel
from ...simd.memory import Memory
from ...solver.state import NONE
from ...solver.step import Stage
from ..base.assembly import Build
from ..base.component import Component, register_component
from .component import Inverters
from .dc.state import DcBusState
from .dc_sides import DcSides
from .ride_through import RideThrough
from .ride_through_meter import TripMeter
from .settings import WithInverters
from .single_phase.driving import drive_single_phases
from .single_phase.pulsation import start_pulsations
from .single_phase.state import SinglePhaseState, SinglePhaseTables
from .state import InverterState


@register_component
class SinglePhases(Component):
    """H-bridges, which keep their rows among the inverters, so that all else can address them.

    It replaces what the three-phase stages make of those rows, so other inverters pay nothing.
    docs/models/inverters.md has the equations.
    """

    name, needs, is_optional = "single_phases", (Inverters, DcSides, RideThrough), True
    structs = (SinglePhaseTables, SinglePhaseState)

    @classmethod
    def is_used(cls, scenario: WithInverters, network: Network) -> bool:
        return bool(network.single_phase_units)

    @classmethod
    def kernels(cls, kinds: Sequence[type]) -> Mapping[Stage, Kernel]:
        return {Stage.START: start_pulsations, Stage.DRIVE: drive_single_phases}

    def load(self, build: Build, memory: Memory) -> None:
        inverters, own = build.model.part(Inverters), SinglePhaseState
        if not (rows := list(inverters.limbs)):
            return
        legs = inverters.works[rows, None] * [1, 1, 0]
        memory.fill({InverterState.upper: legs, InverterState.lower: legs}, rows)
        memory.fill({own.dc_bus: NONE, own.meter: NONE})
        for row, k in enumerate(rows):
            unit, sizes = inverters.settings[k], inverters.sizes
            if unit.dc:
                bus, i = build.model.part(DcSides).bus_rows[unit.name], inverters.i[:, [k]]
                mean_w = (inverters.v[:, [k]] * i.conj()).real + sizes.r_ohm[:, [k]] * abs(i) ** 2
                memory.fill({own.dc_bus: bus}, [row])
                memory.fill({DcBusState.pulsates: 1, DcBusState.mean_w: mean_w}, [bus])
            if unit.protection:
                meter = build.model.part(RideThrough).meter_of(k)
                v = (inverters.v / sizes.rated_v)[:, [k], None] * np.array([1, 1, 0])
                memory.fill({own.meter: meter}, [row])
                fields = {TripMeter.node: NONE, TripMeter.cosine: v.real, TripMeter.sine: v.imag}
                memory.fill(fields, [meter])
