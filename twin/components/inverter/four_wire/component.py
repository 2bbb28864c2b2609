"""Four-wire bridges in the power flow's negative and zero sequence, and their state at t = 0."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ....network.modes import PEAK_PER_RMS
from ....network.network import Network
from ....simd.compiling import Kernel
from ....simd.layout import Struct
from ....simd.memory import Memory
from ....solver.step import Stage
from ...base.assembly import Build
from ...base.component import Component, register_component
from ..component import Inverters
from ..controls.current_loop import DIRECT_FEED_FORWARD
from ..settings import WithInverters
from .control import BALANCING_GAIN, four_wire_controller, shares_current
from .state import FourWireState, FourWireTables


@register_component
class FourWires(Component):
    """Bridges whose split DC link is a neutral. Laws know only three wires, so this adds the rest.

    A grid-forming unit holds the zero-sequence voltage down, and a grid-following one the
    zero-sequence current. An open-loop one is left alone. See docs/models/inverters.md.
    """

    name, needs, is_optional = "four_wires", (Inverters,), True
    structs = (FourWireTables, FourWireState)

    @classmethod
    def is_used(cls, scenario: WithInverters, network: Network) -> bool:
        return any(unit.wires == 4 for unit in scenario.inverters)

    @classmethod
    def kinds(cls, scenario: WithInverters) -> Sequence[type]:
        return Inverters.kinds(scenario)

    @classmethod
    def kernels(cls, kinds: Sequence[Any]) -> Mapping[Stage, Kernel]:
        return {Stage.DRIVE: four_wire_controller(kinds)}

    def __init__(self, build: Build) -> None:
        self._inverters = inverters = build.model.part(Inverters)
        self._wired = [k for k, unit in enumerate(inverters.settings) if unit.wires == 4]
        self._controlled = [k for k in self._wired if not inverters.laws[k].is_open_loop]

    def stamp(self, build: Build) -> None:
        """Give the power flow each bridge's admittances, as its control makes them."""
        if not self._wired:
            return
        inverters, sizes = self._inverters, self._inverters.sizes
        laws, angle = inverters.laws, 2 * np.pi * build.circuit.f_hz * build.step_s
        turn, z_filter = np.exp(1j * angle), sizes.stepped_impedance(0.0) / sizes.base_ohm
        gain = sizes.given["current_bandwidth_per_s"] * sizes.l_h / sizes.base_ohm
        self._virtual_gain = angle / sizes.z_virtual.imag * [law.is_forming for law in laws]
        self._virtual_decay = 1 / (1 + self._virtual_gain * sizes.z_virtual.real)
        self._y_virtual = self._virtual_gain / (1 / self._virtual_decay - 1 / turn)
        pulling = gain * (1 + BALANCING_GAIN) * self._y_virtual
        y_zero = (pulling + turn - DIRECT_FEED_FORWARD) / (gain + turn * z_filter)
        # The law's loop works in the rotor's frame, where negative sequence turns twice as fast.
        y_negative = (pulling + turn**2 - DIRECT_FEED_FORWARD) / (
            gain + turn**2 * z_filter - z_filter.conj()
        )
        for k in self._wired:
            bridge, base_ohm = build.circuit.branches[inverters.bridges[k]], sizes.base_ohm[:, k]
            if inverters.works[k]:
                y = 1 / z_filter if laws[k].is_open_loop else y_zero
                bridge.y_zero = y[:, k] / base_ohm
                if shares_current(laws[k]):
                    bridge.y_negative = y_negative[:, k] / base_ohm

    def settle(self, build: Build) -> None:
        """Put the step's own conductance in their place, behind an EMF that keeps the current."""
        steady = build.steady
        for k in self._wired:
            row = self._inverters.bridges[k]
            bridge = build.circuit.branches[row]
            steady.y[:, row, 2] = bridge.y
            for sequence, y in ((1, bridge.y_negative), (2, bridge.y_zero)):
                v = steady.v[:, bridge.end, sequence]
                steady.v[:, bridge.start, sequence] = v * (1 - y / bridge.y)

    def rows(self) -> Mapping[type[Struct], int]:
        return {FourWireState: len(self._controlled)}

    def load(self, build: Build, memory: Memory) -> None:
        if not (rows := self._controlled):
            return
        inverters, sizes, own = self._inverters, self._inverters.sizes, FourWireState
        laws, kinds = [inverters.laws[k] for k in rows], self.kinds(build.first.scenario)
        v = build.steady.v[:, inverters.nodes[rows]] / sizes.rated_v[:, rows, None]
        positive, negative, zero = v.transpose(2, 0, 1)
        negative_gain = BALANCING_GAIN * np.array([shares_current(law) for law in laws])
        # As it was wanted a step ago.
        y = self._y_virtual[:, rows] * np.exp(-1j * build.steady.step_angle)
        i_negative, i_zero = -negative_gain * negative * y, -(1 + BALANCING_GAIN) * zero * y
        memory.fill(
            {
                own.inverter: rows,
                own.law: [kinds.index(law) for law in laws],
                own.law_row: [inverters.law_row(k) for k in rows],
                own.positive: positive,
                own.negative: negative.conj(),
                own.zero: zero,
                own.negative_emf: -negative_gain * negative.conj(),
                own.zero_emf: -BALANCING_GAIN * zero,
                own.negative_gain: negative_gain,
                own.virtual_gain: self._virtual_gain[:, rows],
                own.virtual_decay: self._virtual_decay[:, rows],
                own.added: np.stack([i_negative.real, -i_negative.imag, i_zero.real], axis=-1),
                own.peak: PEAK_PER_RMS * sizes.given["current_limit_pu"][:, rows, None],
            }
        )
