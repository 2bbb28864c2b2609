"""A network as it was built: with lines a little off, and equipment that its model leaves out."""

import math
from typing import Any, NamedTuple

import numpy as np

from ...twin.network.network import Network
from ...twin.network.rows import Element
from ...twin.scenario.distributions import stream_key
from ..recipe import Rng, Tree
from .own_equipment import switchable
from .settings import World

_MOST_OF_A_SITE = 0.35  # so that a small inverter's cable is not asked for a large plant's share
_EQUIPMENT = ("motor_pu", "transformer_pu", "capacitor_pu", "rectifier_pu")
_SMALLEST = 0.2  # of the most, for equipment
_LOW_KV = 1.0
_STARTS_OFF = 0.85


class Site(NamedTuple):
    """A bus that is known to carry some power."""

    bus: int
    size_va: float


class Fittings:
    """One variant of a network, which a group of cases share so that they run side by side."""

    def __init__(self, world: World, network: Network, tree: Tree, seed: int) -> None:
        self._world, self.network = world, network.changed({})
        rng = np.random.default_rng(stream_key(seed, "world/fittings"))
        self.has_grid = any(row.in_service for row in network.rows("ext_grid"))
        self.has_other_bridge = rng.random() < world.switching_pu
        self._find_sites(tree)
        self._stray(*world.drawn("line_pu", seed))
        self.single_phase: list[int] = []  # loads of the most power, one on each phase
        self.equipment: Element | None = None  # which an event will switch
        self.is_own = False  # whether that is in the scenario's network
        if not self._sites:
            return
        if world.single_phase_pu:
            self.single_phase = [self._single_phase_load(phase, rng) for phase in "abc"]
        kinds = [name for name in _EQUIPMENT if getattr(world, name)]
        self._choose_own(tree, np.random.default_rng(stream_key(seed, "world/own")))
        if kinds and not self.is_own and rng.random() < 1.5 * world.chance_pu:
            kind = kinds[rng.integers(len(kinds))]
            share = getattr(world, kind) * rng.uniform(max(world.least_pu, _SMALLEST), 1)
            self.equipment = self._equipment(kind, *self._site(share, rng), rng)

    def kv_at(self, bus: int | str) -> float:
        return self.network.find("bus", bus).positive("vn_kv")

    def _choose_own(self, tree: Tree, rng: Rng) -> None:
        """Switching on disturbs a plant more than switching off, so most start without it."""
        if rng.random() >= self._world.own_equipment_pu or tree.get("boundary"):
            return
        units = tree.get("inverters") or []
        buses = [int(self.network.find("bus", unit["bus"]).element.key) for unit in units]
        if own := switchable(self.network, buses):
            self.equipment, self.is_own = own[rng.integers(len(own))], True
            states = {self.equipment: False} if rng.random() < _STARTS_OFF else {}
            # A motor that waits behind a dead transformer starts in its inrush.
            waiting = {x: True for x in own if x.kind == "motor" and rng.random() < 0.5}
            self.network = self.network.switched(waiting | states)

    def _find_sites(self, tree: Tree) -> None:
        network = self.network
        self._sites = [
            Site(int(network.find("bus", unit["bus"]).element.key), float(unit["rating_va"]))
            for unit in tree.get("inverters") or []
        ] or [
            Site(row.buses[0], 1e6 * row.number("p_mw"))
            for row in network.rows("load")
            if row.in_service and row.number("p_mw") > 0
        ]
        self._rating_va = sum(site.size_va for site in self._sites)
        levels = {self.kv_at(site.bus) for site in self._sites}
        grids = (row.buses[0] for row in network.rows("ext_grid") if row.in_service)
        self._sites += [Site(bus, self._rating_va) for bus in grids if self.kv_at(bus) in levels]

    def _site(self, share: float, rng: Rng) -> tuple[int, float]:
        """Return a bus, and the size in MVA of what is put there."""
        site = self._sites[rng.integers(len(self._sites))]
        return site.bus, 1e-6 * min(share * self._rating_va, _MOST_OF_A_SITE * site.size_va)

    def _stray(self, tolerance: float, rng: Rng) -> None:
        columns = ("length_km", "r_ohm_per_km")
        changes = {
            row.element: {
                column: row.number(column) * (1 + tolerance * rng.uniform(-1, 1))
                for column in columns
                if row.get(column)
            }
            for row in self.network.rows("line")
        }
        self.network = self.network.changed(changes)

    def _single_phase_load(self, phase: str, rng: Rng) -> int:
        bus, mva = self._site(self._world.single_phase_pu, rng)
        powers = {f"p_{x}_mw": 0.0 for x in "abc"}
        angle = rng.uniform(0, 0.5)
        powers |= {f"p_{phase}_mw": mva * math.cos(angle), f"q_{phase}_mvar": mva * math.sin(angle)}
        is_wye = self._has_neutral(bus) and rng.random() < 0.75
        wiring = "wye" if is_wye else "delta"
        return int(self._add("asymmetric_load", bus=bus, type=wiring, **powers).key)

    def _has_neutral(self, bus: int) -> bool:
        groups = (row.text("vector_group") for row in self.network.rows("trafo", "trafo3w"))
        grids = (row.number("x0x_max", 1) for row in self.network.rows("ext_grid"))
        is_earthed = all("n" in x for x in groups if x) and all(x < 3 for x in grids)
        return self.has_grid and is_earthed and self.kv_at(bus) <= _LOW_KV

    def _equipment(self, kind: str, bus: int, mva: float, rng: Rng) -> Element:
        kv, off = self.kv_at(bus), {"in_service": False}
        if kind == "motor_pu":
            ratings = {"cos_phi": 0.85, "efficiency_percent": 93, "lrc_pu": rng.uniform(5, 7.5)}
            rx = rng.uniform(0.2, 0.5)
            return self._add("motor", bus=bus, pn_mech_mw=0.8 * mva, rx=rx, **ratings, **off)
        if kind == "capacitor_pu":
            return self._add("shunt", bus=bus, q_mvar=-mva, p_mw=0.005 * mva, type="delta", **off)
        if kind == "rectifier_pu":
            return self._add("load", bus=bus, p_mw=mva, q_mvar=0.2 * mva, type="delta", **off)
        low = int(self._add("bus", vn_kv=0.4).key)
        sides = {"hv_bus": bus, "lv_bus": low, "vn_hv_kv": kv, "vn_lv_kv": 0.4}
        windings = {"vk_percent": rng.uniform(4, 6), "vkr_percent": rng.uniform(1, 2)}
        core = {"i0_percent": 0.5, "pfe_kw": 2 * mva, "vector_group": "Dyn", "shift_degree": 150}
        return self._add("trafo", sn_mva=mva, **sides, **windings, **core, **off)

    def _add(self, kind: str, **values: Any) -> Element:
        return add_row(self.network, kind, **values)


def add_row(network: Network, kind: str, **values: Any) -> Element:
    """Add an element to a network that `Network.changed` has just returned."""
    table = network.tables.get(kind, ())
    element = Element(kind, 1 + max((k for k in table if isinstance(k, int)), default=-1))
    network.add_row(element, values)
    return element
