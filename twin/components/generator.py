"""Synchronous generators, as classical machines."""

import math
from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Annotated

import numpy as np

from ..core.errors import Place
from ..network.modes import space_vector
from ..network.network import Element, Network
from ..scenario.fields import EmptyIfBlank, NonNegative, Positive, Reference, Section, described
from ..scenario.schema import BaseScenario
from ..simd.compiling import Kernel
from ..simd.layout import Struct, Table
from ..simd.memory import Memory
from ..simd.values import Phasor, Real, Triple, clip, kernel, norm_squared, sqrt, total
from ..solver.network import current
from ..solver.rotation import turned, waveform
from ..solver.state import SolverState
from ..solver.step import Stage
from .base.assembly import Build, Drawn, Wants
from .base.component import register_component
from .supplies import Supplies, metered

_DAMPER_TIME_S = 0.01
_FIELD_TIME_S = 4.0
_CEILING = 3.0  # of the field voltage, over that at the start
_GOVERNOR_MARGIN_PU = 0.1


class Generator(Section):
    """Settings of a pandapower `gen`."""

    gen: Reference | None = described("The generator; by default, every one.", None)
    inertia_s: Positive = described("Inertia constant H.", 4.0, ge=0.1)
    droop_pu: Positive = described("The governor's frequency drop at rated power.", 0.04, ge=0.005)
    governor_s: Positive = described("Time constant of governor and prime mover.", 0.3, ge=0.01)
    damping_pu: NonNegative = described(
        "Damper power for each pu of slip against its bus.", 40.0, le=500
    )
    avr_gain: NonNegative = described(
        "EMF for each pu of voltage error; 0 holds the EMF.", 20.0, le=200
    )

    def element_in(self, network: Network, place: Place = ()) -> Element | None:
        return None if self.gen is None else network.find("gen", self.gen, (*place, "gen")).element


class WithGenerators(BaseScenario):
    """A scenario's settings of generators."""

    generators: Annotated[list[Generator], EmptyIfBlank] = described("Settings of gens.", [])


class GeneratorState(Struct):
    """One machine, in pu of its rating."""

    source: int
    rotor: Phasor
    speed: Real  # above nominal
    slip: Real  # of its EMF against its rotor
    gain: Real  # on the EMF at the start
    cosine: Triple  # in volts, the EMF is cosine * Re(rotor) + sine * Im(rotor)
    sine: Triple
    power: Phasor  # filtered, in VA
    per_va: Real
    mobility: Real  # 1/(2H)
    damper_s: Real  # slip for each pu/s of acceleration
    per_droop: Real
    governor_rate: Real
    p_set: Real
    p_lowest: Real
    p_highest: Real
    p_mechanical: Real
    avr_gain: Real
    start_v: Real


class GeneratorTables(SolverState):
    """The solver's state, with the generators."""

    generators: Table[GeneratorState]


@kernel
def _regulate(state: SolverState, own: GeneratorState, v: Triple) -> None:
    """Advance the governor and the voltage regulator."""
    wanted = clip(own.p_set - own.speed * own.per_droop, own.p_lowest, own.p_highest)
    own.p_mechanical += state.step_s * own.governor_rate * (wanted - own.p_mechanical)
    error = 1.0 - sqrt(norm_squared(space_vector(v))) / own.start_v
    field = clip(1.0 + own.avr_gain * error, 0.0, _CEILING)
    own.gain += state.step_s / _FIELD_TIME_S * (field - own.gain)


@kernel
def _drive(state: GeneratorTables) -> None:
    for own in state.generators:
        source, dt = state.sources[own.source], state.step_s
        branch = state.branches[source.branch]
        v, i = state.nodes[branch.end].v, current(state, branch)
        own.power = metered(state, own.power, v, i)
        _regulate(state, own, v)
        acceleration = own.mobility * (own.p_mechanical - total(source.emf * i) * own.per_va)
        # Dampers carry current only while the flux slips against the rotor. So they move the EMF,
        # and a lone machine's rotor feels no torque from them.
        own.slip += dt / _DAMPER_TIME_S * (own.damper_s * acceleration - own.slip)
        own.rotor = turned(state, own.rotor, own.speed + own.slip + 0.5 * dt * acceleration)
        own.speed += dt * acceleration
        source.emf = waveform(own.cosine, own.sine, own.rotor * own.gain)


@register_component
class Generators(Supplies):
    """Each pandapower `gen` as an EMF behind its reactance, with governor and voltage regulator.

    With w the speed above nominal and E relative to the start, in pu of the rating:
    2 H dw/dt = pm - p, `governor_s` dpm/dt = p0 - w / droop - pm, and
    4 s dE/dt = 1 + `avr_gain` (1 - v / v0) - E.
    """

    name, State = "generators", GeneratorState
    structs = (GeneratorTables,)

    @classmethod
    def kernels(cls, kinds: Sequence[type]) -> Mapping[Stage, Kernel]:
        return {Stage.DRIVE: _drive}

    @classmethod
    def want(cls, scenario: WithGenerators, network: Network, wants: Wants) -> None:
        for k, settings in enumerate(scenario.generators):
            settings.element_in(network, ("generators", k))

    def __init__(self, build: Build) -> None:
        super().__init__(build, [x for x in build.circuit.supplies if x.element.kind == "gen"])

    def settle(self, build: Build) -> None:
        """Enlarge a generator that the flow overloads, or its EMF would be absurd."""
        if not self.supplies:
            return
        given = np.array([supply.rating_va for supply in self.supplies])
        power = build.steady.flow.held_power[:, [supply.hold for supply in self.supplies]]
        growth = np.maximum(np.abs(power) / given, 1)
        build.steady.y[:, self.branches] *= growth[..., None]
        for element in compress(self.elements, growth.max(axis=0) > 1):
            build.circuit.assumptions["a rating raised to its output"].append(element)
        self._rating_va = given * growth
        super().settle(build)

    def load(self, build: Build, memory: Memory) -> None:
        if not self.supplies:
            return
        steady, own, rating = build.steady, GeneratorState, self._rating_va
        emf, i, power = self.start_phasors(steady)
        settings = [[_settings(x, element) for element in self.elements] for x in build.instances]
        inertia_s, droop_pu, governor_s, damping_pu, avr_gain = np.transpose(settings, (2, 0, 1))
        p_pu = 0.5 * (emf * i.conj()).real.sum(axis=-1) / rating
        nominal_v = build.circuit.nominal_v()[:, self.nodes]
        x_pu = (1 / steady.y[:, self.branches, 0]).imag / nominal_v**2 * rating
        memory.fill(
            {
                own.source: [steady.source_rows[branch] for branch in self.branches],
                own.rotor: 1,
                own.gain: 1,
                own.cosine: emf.real,
                own.sine: -emf.imag,
                own.power: power,
                own.per_va: 1 / rating,
                own.mobility: 0.5 / inertia_s,
                own.damper_s: damping_pu * x_pu / (math.tau * build.circuit.f_hz),
                own.per_droop: 1 / droop_pu,
                own.governor_rate: 1 / governor_s,
                own.p_set: p_pu,
                own.p_mechanical: p_pu,
                own.p_lowest: np.minimum(p_pu, 0) - _GOVERNOR_MARGIN_PU,
                own.p_highest: np.maximum(p_pu, 1) + _GOVERNOR_MARGIN_PU,
                own.avr_gain: avr_gain,
                own.start_v: np.abs(steady.v[:, self.nodes, 0]).clip(min=1),
            }
        )


def _settings(instance: Drawn, gen: Element) -> list[float]:
    values = {key: field.default for key, field in Generator.model_fields.items() if key != "gen"}
    for entry in instance.scenario.generators:
        if entry.element_in(instance.network) in (None, gen):
            values |= entry.model_dump(exclude_unset=True, exclude={"gen"})
    return list(values.values())
