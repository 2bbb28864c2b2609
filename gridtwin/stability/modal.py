"""A plant's modes, with their damping, their frequency and the states that take part."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ..twin.core.arrays import Array, Floats, Integers
from ..twin.core.progress import Progress
from .cycle_map import PASSED
from .floquet import Linearised, linearised
from .growth import Runaway, RunawayError
from .naming import name_of
from .point import Point
from .slots import Role
from .states import States
from .unfolding import PARTS, WATCHED, unfolded

NEUTRAL_PER_S = 0.01  # a mode as slow as this is a conserved quantity, not a motion
_UNSEEN = 1e-5  # of a mode's largest state
_LEAST_DEVICE_SHARE = 0.05
_LEAST_NAMED_SHARE, _MOST_NAMED = 0.02, 8
_REAL_BELOW_HZ = 1e-6


class Mode(NamedTuple):
    """One real eigenvalue, or one of a pair."""

    real_per_s: float
    f_hz: float
    damping_pu: float
    frame: str  # in which `f_hz` is seen: dq, or abc for a mode of the passive network
    states: dict[str, float]  # each one's share of the participation, largest first

    @property
    def leader(self) -> str:
        return next(iter(self.states))

    @property
    def is_growing(self) -> bool:
        return self.real_per_s > NEUTRAL_PER_S


class Spectrum(NamedTuple):
    """Modes with the least stable first, and what a reader should know of them."""

    modes: list[Mode]
    notes: list[str]
    fastest_per_s: float = math.inf  # of the decays that are listed

    @property
    def is_stable(self) -> bool:
        return not any(mode.is_growing for mode in self.modes)


def spectrum_of(point: Point, progress: Progress | None = None) -> Spectrum:
    modes, notes, fastest = list[Mode](), list(point.notes), math.inf
    for island in point.islands():
        try:
            linear = linearised(point, island, progress)
            modes += modes_of(linear)
            notes += linear.cycle_map.point.notes
            fastest = min(fastest, linear.fastest_per_s)
        except RunawayError as error:
            modes.append(_rough_mode(point, error.states, error.runaway))
            notes.append(f"Only one of an island's modes is listed, because {error}.")
    return Spectrum(least_stable_first(modes), notes, fastest)


def least_stable_first(modes: Iterable[Mode]) -> list[Mode]:
    return sorted(modes, key=lambda mode: -mode.real_per_s)


def notes_of(spectra: Collection[Spectrum]) -> list[str]:
    notes = list(dict.fromkeys(note for spectrum in spectra for note in spectrum.notes))
    fastest = min(spectrum.fastest_per_s for spectrum in spectra)
    left_out = f"Modes that decay faster than {fastest:.0f}/s are not listed."
    return notes + [left_out] * math.isfinite(fastest)


def modes_of(linear: Linearised) -> Iterator[Mode]:
    point, states = linear.cycle_map.point, linear.cycle_map.states
    highest = math.tau * PASSED / point.model.step_s
    if linear.runaway and linear.runaway.s.imag > highest:
        yield _rough_mode(point, states, linear.runaway)
    if not len(chosen := _motions(linear)):
        return
    firsts, members = _quantities(point, states)
    shares = np.zeros((len(firsts), len(chosen)), complex)
    np.add.at(shares, members, linear.right[:, chosen] * linear.left[chosen].T)
    shares, roles = np.abs(shares.T), states.roles[firsts]
    is_dq = shares[:, roles > Role.CIRCUIT].sum(axis=1) > _LEAST_DEVICE_SHARE
    shares = shares / shares.sum(axis=1, keepdims=True)

    can_show = np.where(is_dq[:, None], roles > Role.CIRCUIT, roles == Role.CIRCUIT)
    weights = shares * (can_show & (roles < Role.SAMPLED))
    leading = np.argsort(-weights, axis=1)[:, :WATCHED]
    parts = np.minimum(firsts[leading][..., None] + np.arange(PARTS), len(members) - 1)
    is_own = (members[parts] == leading[..., None]) & (states.roles[parts] < Role.SAMPLED)
    weights = np.take_along_axis(weights, leading, axis=1)
    eigenvalues = unfolded(linear, chosen, np.where(is_own, parts, -1), weights, is_dq)
    for s, own, in_dq in zip(eigenvalues, shares, is_dq, strict=True):
        if s.imag <= highest:
            yield _mode(s, "dq" if in_dq else "abc", _named(point, states.slots[firsts], own))


def _motions(linear: Linearised) -> Integers:
    """Leave out each pair's second, the reference angle, and whatever only keeps count."""
    multipliers, size = linear.multipliers, np.abs(linear.right)
    is_neutral = np.abs(multipliers - 1) < NEUTRAL_PER_S * linear.cycle_map.period_s
    in_circuit = size[linear.cycle_map.states.roles == Role.CIRCUIT].max(axis=0, initial=0)
    is_count = linear.is_slow & (in_circuit < _UNSEEN * size.max(axis=0, initial=0))
    chosen = np.flatnonzero((multipliers.imag >= 0) & ~is_neutral & ~is_count)
    return np.asarray(chosen[chosen != linear.reference])


def _quantities(point: Point, states: States) -> tuple[Integers, Integers]:
    """Return each quantity's first state, and each state's quantity."""
    quantities = point.slots.quantity[states.slots]
    _, firsts, members = np.unique(quantities, return_index=True, return_inverse=True)
    return firsts, members


def _named(point: Point, slots: Integers, shares: Floats) -> dict[str, float]:
    named: dict[str, float] = defaultdict(float)
    for rank, k in enumerate(np.argsort(-shares)[:_MOST_NAMED]):
        if not rank or shares[k] >= _LEAST_NAMED_SHARE:
            named[name_of(point, slots[k])] += float(shares[k])
    ranked = sorted(named.items(), key=lambda item: -item[1])
    return {name: round(share, 3) for name, share in ranked}


def _rough_mode(point: Point, states: States, runaway: Runaway) -> Mode:
    firsts, members = _quantities(point, states)
    shares: Array = np.bincount(members, runaway.shape**2)
    frame = "abc" if states.roles[runaway.shape.argmax()] == Role.CIRCUIT else "dq"
    return _mode(runaway.s, frame, _named(point, states.slots[firsts], shares / shares.sum()))


def _mode(s: complex, frame: str, states: dict[str, float]) -> Mode:
    f_hz = float(s.imag / math.tau)
    return Mode(
        float(s.real), f_hz * (f_hz > _REAL_BELOW_HZ), float(-s.real / abs(s)), frame, states
    )
