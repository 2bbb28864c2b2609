"""Closed-loop inverters in an unbalanced power flow, and their ripple at t = 0."""

import numpy as np

from ..core.arrays import Array
from ..network.circuit import summed
from ..network.modes import SEQUENCES, TO_SEQUENCES
from ..simd.memory import Memory
from ..solver.ripple import HarmonicNetwork, Ripple
from .base.assembly import Build
from .base.component import Component, register_component
from .harmonics.starting import STARTED_BEFORE, start_with
from .inverter.component import Inverters
from .inverter.controls.law import ControlLaw
from .inverter.loop_ripple import Response, response_of
from .inverter.state import InverterState

_THIRD = np.array([3])


@register_component
class UnbalancedStart(Component):
    """A negative sequence makes a control ripple at twice the frequency, which is solved linearly.

    That gives the flow each bridge's negative-sequence admittance. The ripple also makes a third
    harmonic, which starts settled in the network too.
    """

    name, needs = "unbalanced_start", (Inverters, *STARTED_BEFORE)

    def __init__(self, build: Build) -> None:
        self._inverters = inverters = build.model.part(Inverters)
        self._rows: dict[type[ControlLaw], list[int]] = {}
        for k, law in enumerate(() if build.circuit.is_balanced else inverters.laws):
            # A forming unit with four wires has a control of its own for this.
            is_balancing = law.is_forming and inverters.settings[k].wires == 4
            if "react" in vars(law) and inverters.works[k] and not is_balancing:
                self._rows.setdefault(law, []).append(k)

    def stamp(self, build: Build) -> None:
        """The admittance depends a little on the operating point, which is taken as set."""
        inverters, sizes = self._inverters, self._inverters.sizes
        for law, rows in self._rows.items():
            response = response_of(law, inverters.expected_point(build, rows), sizes, rows)
            y_pu, base_ohm = -response.current[0, 0].conj(), sizes.base_ohm[:, rows]
            y, z = y_pu + sizes.y_capacitor[:, rows] * base_ohm, sizes.z_to_bus[:, rows]
            # The control measures this sequence's power too, across the other's reactance.
            counted = (1 + z * y.conj()) * y / np.abs(1 + z * y) ** 2
            counted *= (sizes.rating_va / sizes.bus_v**2)[:, rows]
            for k, y_bridge, siemens in zip(rows, (y_pu / base_ohm).T, counted.T, strict=True):
                inverters.draw_negative_sequence(build.circuit, k, y_bridge, siemens)

    def load(self, build: Build, memory: Memory) -> None:
        if not self._rows:
            return
        inverters, sizes = self._inverters, self._inverters.sizes
        responses = {
            law: response_of(law, inverters.point(build, rows), sizes, rows)
            for law, rows in self._rows.items()
        }
        start_with(build, memory, third := self._third_harmonic(build, list(responses.values())))
        v = build.steady.v[:, inverters.nodes, 1], third.v[:, 0, inverters.nodes] @ TO_SEQUENCES[0]
        for law, (rotor, _, fields) in responses.items():
            rows = self._rows[law]
            causes = np.array([v[0][:, rows].conj() / rotor, np.conj(v[1][:, rows] / rotor)])
            for field, response in fields.items():
                backward, forward = (response * causes / sizes.rated_v[:, rows]).sum(axis=1)
                ripple, at = backward + forward.conj(), rows
                if field == InverterState.power_pu:  # a grid code starts from the mean
                    ripple *= [inverters.settings[k].grid_code is None for k in rows]
                if field.struct is not InverterState:
                    field, at = law.State.field(field.name), list(map(inverters.law_row, rows))
                parts = np.stack([ripple.real, ripple.imag], axis=-1)
                memory.add(field, parts[..., : memory.view(field).shape[-1]], at)

    def _third_harmonic(self, build: Build, responses: list[Response]) -> Ripple:
        """At that order, each bridge is a current beside an admittance."""
        inverters, steady = self._inverters, build.steady
        rows = [k for own in self._rows.values() for k in own]
        nodes, bridges = inverters.nodes[rows], inverters.bridges[rows].tolist()
        rotor = np.hstack([response.rotor for response in responses])
        slopes: Array = np.concatenate([response.current[1] for response in responses], axis=-1)
        by_negative, by_third = slopes.conj() / inverters.sizes.base_ohm[:, rows]
        fed = by_negative * steady.v[:, nodes, 1] * rotor**2
        network = HarmonicNetwork(steady, _THIRD, known=(bridges, -by_third[:, None]))
        v = network.voltages(summed(fed, nodes, steady.net.count)[:, None])
        return network.ripple(v, bridges, fed[:, None, :, None] * SEQUENCES[:, 0])
