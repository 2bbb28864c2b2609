"""The steady response to a small current that is injected at a bus, with a lane for each tone.

No transient is waited out. One period from rest shows what a tone adds to each state, the Jacobian
gives the start from which the response repeats, and a second period measures it. So a plant that
is unstable or undamped can be scanned too.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import schur, solve_triangular

from ..twin.components.sensor.component import Sensors
from ..twin.components.sensor.state import SensorState
from ..twin.core.arrays import Array, Floats
from ..twin.core.progress import Progress
from ..twin.core.signals import TRUTH
from ..twin.network.modes import CLARKE
from ..twin.solver.state import NodeState
from .floquet import Linearised
from .point import Copies, Point

_TRIAL_A = 1e-6
_ABSENT_BELOW = 0.01  # of the highest phase's voltage


class Tones(NamedTuple):
    """Currents of `pattern` exp(j `turn` step) by phase."""

    turns: Floats  # in radians a step
    patterns: Array  # over (tone, phase)
    measured: Floats  # the turns to measure each at, over (tone, line)


class _Injected(Copies):
    """Copies that each take the real part of a current into one node."""

    def __init__(self, node: int, turns: Floats, amperes: Array, *copies: Any) -> None:
        super().__init__(*copies)
        first, width = self.model.memory.slot(NodeState.injected, node), self.model.memory.width
        self._into = self.origins + first + width * np.arange(3)
        self._turn, self._amperes = np.exp(1j * turns)[:, None], amperes @ CLARKE.T

    def advance(self, steps: int) -> None:
        for _ in range(steps):
            self._amperes = self._amperes * self._turn
            self.data[self._into] = self._amperes.real
            super().advance(1)


class Responder:
    """Injects where the point's last sensor is, which must take a sample at every step."""

    def __init__(self, linear: Linearised) -> None:
        self._linear, self._map = linear, linear.cycle_map
        self._node = probed_row(self._map.point)
        self._size = len(self._map.states.slots)
        self._triangle, vectors = schur(linear.weights @ linear.basis, output="complex")
        self._into, self._back = vectors.conj().T @ linear.weights, linear.basis @ vectors
        self._steps = np.arange(math.ceil(self._map.steps) + 1) + 1
        # The trapezoidal rule over one period, whose last step is cut short.
        part = self._map.steps - (len(self._steps) - 2)
        self._window = np.ones(len(self._steps))
        self._window[[0, -2, -1]] = 0.5, 0.5 + part * (1 - part / 2), part**2 / 2
        self._window /= self._map.steps
        self._rest = self._map.residual()
        self._steady = self._waves(self._map.copies(np.zeros((1, self._size))))[0]
        self.fundamental = math.tau / self._map.cycle  # in radians a step
        self.voltages = (
            self._window * np.exp(-1j * self.fundamental * self._steps)
        ) @ self._steady[:, :3]
        self.has_phase = np.abs(self.voltages) > _ABSENT_BELOW * np.abs(self.voltages).max()
        self._amperes = linear.nudge * self._amperes_for_a_scale()

    def respond(self, tones: Tones, progress: Progress | None = None) -> Array:
        """Return the sensor's three voltages and currents, over (tone, line, channel)."""
        found = np.empty((*tones.measured.shape, 6), complex)
        for chunk in self._map.point.chunks(2 * len(found)):
            own = slice(chunk.start // 2, chunk.stop // 2)
            found[own] = self._respond(Tones(*(column[own] for column in tones)))
            if progress:
                progress(own.stop / len(found))
        return found

    def _respond(self, tones: Tones) -> Array:
        turns, amperes = tones.turns, self._amperes * tones.patterns
        copies = self._copies(turns, amperes, np.zeros((len(turns), self._size)))
        added = _joined(self._map.ends(copies) - self._rest)
        starts = self._repeating(np.exp(1j * turns * self._map.steps), added)
        # A resonance must stay linear, and a stiff bus must rise above rounding.
        gains = self._linear.nudge / np.abs(starts).max(axis=1, keepdims=True).clip(1e-12)
        copies = self._copies(turns, gains * amperes, gains * starts)
        waves = _joined(self._waves(copies) - self._steady) / (gains * self._amperes)[..., None]
        return np.asarray(
            self._window * np.exp(-1j * tones.measured[..., None] * self._steps) @ waves
        )

    def _repeating(self, multipliers: Array, added: Array) -> Array:
        """Solve z x = J x + b for each tone's z and b."""
        reduced, shifted = added @ self._into.T, -self._triangle
        for k, z in enumerate(multipliers if len(shifted) else ()):
            np.fill_diagonal(shifted, z - self._triangle.diagonal())
            reduced[k] = solve_triangular(shifted, reduced[k], check_finite=False)
        return np.asarray((added + reduced @ self._back.T) / multipliers[:, None])

    def _copies(self, turns: Floats, amperes: Array, starts: Array) -> Copies:
        """A complex run is two real ones."""
        kind = partial(
            _Injected, self._node, np.tile(turns, 2), np.vstack([amperes, -1j * amperes])
        )
        return self._map.copies(np.vstack([starts.real, starts.imag]), kind)

    def _waves(self, copies: Copies) -> Floats:
        memory = copies.model.memory
        first = memory.view(SensorState.first_row)[0, -1] + memory.reals(SensorState.samples)[0, -1]
        copies.advance(len(self._steps))
        return copies.model.tapes.array[: copies.count, TRUTH, int(first) :][:, : copies.step, :6]

    def _amperes_for_a_scale(self) -> float:
        """Return the current that would move the bus by its nominal voltage in one step."""
        trial = _TRIAL_A * self.has_phase * np.array([[1.0, -0.5, -0.5]])
        waves = self._waves(self._copies(np.zeros(1), trial, np.zeros((1, self._size))))
        nominal_v = self._map.point.model.memory.view(NodeState.nominal_v)[0, self._node]
        return float(_TRIAL_A * nominal_v / np.abs(waves[0, 0] - self._steady[0])[:3].max())


def probed_row(point: Point) -> int:
    """Return the row of the node that the last sensor measures."""
    return int(point.model.node_rows[point.model.part(Sensors).nodes[-1]])


def _joined(parts: Floats) -> Array:
    real, imaginary = np.split(parts, 2)
    return np.asarray(real + 1j * imaginary)
