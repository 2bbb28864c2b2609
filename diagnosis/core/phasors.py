"""Complex tensors as two real ones, since ONNX has no complex numbers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

_TINY = 1e-30  # keeps the slope of a size finite at zero


@dataclass(frozen=True)
class Phasor:
    """Phasors over any axes. A plain tensor or number beside one is real."""

    real: Tensor
    imag: Tensor

    def each(self, change: Callable[[Tensor], Tensor]) -> "Phasor":
        """Apply a real linear map, such as a change of shape."""
        return Phasor(change(self.real), change(self.imag))

    def __getitem__(self, index: Any) -> "Phasor":
        return self.each(lambda part: part[index])

    def __add__(self, other: "Phasor") -> "Phasor":
        return Phasor(self.real + other.real, self.imag + other.imag)

    def __sub__(self, other: "Phasor") -> "Phasor":
        return Phasor(self.real - other.real, self.imag - other.imag)

    def __mul__(self, other: "Phasor") -> "Phasor":
        a, b, c, d = self.real, self.imag, other.real, other.imag
        return Phasor(a * c - b * d, a * d + b * c)

    def __matmul__(self, other: "Phasor") -> "Phasor":
        a, b, c, d = self.real, self.imag, other.real, other.imag
        return Phasor(a @ c - b @ d, a @ d + b @ c)

    def __truediv__(self, size: Tensor) -> "Phasor":
        return self.each(lambda part: part / size)

    def __abs__(self) -> Tensor:
        return (self.real * self.real + self.imag * self.imag + _TINY).sqrt()

    def direction(self, faintest: float) -> "Phasor":
        """Return unit phasors, which fade where the size is no more than `faintest`."""
        return self / (abs(self) + faintest)

    def conj(self) -> "Phasor":
        return Phasor(self.real, -self.imag)

    def as_real(self) -> Tensor:
        """Return the two parts along a new last axis."""
        return torch.stack([self.real, self.imag], dim=-1)
