"""The saturable core of a transformer, at the terminal of its low-voltage winding."""

import math
from collections.abc import Hashable, Mapping, Sequence
from itertools import compress

import numpy as np

from ...core.arrays import Array
from ...network.circuit import EARTH, Branch
from ...network.modes import PEAK_PER_RMS
from ...network.network import Network
from ...simd.compiling import Kernel
from ...simd.layout import Struct
from ...simd.memory import Memory
from ...solver.ripple import Ripple
from ...solver.state import BranchState
from ...solver.step import Stage
from ..base.assembly import Assembly, Build, Wants
from ..base.component import Component, matched_rows, register_component
from .limbs import AMPERES_PER_FLUX, BUSY, CoreState, CoreTables, watch_cores
from .settings import CoreSettings, WithTransformers

_KNEE_MARGIN = 1.1  # over the starting flux
_NEVER_PU = 1e9
_RESIDUAL_PATTERN = np.array([1, -0.5, -0.5])
# A limb's squared flux is at most the modes' squares with these weights.
_BOUND = np.array([2 / 3 * 1.05, 2 / 3 * 1.05, 21 / 3])


@register_component
class Cores(Component):
    """A magnetising curve of two slopes. Below the knee, the transformer is as in pandapower."""

    name = "transformers"
    structs = (CoreTables,)

    @classmethod
    def structure(cls, scenario: WithTransformers) -> Hashable:
        return _saturates(scenario)

    @classmethod
    def kernels(cls, kinds: Sequence[type]) -> Mapping[Stage, Kernel]:
        return {Stage.DRIVE: watch_cores}

    @classmethod
    def want(cls, scenario: WithTransformers, network: Network, wants: Wants) -> None:
        for k, settings in enumerate(scenario.transformers):
            settings.element_in(network, ("transformers", k))

    def __init__(self, build: Build) -> None:
        self.cores = build.circuit.cores if _saturates(build.first.scenario) else []
        self.elements = [core.element for core in self.cores]
        self.integrators: list[int] = []
        self.branches: list[int] = []

    def stamp(self, build: Build) -> None:
        add = build.circuit.add_branch
        self.integrators = [
            add(Branch(None, (x.element, "flux"), x.node, EARTH, 0, 0, in_flow=False))
            for x in self.cores
        ]
        self.branches = [
            add(Branch(x.element, "limbs", x.node, EARTH, 0, 0, wiring=x.limbs, in_flow=False))
            for x in self.cores
        ]

    def rows(self) -> Mapping[type[Struct], int]:
        return {CoreState: len(self.cores)}

    def load(self, build: Build, memory: Memory) -> None:
        if not self.cores:
            return
        steady, own, network = build.steady, CoreState, build.first.network
        nodes, wiring, rated_v, base_ohm, leakage_pu = map(
            np.array, list(zip(*self.cores, strict=True))[1:]
        )
        is_set = any(scenario.transformers for scenario in build.scenarios)
        scenarios = build.scenarios if is_set else build.scenarios[:1]
        lanes = [[x.core_settings(network, e) for e in self.elements] for x in scenarios]
        knee_pu, x_pu, residual_pu = np.array([list(map(_numbers, x)) for x in lanes]).transpose(
            2, 0, 1
        )
        rated = PEAK_PER_RMS * rated_v
        has_mode = wiring.any(axis=1)

        v, warp = steady.mode_voltages[:, nodes] * has_mode, math.tan(0.5 * steady.step_angle)
        self._has_mode, self._warp = has_mode, warp
        flux = v / (1j * steady.stretch(nodes)[..., None])
        start_pu = np.abs(wiring @ flux[..., None]).max(axis=(2, 3)) / rated
        self._note_assumptions(build, lanes[0], start_pu, knee_pu)
        knee = rated * np.maximum(knee_pu, _KNEE_MARGIN * start_pu)
        residual = (residual_pu * rated * (start_pu == 0))[..., None] * (_RESIDUAL_PATTERN @ wiring)
        # The history is half a step old, and limbs are switched by the flux two steps after it.
        near = AMPERES_PER_FLUX * knee / (1 + 4 * warp)
        memory.fill(
            {
                own.integrator: self.integrators,
                own.residual: AMPERES_PER_FLUX * residual,
                own.weights: _BOUND / near[..., None] ** 2,
                own.busy: BUSY,
                own.branch: self.branches,
                own.warp: warp,
                own.knee: knee,
                own.saturated_s: 1 / (np.where(x_pu > 0, x_pu, leakage_pu) * base_ohm),
            }
        )
        integrating = {
            BranchState.h: AMPERES_PER_FLUX * (flux - warp * v).real,
            BranchState.h_from_u: AMPERES_PER_FLUX * 2 * warp * has_mode,
            BranchState.h_from_h: 1,
        }
        memory.fill(integrating, self.integrators)

    def start_with(self, memory: Memory, ripple: Ripple) -> None:
        """Add the flux of harmonics to that of the fundamental."""
        if self.cores:
            nodes = [core.node for core in self.cores]
            per_volt = 1 / (1j * ripple.stretch[:, :, nodes, None]) - self._warp
            history = (ripple.v[:, :, nodes] * per_volt).real.sum(axis=1) * self._has_mode
            memory.add(BranchState.h, AMPERES_PER_FLUX * history, self.integrators)

    def _note_assumptions(
        self, build: Build, settings: list[CoreSettings], start_pu: Array, knee_pu: Array
    ) -> None:
        assumptions = build.circuit.assumptions
        for element, own, is_dead in zip(self.elements, settings, start_pu[0] == 0, strict=True):
            if own.saturation and "knee_pu" not in own.model_fields_set:
                assumptions[f"a core that saturates at {own.knee_pu:g} pu"].append(element)
            if own.saturation and is_dead and "residual_flux_pu" not in own.model_fields_set:
                assumptions["no residual flux"].append(element)
        for element in compress(self.elements, (_KNEE_MARGIN * start_pu > knee_pu).max(axis=0)):
            assumptions["a knee raised above the starting flux"].append(element)

    def carry_over(self, old: Assembly, new: Assembly, structs: Sequence[type[Struct]]) -> None:
        if not self.cores:
            return
        before = old.part(Cores)
        pairs = matched_rows(before.elements, self.elements)
        new.memory.copy_rows(old.memory, old.memory.lane_fields(CoreState), pairs)
        branches = [(before.branches[a], self.branches[b]) for a, b in pairs]
        new.memory.copy_rows(old.memory, [BranchState.g_wanted], branches)
        new.memory.fill({CoreState.busy: BUSY})


def _saturates(scenario: WithTransformers) -> bool:
    """Say whether any core may saturate. If none does, they are left out of the circuit."""
    for entry in reversed(scenario.transformers):
        is_general = not entry.given("trafo", "trafo3w")
        if "saturation" in entry.model_fields_set and (entry.saturation or is_general):
            return entry.saturation
    return True


def _numbers(settings: CoreSettings) -> tuple[float, float, float]:
    knee_pu = settings.knee_pu if settings.saturation else _NEVER_PU
    return knee_pu, settings.saturated_x_pu or 0, settings.residual_flux_pu
