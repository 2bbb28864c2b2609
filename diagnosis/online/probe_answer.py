"""Whom a fault's trace followed in a round of probing.

The signs that were sent must explain the trace better than nearly all signs that might have been.
A forger who does not know them passes that randomisation test by chance alone, whatever it sends.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ...twin.core.arrays import Floats
from ...twin.core.phases import AXES
from .integrity import IA, VA, P, Q
from .probe_plan import drawn_signs

_TRACED, _OTHERS = (0, 2, -2, -1), (1,)  # orders of the current's space vector
_SETTLING_S = (0.12, 0.4)  # time constants of the inverter's recovery from the fault
_LAGS_S = np.array([0.01, 0.06, 0.12, 0.2])  # with which an inverter may follow
_DECOYS, _MOST_CHANCE = 500, 0.01
_CLEAR_LEAD = 3.0  # of the best inverter over the next, in log-likelihood
_LEAST_SHARE = 0.05  # of a nudge, in the trace; a faulted bridge returns 0.1 to 0.7


class Answer(NamedTuple):
    """With no place, the round was no proof of a fault. It may even have refuted one."""

    place: str = ""
    is_refuted: bool = False
    chance: float = 1.0  # that signs which were not sent would fit as well


class Sent(NamedTuple):
    """A round as it was sent."""

    inverters: Sequence[str]
    signs: Floats  # over (step, inverter)
    times_s: Floats  # at which each step reached the inverters, and the last ended
    sizes_va: Floats  # by inverter


def answer(sent: Sent, streams: Sequence[tuple[Floats, Floats]], f_hz: float) -> Answer:
    """`streams` has each sensor's times, and its received samples over (sample, column)."""
    starts_s = np.arange(sent.times_s[0], sent.times_s[-1], 1 / f_hz)[:-1]
    trace = np.hstack([_trace(t_s, samples, starts_s, f_hz) for t_s, samples in streams])
    if (is_whole := np.isfinite(trace).all(axis=1)).mean() < 0.5:
        return Answer()
    odds, sizes, errors = _evidence(sent, trace[is_whole], starts_s[is_whole] + 0.5 / f_hz)
    best, own = int(odds[0].argmax()), np.sort(odds[0])
    chance = float((odds.max(axis=1) >= own[-1]).mean())
    is_clear = (own[-1] - own[:-1] > _CLEAR_LEAD).all()
    if chance <= _MOST_CHANCE and is_clear and sizes[best] > _LEAST_SHARE:
        return Answer(sent.inverters[best], False, chance)
    return Answer("", bool((sizes + errors < 2 * _LEAST_SHARE).all()), chance)


@cache
def _decoys(inverters: int) -> Floats:
    rng = np.random.default_rng(0)
    return np.concatenate([drawn_signs(rng, _DECOYS // 10, inverters) for _ in range(10)])


def _evidence(sent: Sent, trace: Any, t_s: Floats) -> tuple[Floats, Floats, Floats]:
    """Fit each order of the trace by a drift and one inverter's lagged signs.

    Return the gain in log-likelihood over (signs, inverter), with the true signs first. Then, by
    inverter, how much of its nudge the trace returns, and the standard error of that.
    """
    ages_s = t_s - t_s[0]
    drift = np.column_stack([ages_s**0, ages_s, *(np.exp(-ages_s / x) for x in _SETTLING_S)])
    rest = np.eye(len(t_s)) - drift @ np.linalg.pinv(drift)
    since_s = (t_s[:, None] - sent.times_s).clip(0)
    steps = rest @ np.diff(np.exp(-since_s / _LAGS_S[:, None, None]))  # (lag, cycle, step)
    signs = np.concatenate([sent.signs[None], _decoys(len(sent.inverters))]).transpose(0, 2, 1)
    trace = rest @ trace
    totals = np.square(np.abs(trace)).sum(axis=0) + 1e-9
    squares = ((signs @ (steps.mT @ steps)[:, None]) * signs).sum(axis=3, keepdims=True) + 1e-9
    fitted = np.square(np.abs(signs @ (steps.mT @ trace)[:, None])) / squares
    odds = -len(t_s) * np.log1p(-np.minimum(fitted / totals, 1 - 1e-9)).sum(axis=3)
    own = odds[:, 0].argmax(axis=0), 0, np.arange(len(sent.inverters))
    left, scale = (totals - fitted[own]).sum(axis=1), squares[own][:, 0] * sent.sizes_va**2
    sizes = np.sqrt(fitted[own].sum(axis=1) / scale)
    errors = np.sqrt(left.clip(0) / len(t_s) / scale)
    return odds.max(axis=0), sizes, errors


def _trace(t_s: Floats, samples: Floats, starts_s: Floats, f_hz: float) -> Any:
    """Return what a lost half-wave adds to each cycle's currents, as volt-amperes."""
    length = int(1 / (t_s[1] - t_s[0]) / f_hz + 1e-6)
    at = (np.searchsorted(t_s, starts_s)[:, None] + np.arange(length)).clip(max=len(t_s) - 1)
    v, i = (samples[at, a : a + 3] @ AXES for a in (VA, IA))
    trace = np.full((len(at), len(_TRACED)), np.nan, complex)
    if (is_whole := np.isfinite(v + i).all(axis=1)).sum() > len(at) / 2:
        v, i, times_s = v[is_whole], i[is_whole], t_s[at[is_whole]]
        nominal = 2 * np.pi * f_hz * times_s
        phases = np.unwrap(np.angle((v * np.exp(-1j * nominal)).mean(axis=1)))
        angle = nominal + np.polynomial.Polynomial.fit(times_s.mean(axis=1), phases, 5)(times_s)
        fit = np.linalg.pinv(np.exp(1j * angle[..., None] * np.array(_TRACED + _OTHERS)))
        # P and Q hold the same currents, with noise of their own.
        powers = (samples[at[is_whole], P] - 1j * samples[at[is_whole], Q]) * np.exp(1j * angle)
        both = np.stack([i * np.abs(v).mean() / 1.5, *[powers] * int(np.isfinite(powers).all())], 2)
        found = fit[:, : len(_TRACED)] @ both
        weights = 1 / (np.square(np.abs(np.diff(found, 2, axis=0))).mean(axis=(0, 1)) + 1e-9)
        trace[is_whole] = found @ weights / weights.sum()
    return trace
