"""Phasors as a relay forms them, and a small network that treats the three phases alike."""

import numpy as np
import torch
from torch import Tensor, nn

from ...twin.core.phases import FORTESCUE
from ..core.phasors import Phasor
from .rows import CLASSES, POINTS, ROW_POINTS

# Of three phases: themselves, the lines between them, and the zero, positive and negative sequence.
_VIEWS = np.vstack(
    [
        np.eye(3),
        (np.eye(3) - np.roll(np.eye(3), 1, axis=1)) / np.sqrt(3),
        FORTESCUE,
    ]
)
_POSITIVE = 7
_FINE_PU = 0.05  # features are linear up to this, and logarithmic beyond
_LEAST_CHANGE_PU = 0.03
_FAINTEST_PU, _NO_ANGLE_PU = 0.002, 1e-6
_TINY = 1e-30
_SWAPPED = [CLASSES.index(x) for x in (CLASSES[0], "ag", "cg", "bg", "bc", "ab", "ca", "bcg",
                                       "abg", "cag", "abc", CLASSES[-1])]  # fmt: skip


def _fourier(first: int, order: int) -> np.ndarray:
    at = np.arange(ROW_POINTS)
    wave = np.exp(-2j * np.pi * order * at / POINTS) * ((first <= at) & (at < first + POINTS))
    return np.asarray(np.column_stack([wave.real, wave.imag]) * 2 / POINTS)


class Phasors(nn.Module):
    """Maps (row, channel, point) to features with phase a first, free of level and of angle."""

    fourier: Tensor
    views: Tensor
    size = 135

    def __init__(self) -> None:
        super().__init__()
        newest = ROW_POINTS - POINTS
        # The past cycle, the newest, the one half a cycle before it, and the newest's DC and 2nd.
        parts = [(0, 1), (newest, 1), (POINTS, 1), (newest, 0), (newest, 2)]
        fourier = np.hstack([_fourier(*part) for part in parts])
        views = np.kron(_VIEWS.real.T, np.eye(2)) + np.kron(_VIEWS.imag.T, [[0, 1], [-1, 0]])
        for name, values in (("fourier", fourier), ("views", views)):
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32), persistent=False)

    def of(self, x: Tensor) -> Phasor:
        """Return (row, voltage or current, part, view), in pu of the larger of then and now."""
        x = torch.unflatten(x, 1, (2, 3))
        x = x / (x.abs().amax(dim=(2, 3), keepdim=True) + _TINY)
        phases = torch.unflatten(x @ self.fourier, 3, (-1, 2)).transpose(2, 3)
        sizes = abs(Phasor(*phases[:, :, :2].unbind(-1)))
        level = sizes.square().mean(dim=3).amax(dim=2).sqrt() + 1e-3
        found = torch.unflatten(phases.flatten(3) @ self.views, 3, (-1, 2))
        return Phasor(*found.unbind(-1)) / level[:, :, None, None]

    def is_reversed(self, x: Tensor) -> Tensor:
        sizes = abs(self.of(x)[:, 0, :2]).sum(dim=1)
        return sizes[:, _POSITIVE + 1] > sizes[:, _POSITIVE]

    def forward(self, x: Tensor) -> Tensor:
        parts = self.of(x)
        past, now, earlier, offset, second = (parts[:, :, k] for k in range(5))
        # The two cycles lie an unknown angle apart, so the past is turned to fit the present.
        apart = (now[:, :1, :3] * past[:, :1, :3].conj()).each(lambda x: x.sum(2, keepdim=True))
        past = past * apart.direction(_NO_ANGLE_PU)
        frame = (past + now)[:, :1, _POSITIVE : _POSITIVE + 1].direction(_NO_ANGLE_PU).conj()
        change = now - past
        amount = abs(change[:, :, :3]).amax(dim=2, keepdim=True) + _LEAST_CHANGE_PU
        described = now, change, change / amount
        fine = [
            *map(abs, described),
            *((phasors[:, :, -3:] * frame).as_real() for phasors in described),
            abs(past[:, :, -3:]),
            (past[:, 1, _POSITIVE] * frame[:, 0, 0]).as_real(),
            (abs(now) - abs(past))[:, 0, :7],
            abs(now - earlier)[:, :, :3],
            abs(offset[:, 1, :3]),
            abs(second[:, 1, :3]),
        ]
        features = (torch.cat([part.flatten(1) for part in fine], dim=1) / _FINE_PU).asinh() / 2
        return torch.cat([features, *_faint(change[:, :, -3:], past[:, :, -3:], frame)], dim=1)


def _faint(change: Phasor, past: Phasor, frame: Phasor) -> list[Tensor]:
    """Return what a sensitive earth-fault relay compares, from (row, V or I, sequence).

    A faint fault shows in superimposed quantities by their angles, whatever their size. Doubling
    the residual current's angle makes it the same for either polarity of the transformers.
    """
    sizes = torch.cat([abs(change), abs(past[:, :, :1])], dim=2)
    way = change.direction(_FAINTEST_PU) * frame
    v_0, v_2, i_0, i_2 = way[:, 0, 0], way[:, 0, 2], way[:, 1, 0], way[:, 1, 2]
    angles = i_0 * i_0, v_0, i_2 * i_0.conj(), v_0 * i_0.conj(), v_2 * i_2.conj()
    return [(sizes.flatten(1) / _FAINTEST_PU).asinh() / 3 - 1, *(x.as_real() for x in angles)]


class PhaseSelector(nn.Module):
    """Asks of each phase in turn whether it is the odd one out, in either phase sequence."""

    turns: Tensor
    swap: Tensor
    swapped: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.phasors = Phasors()
        self.layers = nn.Sequential(
            nn.Linear(Phasors.size, width),
            nn.SiLU(),
            nn.Linear(width, width),
            nn.SiLU(),
            nn.Linear(width, 6),
        )
        turns = [
            (k + turn) % 3 + 3 * kind for turn in range(3) for kind in (0, 1) for k in range(3)
        ]
        orders = {"turns": turns, "swap": [0, 2, 1, 3, 5, 4], "swapped": _SWAPPED}
        for name, order in orders.items():
            self.register_buffer(name, torch.tensor(order), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        is_reversed = self.phasors.is_reversed(x)[:, None]
        x = torch.where(is_reversed[..., None], x[:, self.swap], x)
        features = self.phasors(x[:, self.turns].reshape(-1, 6, ROW_POINTS))
        scores = self.layers(features).reshape(-1, 3, 6)
        shared, own = scores[:, :, :3].mean(dim=1), scores[:, :, 3:].transpose(1, 2).flatten(1)
        logits = torch.cat([shared[:, :1], own, shared[:, 1:]], dim=1)
        return torch.where(is_reversed, logits[:, self.swapped], logits)
