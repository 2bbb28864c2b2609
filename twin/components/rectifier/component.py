"""Loads that are rectifiers: in the power flow, at their start, and when their power steps."""

import math
from collections.abc import Hashable, Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np

from ...core.arrays import Array
from ...core.errors import ScenarioError
from ...network.modes import SEQUENCES
from ...network.network import Network
from ...simd.compiling import Kernel
from ...simd.layout import Struct
from ...simd.memory import ALL, Cell, Memory
from ...solver.ripple import HarmonicNetwork
from ...solver.state import BranchState, NodeState
from ...solver.step import Stage
from ..base.actions import Event
from ..base.assembly import Assembly, Build, Wants
from ..base.component import Component, Metering, register_component
from ..base.run import Run
from ..harmonics.starting import STARTED_BEFORE, start_with
from ..loads.component import Loads, LoadStep
from ..sensor.settings import load_unit
from .bridges import (
    RectifierState,
    RectifierTables,
    Response,
    commutate,
    find_responses,
    prepare_links,
)
from .periodic import Bridges, Cycle, balanced, first_cycle, link_power
from .settings import Rectifier, WithRectifiers

_DC_PER_AC = 3 * math.sqrt(2) / math.pi
_HOLDS_POWER_ABOVE_PU = 0.7  # of the rated DC voltage; below it, such a load is a resistance
_LEAST_LOAD_PU = 1e-9
_MOST_LOADING_PU = 1.5
_TOLERANCE_PU = 1e-4
_USUAL_VAR_PER_W = 0.22
_SETTLED_PU = 1e-3
_HIGHEST_ORDER = 49
_DEFAULTED = ("x_pu", "r_pu", "choke_pu", "capacitor_s", "dc_load")


@register_component
class Rectifiers(Component):
    """Six-pulse diode bridges in place of pandapower loads.

    `Loads` keeps the active power that each is asked to draw. Its reactive power is its own.
    """

    name, needs, is_optional = "rectifiers", (Loads, *STARTED_BEFORE), True
    structs = (RectifierTables,)
    lane_arrays = ("siemens_per_w", "held_share", "least_s")

    @classmethod
    def is_used(cls, scenario: WithRectifiers, network: Network) -> bool:
        return bool(scenario.rectifiers)

    @classmethod
    def kernels(cls, kinds: Sequence[type]) -> Mapping[Stage, Kernel]:
        return {
            Stage.FACTORISED: find_responses,
            Stage.DRIVE: prepare_links,
            Stage.CORRECT: commutate,
        }

    @classmethod
    def want(cls, scenario: WithRectifiers, network: Network, wants: Wants) -> None:
        seen = set()
        for k, settings in enumerate(scenario.rectifiers):
            element = settings.element_in(network, place := ("rectifiers", k))
            row = network[element]
            for is_wrong, cause in (
                (element in seen, "is a rectifier already"),
                (element in wants.profiled, "follows a profile, which a rectifier cannot"),
                (row.phase_data and len(row.phase_data.limbs) < 3, "has fewer than three phases"),
                (row.number("p_mw") < 0, "generates, which a rectifier cannot"),
                (not (settings.rating_w or row.number("p_mw")), "has no power; give a rating_w"),
            ):
                if is_wrong:
                    raise ScenarioError((*place, "load"), f"{row} {cause}")
            seen.add(element)
        wants.changed |= seen
        wants.constant -= seen

    @classmethod
    def structure(cls, scenario: WithRectifiers) -> Hashable:
        return tuple(settings.load for settings in scenario.rectifiers)

    def __init__(self, build: Build) -> None:
        network, consumers = build.first.network, build.circuit.consumers
        self._lanes: list[list[Rectifier]] = [x.rectifiers for x in build.scenarios]
        self.elements = [settings.element_in(network) for settings in self._lanes[0]]
        self.siemens_per_w, self.held_share, self.least_s = np.zeros((3, len(self._lanes), 0))
        self._unknowns = 0
        if not self.elements:
            return
        rows = {consumer.element: row for row, consumer in enumerate(consumers)}
        self.consumer_rows = [rows[element] for element in self.elements]
        self._consumers = [consumers[row] for row in self.consumer_rows]
        self._nodes = [consumer.node for consumer in self._consumers]
        for element, own in zip(self.elements, self._lanes[0], strict=True):
            keys = (key for key in _DEFAULTED if key not in own.model_fields_set)
            assumed = ", ".join(f"{key} = {getattr(own, key)}" for key in keys)
            if assumed:
                build.circuit.assumptions[f"a rectifier with {assumed}"].append(element)

    def _setting(self, key: str) -> Array:
        return np.array([[getattr(own, key) for own in lane] for lane in self._lanes])

    def stamp(self, build: Build) -> None:
        if not self.elements:
            return
        circuit, rows = build.circuit, self.consumer_rows
        build.model.part(Loads).is_replaced[rows] = True
        self._var_per_w = _USUAL_VAR_PER_W + build.offsets(self, len(rows))
        active = build.demand[:, rows].real
        build.demand[:, rows] = active * (1 + 1j * self._var_per_w[..., None, None])
        self._rate(build, active.sum(axis=(2, 3)))
        self._z = (self._setting("r_pu") + 1j * self._setting("x_pu")) / self._rated_s
        self.branches = []
        for consumer, y in zip(self._consumers, 1 / self._z.T, strict=True):
            # As for a motor, the power flow gives it positive sequence only.
            consumer.is_delta = consumer.is_machine = True
            branch = circuit.add_source(
                consumer.element, "reactor", consumer.label, consumer.node, y, 0
            )
            circuit.branches[branch].y_negative = 0
            self.branches.append(branch)

    def _rate(self, build: Build, p_w: Array) -> None:
        network, given = build.first.network, self._setting("rating_w").astype(float)
        listed_w = [1e6 * network[element].number("p_mw") for element in self.elements]
        self._rating_w = np.where(np.isnan(given), listed_w, given)
        is_overloaded = p_w > _MOST_LOADING_PU * self._rating_w
        self._rating_w = np.where(is_overloaded, p_w, self._rating_w)
        for element in compress(self.elements, is_overloaded.max(axis=0)):
            build.circuit.assumptions["a rating raised to carry its load"].append(element)
        self._rated_v = build.circuit.nominal_v()[:, self._nodes]
        self._rated_s = self._rating_w / self._rated_v**2

    def settle(self, build: Build) -> None:
        if not self.elements:
            return
        steady, loads = build.steady, build.model.part(Loads)
        self._unknowns, v = len(steady.pattern.order), steady.v[:, self._nodes]
        self._is_live = v[..., 0] != 0
        self._v = np.where(self._is_live[..., None], v, loads.v[:, self.consumer_rows])
        self._p_w = loads.power[:, self.consumer_rows].real.sum(axis=-1)
        self._i = self._p_w * (1 - 1j * self._var_per_w) / self._v[..., 0].conj()
        z = self._z.real + 1j * self._z.imag * steady.stretch(self._nodes)
        inner = steady.net.start[self.branches]
        steady.v[:, inner, 0] = (v[..., 0] - z * self._i) * self._is_live
        steady.v[:, inner, 1] = v[..., 1]
        steady.flow.speed[:, inner] = steady.flow.speed[:, self._nodes]

    def rows(self) -> Mapping[type[Struct], int]:
        return {RectifierState: len(self.elements), Response: len(self.elements) * self._unknowns}

    def _respond(self, build: Build) -> tuple[HarmonicNetwork, Array, Array]:
        """Return the network, its voltages for an ampere that each draws, and its impedances."""
        highest = min(_HIGHEST_ORDER, int(2 / build.steady.step_angle))
        pulses = 6 if build.circuit.is_balanced else 2
        orders = sorted((h for h in range(-highest, highest + 1) if h % pulses == 1), key=_rank)
        network = HarmonicNetwork(build.steady, np.array(orders))
        v = network.per_ampere(self._nodes)
        z = (v[:, :, self._nodes] * SEQUENCES[:, :1].conj()).sum(axis=-2) / 2
        # One that starts dead is solved as on a stiff supply, to size its load.
        is_live = self._is_live[:, None, None] & self._is_live[:, None, :, None]
        return network, v, z * is_live

    def _bridges(self, build: Build, orders: Array) -> Bridges:
        v = self._v[..., :1] * (orders == 1) + self._v[..., 1:2].conj() * (orders == -1)
        frequency_pu = 1 + build.steady.flow.speed[:, self._nodes]
        omega = math.tau * build.circuit.f_hz * frequency_pu
        return Bridges(
            v,
            self._p_w,
            self._rated_s,
            self._z.real,
            self._z.imag * frequency_pu,
            self._setting("choke_pu") / self._rated_s * frequency_pu,
            omega * self._farads,
            self._setting("dc_load") == "power",
        )

    @property
    def _farads(self) -> Array:
        return np.asarray(2 * self._setting("capacitor_s") * self._rated_s / _DC_PER_AC**2)

    def _first_cycle(self, build: Build) -> tuple[Cycle, Array, Array]:
        network, _, z = build.once(self._respond)
        return first_cycle(self._bridges(build, network.orders), network.orders, z)

    def load(self, build: Build, memory: Memory) -> None:
        if not self.elements:
            return
        network, per_ampere, _ = build.once(self._respond)
        cycle, z, is_found = build.once(self._first_cycle)
        bridges = self._bridges(build, network.orders)
        cycle = balanced(bridges, network.orders, z, cycle)
        power = self._v[..., 0] * cycle.i[..., 0].conj()
        self._found_var = power.imag * self._is_live + self._var_per_w * self._p_w * ~self._is_live
        self._doubt_pu = np.maximum(cycle.error_pu[:, None], _SETTLED_PU)
        if not is_found.all():
            build.circuit.assumptions["a start without harmonics, which resonate,"] += self.elements
        self._load_links(build, memory, cycle, link_power(bridges, z, cycle.i))
        i = -(cycle.i * ((self._is_live & is_found[:, None])[..., None] & (network.orders != 1))).mT
        v = (per_ampere * i[:, :, None, None]).sum(axis=-1)
        start_with(build, memory, network.ripple(v, self.branches, i[..., None] * SEQUENCES[:, 0]))
        inner = build.steady.node_rows[build.steady.net.start[self.branches]]
        emf = memory.view(NodeState.v)[:, :, inner].reshape(len(i), -1, 3)
        memory.fill({RectifierState.last_emf: emf})

    def _load_links(self, build: Build, memory: Memory, cycle: Cycle, link_w: Array) -> None:
        own, step_s, holds_power = RectifierState, build.step_s, self._setting("dc_load") == "power"
        rated_v, is_loaded = _DC_PER_AC * self._rated_v, self._p_w > 1e-3 * self._rating_w
        share = np.divide(link_w, self._p_w, np.ones_like(link_w), where=is_loaded)
        square_v = np.where(
            is_loaded, cycle.mean_square_v, np.abs(_DC_PER_AC * self._v[..., 0]) ** 2
        )
        self.held_share, self.siemens_per_w = share * holds_power, share * ~holds_power / square_v
        self.least_s = _LEAST_LOAD_PU * self._rated_s
        h_from_h = memory.view(BranchState.h_from_h)[:, :, self.branches, 0].reshape(share.shape)
        vdc_v = np.maximum(cycle.vdc_v * self._is_live, 1e-100)
        memory.fill(
            {
                own.source: [build.steady.source_rows[branch] for branch in self.branches],
                own.first_response: self._unknowns * np.arange(len(self.elements)),
                own.tolerance: (_TOLERANCE_PU * self._rated_v) ** 2,
                own.amperes_per_history: 2 / (1 + h_from_h),
                own.choke_ohm: self._setting("choke_pu") / self._rated_s / build.steady.step_angle,
                own.capacitor_s: 2 * self._farads / step_s,
                own.least_v: np.minimum(_HOLDS_POWER_ABOVE_PU * rated_v, 0.9 * np.sqrt(square_v)),
                own.i: cycle.idc_a * self._is_live,
                own.ahead_v: vdc_v,
                own.vdc_v: vdc_v,
                own.p_w: self._p_w
                * (self.held_share * self._is_live + self.siemens_per_w * vdc_v**2),
                **self._drawing(ALL, self._p_w),
            }
        )

    def _drawing(self, lanes: Any, p_w: Array) -> dict[Any, Array]:
        return {
            RectifierState.load_s: p_w * self.siemens_per_w[lanes] + self.least_s[lanes],
            RectifierState.load_w: p_w * self.held_share[lanes],
        }

    @property
    def moves_start(self) -> bool:
        return bool(self.elements)

    def correction(self, build: Build, probe: Assembly) -> Array:
        """Give the power flow the reactive power that the bridges were found to draw."""
        lacking_var = self._found_var - self._var_per_w * self._p_w
        is_off = (np.abs(lacking_var) > self._doubt_pu * self._rating_w) & (self._p_w > 0)
        change = np.divide(lacking_var, self._p_w, np.zeros(is_off.shape), where=is_off)
        return np.asarray(build.offsets(self, len(self.elements)) + change)

    def notice(self, run: Run, event: Event) -> None:
        if self.elements and isinstance(event, LoadStep):
            p_w = run.model.part(Loads).power[run.lane, self.consumer_rows].real.sum(axis=-1)
            run.put(self._drawing(run.lane, p_w), ALL)

    def metering(self, unit: str, side: str) -> Metering | None:
        units = list(map(load_unit, self.elements))
        if unit not in units:
            return None
        row = units.index(unit)
        p_w, vdc_v = self._rating_w[:, row], _DC_PER_AC * self._rated_v[:, row]
        cells = {"vdc_v": Cell(RectifierState.vdc_v, row), "p_w": Cell(RectifierState.p_w, row)}
        return Metering({"vdc_v": vdc_v, "idc_a": p_w / vdc_v, "p_w": p_w}, cells=cells)

    def carry_over(self, old: Assembly, new: Assembly, structs: Sequence[type[Struct]]) -> None:
        before = old.part(Rectifiers)
        for name in self.lane_arrays:
            setattr(self, name, getattr(before, name).copy())
        new.memory.copy_rows(old.memory, old.memory.lane_fields(RectifierState))


def _rank(order: int) -> tuple[int, int]:
    return abs(order), -order
