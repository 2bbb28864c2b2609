"""Loads and followers, sized to draw their power at the voltage that they start with."""

import math
from typing import Any

import numpy as np

from ..core.arrays import Array
from ..network.limbs import limb_currents, limb_matrices, limb_power
from ..network.phasors import detuned, reactive_parts
from ..simd.memory import ROOT, Memory
from ..solver.modes import SEQUENCES
from ..solver.state import AFTER_CUT, AFTER_JUMP
from .companion import companion
from .settled import SteadyState

# A follower's parallel conductance, per unit of its power. A bare current source on an inductive
# network would leave the trapezoid ringing.
_FOLLOWER_CONDUCTANCE_PU = 0.5
# Real loads leave at a current zero. Cutting their current at once would make a surge instead.
_FADING_TIME_S = 2e-3
_FADED_AFTER_S = 20 * _FADING_TIME_S
# A capacitor's voltage can differ from its bus's only across some resistance.
_LEAST_LOSS_TANGENT = 1e-7
_MOST_SHED_PU = 2.0  # of a capacitor's usual peak current; an inrush is no current to fade


class Consumers:
    def __init__(self, settled: SteadyState, terms: Array, scale: Array) -> None:
        """`scale` is where each one's profile starts, over (lane, consumer)."""
        self.circuit, self.step_angle = settled.circuit, settled.step_angle
        self._fading_steps = math.ceil(_FADED_AFTER_S / settled.step_s)
        consumers = self.circuit.consumers
        self.branches = np.array([c.branch for c in consumers], int)
        self.is_follower = np.array([c.is_follower for c in consumers], bool)
        self.follower_rows = np.cumsum(self.is_follower) - 1
        buses = [c.bus_node for c in consumers]
        nominal_v = self.circuit.nominal_v()[:, buses, None]
        self.v = settled.v[:, buses]
        self.v = np.where(self.v[..., :1] == 0, nominal_v * [1, 0, 0], self.v)
        u_pu, self.rated_power, _ = limb_power(self.circuit, terms, self.v / nominal_v)
        self.u, self.stretch = u_pu * nominal_v, settled.stretch(buses)[..., None]
        self.power = self.rated_power * np.array([c.is_on for c in consumers], bool)[:, None]

        settled.y[:, self.branches], self._pushing = self._sized(slice(None))
        followers = self.branches[self.is_follower]
        self._is_live = settled.v[:, settled.net.end[followers], 0] != 0
        self._scale = scale[:, self.is_follower]
        emf = self._pushing * self._scale[..., None] + self.v[:, self.is_follower] * [1, 0, 0]
        settled.v[:, settled.net.start[followers]] = emf * self._is_live[..., None]

    def _sized(self, lanes: Any) -> tuple[Array, Array]:
        """Return each admittance by mode, and what a follower's EMF adds to its voltage."""
        circuit, power, u, v = self.circuit, self.power[lanes], self.u[lanes], self.v[lanes]
        y = detuned(power.conj() / np.abs(u) ** 2, 1 / self.stretch[lanes])
        y = np.where(y.imag > 0, np.maximum(y.real, _LEAST_LOSS_TANGENT * y.imag) + 1j * y.imag, y)
        is_earthed = np.array([not c.is_delta for c in circuit.consumers], bool)
        if circuit.is_balanced:
            y = np.concatenate([y, y, y * is_earthed[:, None]], axis=-1)
        else:
            y *= 2  # a limb's phasor is its peak
        which = self.is_follower
        if not which.any():
            return y, v[:, which]
        g = _FOLLOWER_CONDUCTANCE_PU * np.abs(power).sum(axis=-1) / np.abs(v[..., 0]) ** 2
        y[:, which] = np.stack([g, g, g * (is_earthed & (not circuit.is_balanced))], axis=-1)[
            :, which
        ]
        pushing = (
            v * [0, 1, 1] - limb_currents(circuit, power, u) / np.where(g, g, np.inf)[..., None]
        )
        return y, pushing[:, which]

    def _waveform(self, pushing: Array, lanes: Any) -> dict[str, Array]:
        modes = pushing @ SEQUENCES.T / np.sign(self.v[lanes][:, self.is_follower, :1])
        return {"cosine": modes.real, "sine": -modes.imag}

    def load(self, memory: Memory, settled: SteadyState) -> None:
        memory.fill(ROOT, tail_decay=math.exp(-settled.step_s / _FADING_TIME_S))
        branches, v = self.branches[self.is_follower], self.v[:, self.is_follower, 0]
        if not len(branches):
            return
        nodes = settled.net.end[branches]
        memory.fill(
            "followers",
            drive=[settled.drive_rows[branch] for branch in branches],
            node=settled.node_rows[nodes],
            rotor=np.sign(v),
            speed=settled.flow.speed[:, nodes],
            level=self._is_live,
            scale=self._scale,
            start_v=np.abs(v),
            **self._waveform(self._pushing, slice(None)),
        )

    def resize(self, memory: Memory, lane: int) -> None:
        """Make one lane's consumers draw what `power` now says."""
        lanes = slice(lane, lane + 1)
        y, pushing = self._sized(lanes)
        memory.put(lane, "branches", self.branches, **companion(y[0], self.step_angle))
        waveform = {name: value[0] for name, value in self._waveform(pushing, lanes).items()}
        memory.put(lane, "followers", slice(None), **waveform)

    def step(self, memory: Memory, lane: int, power: Array) -> None:
        """Change one lane's powers in mid-run.

        An inductor keeps its current, and current that is shed fades. Capacitance that is added
        comes uncharged, as through a breaker.
        """
        which = ~self.is_follower & (power != self.power[lane]).any(axis=-1)
        rows, lanes = self.branches[which], slice(lane, lane + 1)
        before, after = (np.abs(x[which]).sum(axis=-1) for x in (self.power[lane], power))
        share = (1 - after / np.maximum(before, after))[:, None]
        u = memory.get(lane, "nodes", memory.view("branches", "start")[0, rows], "v")
        if not self.circuit.is_balanced:
            u = (limb_matrices(self.circuit)[which] @ u[..., None])[..., 0]
        g, h = (memory.get(lane, "branches", rows, name) for name in ("g", "h"))
        tail = memory.get(lane, "branches", self.branches, "tail")
        tail[self.is_follower] += self._follower_currents(memory, lane)
        y_before = self._sized(lanes)[0][0, which]
        self.power[lane] = power
        self.resize(memory, lane)
        tail[self.is_follower] -= self._follower_currents(memory, lane)

        r_before, x_before, was_inductor = reactive_parts(y_before, False)
        r, x, is_inductor = reactive_parts(self._sized(lanes)[0][0, which], False)
        i = g * u + h
        kept = np.divide(x, x_before, np.zeros_like(x), where=~was_inductor).clip(0, 1)
        capacitor_v = kept * (u - r_before * i)
        most = np.where(
            was_inductor, np.inf, _MOST_SHED_PU * np.abs(y_before * self.u[lane, which])
        )
        i = i.clip(-most, most)
        tail[which] += share * i
        i = np.divide(u - capacitor_v, r, (1 - share) * i, where=~is_inductor)
        memory.put(lane, "branches", rows, h=i - g * u)
        memory.put(lane, "branches", self.branches, tail=tail)
        # More damping than a breaker's would take the top off a capacitor's transient.
        is_closing = not (is_inductor.all() or share.any())
        damped = max(
            memory.get(lane, ROOT, 0, "damped_steps"), AFTER_JUMP if is_closing else AFTER_CUT
        )
        memory.put(lane, ROOT, 0, fading_steps=self._fading_steps, is_stale=1, damped_steps=damped)

    def _follower_currents(self, memory: Memory, lane: int) -> Array:
        """Return what each follower would push now at its starting voltage, if it is live."""
        names = "cosine", "sine", "rotor", "level", "scale"
        cosine, sine, rotor, level, scale = (
            memory.get(lane, "followers", slice(None), n) for n in names
        )
        g = memory.get(lane, "branches", self.branches[self.is_follower], "g_wanted")
        rotor = (rotor * scale * level.clip(0, 1))[:, None]
        return np.asarray(g * (cosine * rotor.real + sine * rotor.imag))
