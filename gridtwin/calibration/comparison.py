"""A record and a run, reduced alike to one value each half cycle, and their difference."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..twin.core.arrays import Array
from ..twin.core.errors import InputError
from ..twin.core.signals import PHASE_WAVES

_FEWEST_FOR_A_PHASOR = 3
_FEWEST_BLOCKS = 4


class Trace:
    """One measured signal. A wave becomes RMS phasors, and anything else becomes means."""

    def __init__(self, signal: str, t_s: Array, values: Array, f_hz: float, tag: str = "") -> None:
        self.name = signal + tag
        self.signal, self.is_wave = signal, signal.partition(".")[2] in PHASE_WAVES
        blocks = np.floor(2 * f_hz * t_s + 1e-6).astype(int)
        is_kept = np.isfinite(values)
        counts = np.bincount(blocks[is_kept], minlength=blocks.max(initial=0) + 1)
        is_kept &= counts[blocks] >= max(_FEWEST_FOR_A_PHASOR * self.is_wave, counts.max() / 2)
        self.t_s = t_s[is_kept]
        self.blocks, self._starts, self._counts = np.unique(
            blocks[is_kept], return_index=True, return_counts=True
        )
        if len(self.blocks) < _FEWEST_BLOCKS:
            need = f", at {2 * _FEWEST_FOR_A_PHASOR * f_hz:g} samples a second or more"
            raise InputError(
                f"{self.name} needs at least two cycles of numbers{need * self.is_wave}"
            )
        self.rate_hz = 1 / float(np.median(np.diff(self.t_s)))
        self.block_s = self._mean(self.t_s)
        self._rotor = np.exp(-1j * math.tau * f_hz * self.t_s)
        self._leak = self._mean(self._rotor**2)
        self.measured = self.reduced(values[is_kept])

    def _mean(self, values: Array) -> Array:
        return np.asarray(np.add.reduceat(values, self._starts) / self._counts)

    def reduced(self, values: Array) -> Array:
        """Return each block's value, from samples at `t_s`."""
        if not self.is_wave:
            return self._mean(values)
        # Least squares, since a block seldom holds a whole number of samples.
        mean, leak = self._mean(values * self._rotor), self._leak
        return np.asarray(math.sqrt(2) * (mean - leak * mean.conj()) / (1 - np.abs(leak) ** 2))


class Mismatch(NamedTuple):
    """How far one simulated run lies from the record, signal by signal."""

    by_signal: dict[str, Array]  # in each signal's unit, with the common angle taken out
    angle: Array  # that angle less its trend, in deviations of its own noise


def mismatch(
    traces: list[Trace],
    run: Mapping[str, Array],
    deviations: Mapping[str, float],
    is_in_phase: bool,
) -> Mismatch:
    """Compare block by block.

    A record's own phase, and its steady drift, are no error, unless the run `is_in_phase` with it.
    """
    waves = [trace for trace in traces if trace.is_wave and not is_in_phase]
    size = 1 + max(trace.blocks[-1] for trace in traces)
    pull, weight, angle = np.zeros(size, complex), np.zeros(size), np.zeros(0)
    for trace in waves:
        scale = deviations[trace.name] ** -2
        pull[trace.blocks] += scale * trace.measured * run[trace.name].conj()
        weight[trace.blocks] += scale * np.abs(trace.measured) ** 2
    if waves:
        blocks = np.flatnonzero(weight)
        turn, root = np.unwrap(np.angle(pull[blocks])), np.sqrt(weight[blocks])
        trend = np.stack([root, root * blocks], axis=1)
        angle = root * turn - trend @ np.linalg.lstsq(trend, root * turn)[0]
    rotor = np.exp(1j * np.angle(pull))
    return Mismatch(
        {x.name: x.measured - run[x.name] * rotor[x.blocks] ** x.is_wave for x in traces}, angle
    )


def lead_angle(traces: list[Trace], run: Mapping[str, Array]) -> float:
    """Return the angle by which the record's waves lead the run's as it starts."""
    waves = [trace for trace in traces if trace.is_wave]
    volts = [trace for trace in waves if trace.signal.endswith("_v")]
    return float(np.angle(sum(np.vdot(run[x.name][:2], x.measured[:2]) for x in volts or waves)))
