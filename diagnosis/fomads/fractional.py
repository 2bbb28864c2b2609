"""Fractional derivatives with a short memory, as causal filters. Weight k acts on x[n - k]."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.linalg import toeplitz
from scipy.special import binom
from torch import Tensor, nn

Weights = NDArray[np.float64]


def caputo(order: float, memory: int, step_s: float = 1.0) -> Weights:
    """Return the L1 scheme, which is exact for a signal that is straight between its samples."""
    on_differences = np.diff(np.arange(memory + 1.0) ** (1 - order))
    weights: Weights = np.convolve(on_differences, [1.0, -1.0])
    return weights / (math.gamma(2 - order) * math.pow(step_s, order))


def grunwald_letnikov(order: float, memory: int, step_s: float = 1.0) -> Weights:
    """Return the binomial series, cut off after `memory` steps."""
    k = np.arange(memory + 1)
    weights: Weights = (-1.0) ** k * binom(order, k) / step_s**order
    return weights


class Filters(nn.Module):
    """Maps (row, channel, sample) to (row, filter and channel, sample); the first sample holds."""

    bands: Tensor

    def __init__(self, filters: Sequence[Weights]) -> None:
        super().__init__()
        # As a product of blocks with a banded matrix, this is faster than a convolution.
        self.memory = len(filters[0]) - 1
        self.block = size = max(2 * self.memory, 20)
        bands = [toeplitz(np.pad(w[::-1], (0, size - 1)), np.zeros(size)) for w in filters]
        bands_array = np.array(bands, np.float32)
        self.register_buffer("bands", torch.from_numpy(bands_array), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        channels, samples = map(int, x.shape[1:])
        if missing := -samples % self.block:
            x = nn.functional.pad(x, (0, missing), "replicate")
        blocks = in_blocks(x, self.block, self.memory)
        filtered = torch.cat([blocks @ band for band in self.bands], dim=1)
        filtered = filtered.view(-1, len(self.bands) * channels, samples + missing)
        return filtered[..., :samples] if missing else filtered


def in_blocks(x: Tensor, size: int, before: int, after: int = 0) -> Tensor:
    """Cut (row, channel, sample) into blocks, each with some of its neighbours. The ends hold."""
    channels, samples = map(int, x.shape[1:])
    own = x.reshape(-1, channels, samples // size, size)
    first = own[:, :, :1, :1].expand(-1, -1, -1, before)
    parts = [torch.cat([first, own[..., -before:][:, :, :-1]], dim=2), own]
    if after:
        last = own[:, :, -1:, -1:].expand(-1, -1, -1, after)
        parts.append(torch.cat([own[..., :after][:, :, 1:], last], dim=2))
    return torch.cat(parts, dim=3)
