"""Windows that start at a rising zero crossing, and follow a grid that is off its frequency."""

import cmath
import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...twin.simd.jit import compiled, inlined

_LEAST_CYCLES = 4  # for a median, and for the drift to matter
_MOST_DEVIATION = 0.04


class _Cycles(NamedTuple):
    """A stretch's nominal cycles, or none if its window is too short to drift."""

    firsts: NDArray[np.intp]
    fits: NDArray[np.complex128]  # what gives each one's phasor, over (cycle, its sample)


def aligned_windows(
    signals: NDArray[Any], reference: NDArray[Any], first: NDArray[Any], window: int, cycle: float
) -> tuple[NDArray[np.float32], NDArray[np.intp]]:
    """Do `Spec.newest_windows`, with the phase taken from the start of `first`."""
    rows, channels, samples = signals.shape
    if not reference.shape == first.shape == (rows, samples) or samples < window + math.ceil(cycle):
        raise ValueError(f"windows of {window} cannot be aligned in signals of {signals.shape}")
    windows, starts = np.empty((rows, channels, window), np.float32), np.empty(rows, np.intp)
    signals, reference, first = (
        np.ascontiguousarray(x, np.float32) for x in (signals, reference, first)
    )
    _cut(
        signals,
        reference,
        first,
        cycle,
        _turns(cycle),
        *_cycles(samples, window, cycle),
        windows,
        starts,
    )
    return windows, starts


@cache
def _turns(cycle: float) -> NDArray[np.complex128]:
    """Return what gives the angle since a rising zero crossing, just after a stretch's first cycle.

    The fundamental's phase, unlike a change of sign, shrugs off noise and offsets.
    """
    return np.asarray(1j * np.exp(-1j * math.tau / cycle * np.arange(-math.ceil(cycle), 0)))


@cache
def _cycles(samples: int, window: int, cycle: float) -> _Cycles:
    can_drift = window >= _LEAST_CYCLES * cycle and cycle >= 3
    firsts = np.rint(np.arange((samples - 1) // cycle * can_drift) * cycle).astype(np.intp)
    angles = math.tau / cycle * (firsts[:, None] + np.arange(math.floor(cycle)))
    parts = np.linalg.pinv(np.stack([np.cos(angles), np.sin(angles), 1 + 0 * angles], axis=2))
    return _Cycles(firsts, parts[:, 0] - 1j * parts[:, 1])


@inlined
def _phasor(wave: Any, first: int, fit: Any) -> complex:
    real = imaginary = 0.0
    for k in range(len(fit)):
        value = wave[first + k] if math.isfinite(wave[first + k]) else 0.0
        real, imaginary = real + value * fit[k].real, imaginary + value * fit[k].imag
    return complex(real, imaginary)


@inlined
def _insert(ordered: Any, count: int, value: float) -> None:
    """Add to the first `count` values. Numba's own sort takes seconds to compile."""
    while count and ordered[count - 1] > value:
        ordered[count], count = ordered[count - 1], count - 1
    ordered[count] = value


@inlined
def _deviation(phasors: Any, angles: Any) -> float:
    """Return the frequency's share above nominal. A median sheds forged or disturbed cycles."""
    for k in range(len(phasors) - 1):
        _insert(angles, k, cmath.phase(phasors[k + 1] * phasors[k].conjugate()))
    return float(angles[(len(phasors) - 1) // 2]) / math.tau if len(phasors) else 0.0


@inlined
def _phase(phasors: Any, angles: Any, firsts: Any, cycle: float, deviation: float) -> float:
    """Return the usual angle at the first sample, once each cycle is turned back by its drift."""
    count, usual = len(phasors), 0j
    for k in range(count):
        middle = firsts[k] + (math.floor(cycle) - 1) / 2
        phasors[k] *= cmath.rect(1.0, -math.tau / cycle * deviation * middle)
        usual += phasors[k]
    for k in range(count):
        _insert(angles, k, cmath.phase(phasors[k] * usual.conjugate()))
    return cmath.phase(usual) + float(angles[count // 2] + angles[(count - 1) // 2]) / 2


@compiled
def _cut(
    signals: Any,
    reference: Any,
    first: Any,
    cycle: float,
    turns: Any,
    firsts: Any,
    fits: Any,
    windows: Any,
    starts: Any,
) -> None:
    """A window that would drift by over a sample skips or repeats a few, and so stays in phase."""
    (_, channels, window), samples, spare = windows.shape, signals.shape[2], len(turns)
    phasors, angles = np.empty(len(firsts), np.complex128), np.empty(len(firsts))
    for n in range(len(signals)):
        for k in range(len(firsts)):
            phasors[k] = _phasor(reference[n], firsts[k], fits[k])
        deviation = _deviation(phasors, angles)
        if not 1 / window < abs(deviation) < _MOST_DEVIATION:
            since = cmath.phase(_phasor(first[n], 0, turns)) % math.tau
            starts[n] = spare - round(since / math.tau * cycle) % spare
            for channel in range(channels):
                source, target = signals[n, channel, starts[n] :], windows[n, channel]
                for m in range(window):
                    target[m] = source[m]
            continue
        stride, phase = 1 / (1 + deviation), _phase(phasors, angles, firsts, cycle, deviation)
        period, latest = cycle * stride, samples - 1 - (window - 1) * stride
        start = latest - (latest + (phase / math.tau + 0.25) * period) % period
        for m in range(window):
            place = start + stride * m
            at = round(place % period if place < 0 else place)
            for channel in range(channels):
                windows[n, channel, m] = signals[n, channel, at]
        starts[n] = at - (window - 1)
