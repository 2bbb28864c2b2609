"""Grids and generators at t = 0."""

import numpy as np

from ..grid.circuit import Array, Supply
from ..lanes.memory import Memory
from .settled import Settled

GENERATOR_INERTIA_S = 4.0
GENERATOR_DROOP_PU = 0.04


class Supplies:
    def __init__(self, settled: Settled) -> None:
        """Find the EMF behind each one's impedance."""
        supplies, net, v = settled.circuit.supplies, settled.net, settled.v[..., 0]
        self.branches = [supply.branch for supply in supplies]
        behind = [s for s in supplies if not settled.circuit.branches[s.branch].in_flow]
        rows = [supply.branch for supply in behind]
        bus_v = v[:, net.end[rows]]
        power = settled.flow.held_power[:, [supply.hold for supply in behind]]
        self._rating_va = np.full((len(v), len(supplies)), np.inf)
        self._rating_va[:, np.isin(self.branches, rows)] = _ratings(settled, behind, power)
        i = np.conj(power / np.where(bus_v == 0, np.inf, bus_v))
        v[:, net.start[rows]] = bus_v + i / settled.y[:, rows, 0]
        self.emf: Array = settled.mode_voltages()[:, net.start[self.branches]]

    def load(self, memory: Memory, settled: Settled, through: Array) -> None:
        rating = np.where([s.swings for s in settled.circuit.supplies], self._rating_va, 0.0)
        memory.fill(
            "sources",
            drive=[settled.drive_rows[branch] for branch in self.branches],
            rotor=1,
            mobility=(rating > 0) / (2 * GENERATOR_INERTIA_S * np.maximum(rating, 1)),
            damping_w=rating / GENERATOR_DROOP_PU,
            p_w=0.5 * (self.emf * through[:, self.branches].conj()).real.sum(axis=-1),
            cosine=self.emf.real,
            sine=-self.emf.imag,
        )


def _ratings(settled: Settled, supplies: list[Supply], power: Array) -> Array:
    """Enlarge a generator that the flow overloads, or its EMF would be absurd."""
    given = np.array([supply.rating_va for supply in supplies])
    growth = np.maximum(np.abs(power) / given, 1)
    settled.y[:, [supply.branch for supply in supplies]] *= growth[..., None]
    for supply, factor in zip(supplies, growth.max(axis=0), strict=True):
        if factor > 1:
            settled.circuit.assumptions["a rating raised to its output"].append(supply.element)
    return np.asarray(given * growth)
