"""Grids and generators at t = 0."""

import math
from collections.abc import Sequence
from itertools import compress

import numpy as np

from ..core.arrays import Array
from ..devices.sources import BOUNDARY, GRID, MACHINE
from ..network.circuit import Supply
from ..network.network import Element
from ..scenario.supervision import Generator
from ..simd.memory import Memory
from ..simulation.binding import ScenarioInstance
from .settled import SteadyState

_DEFAULT_SETTINGS = Generator().model_dump(exclude={"gen"})
_GOVERNOR_MARGIN_PU = 0.1


class Supplies:
    def __init__(self, settled: SteadyState) -> None:
        """Find the EMF behind each one's impedance."""
        supplies, net, v = settled.circuit.supplies, settled.net, settled.v[..., 0]
        self.branches = [supply.branch for supply in supplies]
        is_behind = [not settled.circuit.branches[branch].in_flow for branch in self.branches]
        behind = list(compress(supplies, is_behind))
        rows = [supply.branch for supply in behind]
        bus_v = v[:, net.end[rows]]
        power = settled.flow.held_power[:, [supply.hold for supply in behind]]
        self._rating_va = np.full((len(v), len(supplies)), np.inf)
        self._rating_va[:, np.array(is_behind, bool)] = _ratings(settled, behind, power)
        i = np.conj(power / np.where(bus_v == 0, np.inf, bus_v))
        v[:, net.start[rows]] = bus_v + i / settled.y[:, rows, 0]
        self.emf: Array = settled.mode_voltages()[:, net.start[self.branches]]

    def load(
        self,
        memory: Memory,
        settled: SteadyState,
        through: Array,
        draws: Sequence[ScenarioInstance],
    ) -> None:
        supplies, outside = settled.circuit.supplies, draws[0].outside
        kinds = [
            MACHINE
            if s.element.kind == "gen"
            else BOUNDARY
            if outside and s.element == outside.source
            else GRID
            for s in supplies
        ]
        i = through[:, self.branches]
        v = settled.mode_voltages()[:, settled.net.end[self.branches]]
        self.power: Array = 0.5 * (v * i.conj()).sum(axis=-1)
        drives = [settled.drive_rows[branch] for branch in self.branches]
        memory.fill("sources", drive=drives, kind=kinds, rotor=1, gain=1, power=self.power)
        memory.fill("sources", cosine=self.emf.real, sine=-self.emf.imag)
        if not (rows := [k for k, kind in enumerate(kinds) if kind == MACHINE]):
            return
        settings = np.array(
            [[_settings(draw, supplies[k].element) for k in rows] for draw in draws]
        )
        inertia_s, droop_pu, governor_s, damping_pu, avr_gain = settings.transpose(2, 0, 1)
        rating = self._rating_va[:, rows]
        p_pu = 0.5 * (self.emf * i.conj()).real.sum(axis=-1)[:, rows] / rating
        nominal_v = settled.circuit.nominal_v()[:, settled.net.end[self.branches]]
        x_pu = ((1 / settled.y[:, self.branches, 0]).imag / nominal_v**2)[:, rows] * rating
        memory.fill(
            "sources",
            rows,
            per_va=1 / rating,
            mobility=0.5 / inertia_s,
            damper_s=damping_pu * x_pu / (math.tau * settled.circuit.f_hz),
            per_droop=1 / droop_pu,
            governor_rate=1 / governor_s,
            p_set=p_pu,
            p_mechanical=p_pu,
            p_lowest=np.minimum(p_pu, 0) - _GOVERNOR_MARGIN_PU,
            p_highest=np.maximum(p_pu, 1) + _GOVERNOR_MARGIN_PU,
            avr_gain=avr_gain,
            start_v=np.abs(settled.v[:, settled.net.end[self.branches], 0])[:, rows].clip(min=1),
        )


def _settings(draw: ScenarioInstance, gen: Element) -> list[float]:
    values = dict(_DEFAULT_SETTINGS)
    for entry in draw.scenario.generators:
        if entry.gen is None or draw.network.find("gen", entry.gen).element == gen:
            values |= entry.model_dump(exclude_unset=True, exclude={"gen"})
    return list(values.values())


def _ratings(settled: SteadyState, supplies: list[Supply], power: Array) -> Array:
    """Enlarge a generator that the flow overloads, or its EMF would be absurd."""
    given = np.array([supply.rating_va for supply in supplies])
    growth = np.maximum(np.abs(power) / given, 1)
    settled.y[:, [supply.branch for supply in supplies]] *= growth[..., None]
    for supply, factor in zip(supplies, growth.max(axis=0), strict=True):
        if factor > 1:
            settled.circuit.assumptions["a rating raised to its output"].append(supply.element)
    return np.asarray(given * growth)
