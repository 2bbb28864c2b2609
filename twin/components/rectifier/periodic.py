"""The rectifiers' periodic steady state, by harmonic balance.

Each is stepped through a few cycles behind an inductance that stands for the network. The
network's true response to the currents then corrects the voltage behind that inductance.
Arrays are over (lane, rectifier), and then over orders if they hold space vectors.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import boolean, complex128, float64

from ...core.arrays import Array
from ...network.modes import space_vector, three_wire, to_modes, to_phases
from ...simd.compiling import compile_cached
from ...simd.values import parts, phasor
from .diodes import conduct, link_equivalent

_POINTS = 384  # in a cycle
_ANGLE = math.tau / _POINTS
_CYCLES = 3
_NEW_SHARE = 0.7  # of a cycle's end in the next one's start, which damps the link's own ringing
# A larger choke or capacitor has the same waveform, and would only be slower to settle.
_MOST_STORED_RAD = 20.0
_CONDUCTING_SHARE = 0.5  # a bridge's admittance at a harmonic, over that of its reactor
_SETTLED_PU = 5e-4
_FOUND_PU = 0.02
_FIRST_ROUNDS, _LATER_ROUNDS = 40, 6
_REMEMBERED = 5
_LEAST_LOAD_PU = 1e-9


class Bridges(NamedTuple):
    """What is asked of each, with reactances and susceptances at its island's frequency."""

    v: Array  # the terminal's voltage in the power flow, by order; the fundamental is first
    p_w: Array
    rated_s: Array
    r_ohm: Array
    x_ohm: Array
    choke_ohm: Array
    capacitor_s: Array
    holds_power: Array


class Cycle(NamedTuple):
    """A cycle that starts at t = 0."""

    i: Array  # by order, into the bridge
    added_v: Array  # by order: what the currents add behind the stand-in inductance
    link: Array  # over (..., 5): `_march`'s state
    error_pu: Array  # over lanes

    @property
    def idc_a(self) -> Array:
        return self.link[..., 2]

    @property
    def vdc_v(self) -> Array:
        return self.link[..., 3]

    @property
    def mean_square_v(self) -> Array:
        return self.link[..., 4]


def _march(emf: Array, numbers: Array, links: Array, currents: Array) -> bool:
    """Step each row through its cycles, and leave the last one's currents."""
    for row in range(len(emf)):
        r, x, choke_ohm, capacitor_s, p_w, holds_power, peak_v = numbers[row]
        link, ohm = links[row], x / _ANGLE + 0.5 * r
        for _ in range(_CYCLES):
            ahead, i, v, sums, squares = phasor(link[0], link[1]), link[2], link[3], 0.0, 0.0
            for k in range(1, _POINTS + 1):
                at = emf[row, k % _POINTS]
                open_v = phasor(at.real, at.imag) + ahead * (ohm - r)
                load_s = p_w / (max(v * v, 0.25 * link[4]) if holds_power else link[4])
                unfed_v, per_ampere, link_v = link_equivalent(i, v, choke_ohm, capacitor_s, load_s)
                phases = to_phases(three_wire(open_v))
                legs, i = conduct(phases, ohm, link_v, choke_ohm + per_ampere)
                before, ahead = ahead, (open_v - space_vector(to_modes(legs))) * (1 / ohm)
                alpha, beta = parts((before + ahead) * 0.5)
                currents[row, k % _POINTS] = complex(alpha, beta)
                now_v = unfed_v + per_ampere * i
                v = 2 * now_v - v if capacitor_s else now_v
                sums, squares = sums + now_v, squares + now_v * now_v
            alpha, beta = parts(ahead)
            # The load is sized for the voltage that it will have once the choke has settled.
            growth = 1 + choke_ohm * (i - link[2]) / sums
            ends = alpha, beta, i, min(v, peak_v), squares * growth**2 / _POINTS
            for k in range(len(ends)):
                link[k] += _NEW_SHARE * (ends[k] - link[k])
    return True


@cache
def _compiled_march() -> Any:
    waves, table = complex128[:, ::1], float64[:, ::1]
    return compile_cached(_march, "rectifier_cycles", boolean(waves, table, table, waves), {})


def first_cycle(bridges: Bridges, orders: Array, z: Array) -> tuple[Cycle, Array, Array]:
    """Return a cycle, the network that it is for, and the lanes in which that is the true one.

    A sharp resonance can defeat the search. The stand-in alone then sizes the loads.
    """
    cycle = balanced(bridges, orders, z, _first_guess(bridges), _FIRST_ROUNDS)
    if (is_true := cycle.error_pu < _FOUND_PU).all():
        return cycle, z, is_true
    plain = 1j * orders[:, None, None] * _stand_in(orders, z)[:, None, None] * np.eye(z.shape[-1])
    rough = balanced(bridges, orders, plain, _first_guess(bridges), _FIRST_ROUNDS)
    return _chosen(is_true, cycle, rough), np.where(is_true, z.T, plain.T).T, is_true


def _stand_in(orders: Array, z: Array) -> Array:
    """Return the reactance at the fundamental that best stands for the network."""
    own_z = np.einsum("lokk->lko", z)
    return np.asarray(np.maximum(np.median(own_z[..., 1:].imag / orders[1:], axis=-1), 0))


def _chosen(lanes: Array, cycle: Cycle, other: Cycle) -> Cycle:
    return Cycle(*(np.where(lanes, a.T, b.T).T for a, b in zip(cycle, other, strict=True)))


def _first_guess(bridges: Bridges) -> Cycle:
    v = np.abs(bridges.v[..., 0])
    loading = bridges.p_w / (bridges.rated_s * v**2)
    vdc_v = math.sqrt(2) * v * (1 - 0.06 * np.sqrt(np.minimum(3 * loading, 1)))
    i = bridges.p_w / bridges.v[..., 0].conj()
    link = np.stack([i.real, i.imag, bridges.p_w / vdc_v, vdc_v, vdc_v**2], axis=-1)
    currents = np.zeros_like(bridges.v)
    currents[..., 0] = i
    return Cycle(currents, np.zeros_like(currents), link, np.full(len(v), np.inf))


def balanced(
    bridges: Bridges, orders: Array, z: Array, cycle: Cycle, rounds: int = _LATER_ROUNDS
) -> Cycle:
    """Improve a cycle. `z` is the network between them, over (lane, order, to, from)."""
    network_x = _stand_in(orders, z)
    stand_in = 1j * orders * network_x[..., None]
    beyond = z * (orders != 1)[:, None, None]  # the fundamental's drop is in the power flow already
    np.einsum("lokk->lko", beyond)[...] -= stand_in
    y = _CONDUCTING_SHARE / (1j * orders * (bridges.x_ohm + network_x)[..., None]) * (orders != 1)
    # Newton's step for a bridge of admittance y, held short where the network resonates with it.
    gain = beyond * y.mT[:, :, None]
    loop = gain + np.eye(z.shape[-1])
    step = np.linalg.solve(loop.conj().mT @ loop + 0.25 * gain.conj().mT @ gain, loop.conj().mT)
    rated_a = bridges.rated_s[..., None] * np.abs(bridges.v[..., :1])
    best = cycle = cycle._replace(error_pu=np.full(len(z), np.inf))
    is_new = ~cycle.added_v.any(axis=(1, 2), keepdims=True)
    cycle = cycle._replace(added_v=np.where(is_new, stand_in * cycle.i, cycle.added_v))
    mixer = _Anderson()
    for _ in range(rounds):
        i, link = _cycles(bridges, orders, z, network_x, cycle)
        change = _times(step, -_times(beyond, i) - cycle.added_v)
        error = (np.maximum(np.abs(change * y), np.abs(i - cycle.i)) / rated_a).max(axis=(1, 2))
        found = Cycle(i, cycle.added_v, link, error)
        is_better = (error < best.error_pu) & (best.error_pu > _SETTLED_PU)
        best = _chosen(is_better, found, best)
        if (best.error_pu <= _SETTLED_PU).all():
            break
        cycle = found._replace(added_v=mixer.next(cycle.added_v, change, 1 / np.abs(orders)))
    return best


class _Anderson:
    """Speeds up a fixed-point iteration, with the mix of its last steps that changes least."""

    def __init__(self) -> None:
        self._past: list[tuple[Array, Array]] = []

    def next(self, x: Array, change: Array, weights: Array) -> Array:
        now = [a.reshape(len(x), -1).copy().view(float) for a in (x + change, change * weights)]
        past, self._past = self._past, [*self._past[-_REMEMBERED:], (now[0], now[1])]
        if not past:
            return np.asarray(x + change)
        moves, slopes = (np.stack([now[k] - then[k] for then in past], axis=1) for k in range(2))
        normal = (slopes[:, None] * slopes[:, :, None]).sum(axis=-1)
        diagonal = np.einsum("lkk->lk", normal)
        diagonal += 1e-3 * diagonal + 1e-30
        shares = np.linalg.solve(normal, (slopes * now[1][:, None]).sum(axis=-1, keepdims=True))
        return np.asarray(now[0] - (shares * moves).sum(axis=1)).view(complex).reshape(x.shape)


def link_power(bridges: Bridges, z: Array, i: Array) -> Array:
    """Return what reaches the DC loads, of the fundamental's power."""
    harmonic_w = ((bridges.v - _times(z, i)) * i.conj()).real[..., 1:].sum(axis=-1)
    p_w = bridges.p_w + harmonic_w - bridges.r_ohm * (np.abs(i) ** 2).sum(axis=-1)
    least_w = _LEAST_LOAD_PU * bridges.rated_s * np.abs(bridges.v[..., 0]) ** 2
    return np.asarray(np.clip(p_w, least_w, least_w + 2 * bridges.p_w))


def _times(matrices: Array, vectors: Array) -> Array:
    return np.asarray((matrices.transpose(0, 2, 1, 3) * vectors.mT[:, None]).sum(axis=-1))


def _cycles(
    bridges: Bridges, orders: Array, z: Array, network_x: Array, cycle: Cycle
) -> tuple[Array, Array]:
    spectrum = np.zeros((*network_x.shape, _POINTS), complex)
    spectrum[..., orders] = bridges.v + cycle.added_v
    emf = np.fft.ifft(spectrum, norm="forward").reshape(-1, _POINTS)
    columns = (
        bridges.r_ohm,
        bridges.x_ohm + network_x,
        np.minimum(bridges.choke_ohm, _MOST_STORED_RAD / bridges.rated_s) / _ANGLE,
        np.minimum(bridges.capacitor_s, _MOST_STORED_RAD * bridges.rated_s) * 2 / _ANGLE,
        link_power(bridges, z, cycle.i),
        bridges.holds_power,
        math.sqrt(2) * np.abs(emf).max(axis=-1).reshape(network_x.shape) * _overshoot(bridges),
    )
    numbers = np.stack(columns, axis=-1).reshape(len(emf), -1)
    link, currents = cycle.link.copy(), np.empty_like(emf)
    _compiled_march()(emf, numbers, link.reshape(len(emf), -1), currents)
    i = np.fft.fft(currents, norm="forward")[:, orders]
    return i.reshape(cycle.i.shape), link


def _overshoot(bridges: Bridges) -> Array:
    """Return how far above the supply's peak a capacitor can be, which only its ripple allows."""
    load_s = bridges.p_w / np.abs(bridges.v[..., 0]) ** 2
    return np.asarray(1 + load_s / (bridges.capacitor_s + _LEAST_LOAD_PU * bridges.rated_s))
