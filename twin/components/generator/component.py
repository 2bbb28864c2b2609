"""Each pandapower `gen` as a synchronous machine: its stator, its shaft and its start."""

import math
from collections.abc import Mapping, Sequence
from itertools import compress

import numpy as np

from ...core.arrays import Array
from ...network.modes import space_vector, three_wire
from ...network.network import Network
from ...simd.compiling import Kernel
from ...simd.memory import Memory
from ...simd.values import conjugate, kernel, larger, norm_squared, parts, sqrt
from ...solver.network import current
from ...solver.rotation import turned
from ...solver.step import Stage
from ..base.assembly import Build, Wants
from ..base.component import register_component
from ..supplies import Supplies, metered
from .exciter import excite, start_exciter
from .governor import govern, start_governor
from .settings import Datasheet, WithGenerators
from .state import GeneratorState, GeneratorTables
from .windings import Windings, field_time_s, magnetise, windings_of

_FULL_POWER_ABOVE_PU = 0.8  # of the speed; below it an engine's torque rises no further


@kernel
def _drive(state: GeneratorTables) -> None:
    for own in state.generators:
        source = state.sources[own.source]
        branch = state.branches[source.branch]
        v, amperes = state.nodes[branch.end].v, current(state, branch)
        # Each solution waits for the EMF, so as little as possible stands between it and the
        # current. The controls and the shaft come after, and act from the next step on.
        vector, rotor = space_vector(amperes), turned(state, own.rotor, own.speed)
        flux = magnetise(own, vector * (conjugate(own.rotor) * own.per_amp))
        # As a difference of fluxes, the EMF has no DC part to spoil a fault current's offset.
        rest = own.borrowed_ohm * vector - own.emf_per_change * own.flux
        source.emf = three_wire(flux * (own.emf_per_change * rotor) + rest)
        torque = parts(conjugate(own.flux) * vector)[1] * own.per_amp
        own.rotor, own.flux = rotor, flux * rotor
        own.power = metered(state, own.power, v, amperes)
        excite(own, sqrt(norm_squared(space_vector(v))) * own.per_volt)
        govern(own)
        driving = own.p_mechanical / larger(1.0 + own.speed, _FULL_POWER_ABOVE_PU)
        own.speed += own.mobility * (driving - torque)


@register_component
class Generators(Supplies):
    """Full-order synchronous machines, as a voltage behind the subtransient reactance.

    In pu of the rating, with ψ the stator's flux and w the speed: v = (1/ω) dψ/dt - r i, and
    2 H dw/dt = pm / w - (ψd iq - ψq id). docs/models/machines.md gives the rest.
    """

    name, State = "generators", GeneratorState
    structs = (GeneratorTables,)
    turning = ("rotor", "flux")
    is_optional = True

    @classmethod
    def is_used(cls, scenario: WithGenerators, network: Network) -> bool:
        return bool(scenario.generators or network.tables.get("gen"))

    @classmethod
    def kernels(cls, kinds: Sequence[type]) -> Mapping[Stage, Kernel]:
        return {Stage.DRIVE: _drive}

    @classmethod
    def want(cls, scenario: WithGenerators, network: Network, wants: Wants) -> None:
        for k, settings in enumerate(scenario.generators):
            settings.element_in(network, ("generators", k))

    def __init__(self, build: Build) -> None:
        circuit = build.circuit
        super().__init__(build, [x for x in circuit.supplies if x.element.kind == "gen"])
        if not self.supplies:
            return
        self._sheet = Datasheet(build.instances, self.elements)
        self._volts = circuit.stacked([supply.rated_v for supply in self.supplies], float)
        self._rating_va = circuit.stacked([supply.rating_va for supply in self.supplies], float)
        y = circuit.stacked([circuit.branches[branch].y for branch in self.branches])
        self._z = 1 / (y * self._base_ohm)  # r + j x''d
        self._y_negative = y
        for assumption, element in self._sheet.assumptions():
            circuit.assumptions[assumption].append(element)

    @property
    def _base_ohm(self) -> Array:
        return np.asarray(self._volts**2 / self._rating_va)

    def _windings_for(self, build: Build, absorbed: Array) -> Windings:
        omega = math.tau * build.circuit.f_hz
        return windings_of(
            self._sheet, self._z.imag, self._rating_va, absorbed, build.step_s, omega
        )

    def stamp(self, build: Build) -> None:
        """Show an unbalanced power flow the dampers' resistance and the saliency."""
        if not self.supplies or build.circuit.is_balanced:
            return
        windings = self._windings_for(build, np.zeros(self._z.shape))
        z = self._z.real + windings.negative_sequence(math.tau * build.circuit.f_hz * build.step_s)
        self._y_negative = 1 / (z * self._base_ohm)
        for branch, y in zip(self.branches, self._y_negative.T, strict=True):
            build.circuit.branches[branch].y_negative = y

    def settle(self, build: Build) -> None:
        """Size each machine for its start, and give its branch the impedance that is stepped."""
        if not self.supplies:
            return
        steady, angle = build.steady, build.steady.step_angle
        power = steady.flow.held_power[:, [supply.hold for supply in self.supplies]]
        growth = np.maximum(np.abs(power) / self._rating_va, 1)
        for element in compress(self.elements, growth.max(axis=0) > 1):
            build.circuit.assumptions["a rating raised to its output"].append(element)
        self._rating_va = self._rating_va * growth
        v, v_negative = steady.v[:, self.nodes, 0], steady.v[:, self.nodes, 1]
        absorbed = -power.imag * self._base_ohm / np.maximum(np.abs(v) ** 2, 1)
        self._windings = windings = self._windings_for(build, absorbed)
        z = self._z.real + 1j * windings.least + windings.borrowed * (1 / math.sin(angle) - 1j)
        y = 1 / (z * self._base_ohm)
        steady.y[:, self.branches, :2] = y[..., None]
        steady.y[:, self.branches, 2] *= growth
        steady.v[:, steady.net.start[self.branches], 1] = v_negative * (1 - self._y_negative / y)
        super().settle(build)

    def load(self, build: Build, memory: Memory) -> None:
        if not self.supplies:
            return
        steady, own, angle = build.steady, GeneratorState, build.steady.step_angle
        sheet, windings, volts, rating = self._sheet, self._windings, self._volts, self._rating_va
        amperes = steady.currents[0][:, self.branches]
        alpha, beta = (amperes[..., mode] * volts / rating for mode in (0, 1))
        i, i_negative = 0.5 * (alpha + 1j * beta), 0.5 * (alpha - 1j * beta).conj()
        v = steady.v[:, self.nodes, 0] / volts
        v_negative = steady.v[:, self.nodes, 1].conj() / volts
        power = v * i.conj() + v_negative * i_negative.conj()
        inner = v + (self._z.real + windings.borrowed * math.tan(0.5 * angle)) * i
        fields = windings.start(inner, i, i_negative, angle)
        braking = windings.negative_sequence(angle).real * np.abs(i_negative) ** 2
        fields |= start_governor(sheet, (inner * i.conj()).real + braking, build.step_s)
        # The regulator sees the mean length of the voltage's space vector.
        mean_v = np.sqrt(np.abs(v) ** 2 + 0.5 * np.abs(v_negative) ** 2)
        xd, field_s = windings.synchronous[0], field_time_s(sheet, rating)
        field_v = fields[own.field_v]
        fields |= start_exciter(sheet, field_v, mean_v, power.imag, xd, field_s, build.step_s)
        memory.fill(fields)
        memory.fill(
            {
                own.source: [steady.source_rows[branch] for branch in self.branches],
                own.power: power * rating,
                own.per_volt: 1 / volts,
                own.per_amp: volts / rating,
                own.per_va: 1 / rating,
                own.emf_per_change: -1j * volts / np.expm1(-1j * angle),
                own.borrowed_ohm: windings.borrowed / math.sin(angle) * self._base_ohm,
                own.mobility: 0.5 * build.step_s / sheet.get("inertia_s"),
            }
        )
