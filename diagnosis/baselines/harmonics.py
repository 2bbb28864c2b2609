"""The offsets and low harmonics of a window's channels, over a few stretches of its cycles."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ...twin.core.errors import InputError
from ...twin.core.phases import AXES
from ...twin.core.signals import CURRENTS, PHASE_WAVES, VOLTAGES
from ..data.channels import quantity_of, sensor_of
from ..data.spec import Spec

_ORDERS = 4  # an open switch leaves an offset and even orders, and a healthy plant odd ones
_FITTED_ORDERS = 7  # or these would leak into the others, where a cycle is not whole samples
_MEMORY = 0.1  # the oldest cycle's weight in the reference, which then outlives a bolted fault
_FAINTEST_PU = 1e-4


class Harmonics(nn.Module):
    """Maps (row, channel, sample) to (row, channel, `size`), per unit of full scale.

    The newest cycles show a fault soon, the whole window sheds noise, and the oldest cycle tells
    what has changed. Angles count from the positive sequence of the channel's own sensor, in the
    same stretch, so they hold off the nominal frequency too.
    """

    scales: Tensor
    fits: Tensor
    references: Tensor
    cycle_fit: Tensor
    cycle_waves: Tensor

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        cycle, window = spec.samples_per_cycle, spec.window
        if spec.features or not any(quantity_of(x) in PHASE_WAVES for x in spec.channels):
            raise InputError("this method needs windows of phase voltages or currents")
        one = min(round(cycle), window)
        three = min(round(3 * cycle), window)
        second = max(window - 2 * one, 0)
        stretches = [(0, one), (second, one), (window - one, one), (window - three, three)]
        stretches.append((0, window))
        waves = _waves(window, cycle)
        fits = [_fit(waves, *stretch, one)[: 1 + 2 * _ORDERS] for stretch in stretches]
        parts = {
            "scales": np.array([[spec.full_scale.get(name) or 1.0] for name in spec.channels]),
            "fits": np.concatenate(fits).T,
            "references": _references(spec.channels),
            "cycle_fit": _fit(waves[:one], 0, one, one).T,
            "cycle_waves": waves[:one].T,
        }
        for name, values in parts.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32), persistent=False)
        self.cycle, self.size = one, len(stretches) * (3 + 2 * _ORDERS) + 2

    def forward(self, x: Tensor) -> Tensor:
        x = x / self.scales
        fitted = torch.unflatten(x @ self.fits, 2, (-1, 1 + 2 * _ORDERS))
        offset, real, imaginary = fitted[..., 0], fitted[..., 1::2], fitted[..., 2::2]
        reference = self.references @ torch.cat([real[..., 0], imaginary[..., 0]], dim=1)
        cos, sin = (reference + _MEMORY * reference[..., :1]).chunk(2, dim=1)
        length = _length(cos, sin)
        cos, sin = cos / length, sin / length
        found, turn = [offset], (cos, sin)
        for k in range(_ORDERS):
            a, b, (c, s) = real[..., k], imaginary[..., k], turn
            found += [a * c + b * s, b * c - a * s, *([_length(a, b)] if k < 2 else [])]
            turn = c * cos - s * sin, s * cos + c * sin
        ends = torch.stack([x[..., : self.cycle], x[..., -self.cycle :]], dim=2)
        left = ends - ends @ self.cycle_fit @ self.cycle_waves  # noise, or a transient
        return torch.cat([*found, (left.square().mean(dim=3) + _FAINTEST_PU**2).sqrt()], dim=2)


def _length(a: Tensor, b: Tensor) -> Tensor:
    return (a * a + b * b + _FAINTEST_PU**2).sqrt()


def _waves(samples: int, cycle: float) -> Any:
    """Return, over (sample, wave), what an offset and each phasor's two parts stand for."""
    orders = np.arange(1, _FITTED_ORDERS + 1)
    angles = np.outer(np.arange(samples) * math.tau / cycle, orders)
    pairs = np.stack([np.cos(angles), -np.sin(angles)], axis=2) * (2 * orders < cycle)[:, None]
    return np.column_stack([np.ones(samples), pairs.reshape(samples, -1)])


def _fit(waves: Any, first: int, length: int, cycle: int) -> Any:
    """Return the least-squares fit of the waves to a stretch, over (wave, sample).

    A longer stretch fades in and out over a cycle. Its offset and even orders then take almost
    nothing from a fundamental that is off its frequency, or that drifts.
    """
    weights = np.zeros(len(waves))
    fade = np.ones(max(min(cycle, length - cycle), 1))
    weights[first : first + length] = np.convolve(np.ones(length - len(fade) + 1), fade) ** 0.5
    return np.linalg.pinv(waves * weights[:, None], rcond=1e-3) * weights


def _references(channels: tuple[str, ...]) -> Any:
    """Return the real matrix that takes the channels' fundamentals to each one's reference.

    That is its sensor's voltage, or failing that the first voltage, or the first current.
    """
    sensors = np.array(list(map(sensor_of, channels)))
    turns = [
        np.array([AXES[waves.index(x)] if x in waves else 0 for x in names])
        for names in [list(map(quantity_of, channels))]
        for waves in (VOLTAGES, CURRENTS)
    ]
    turn = turns[0] if turns[0].any() else turns[1]
    leads = np.where(np.isin(sensors, sensors[turn != 0]), sensors, sensors[turn != 0][0])
    mix = (leads[:, None] == sensors) * turn
    return np.block([[mix.real, -mix.imag], [mix.imag, mix.real]])
