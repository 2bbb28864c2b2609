"""Muon in single precision. Torch's own uses bfloat16, which most processors only emulate."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor

_MOMENTUM = 0.9
_QUINTIC, _ITERATIONS = (3.4445, -4.775, 2.0315), 5  # of Newton and Schulz, as Muon's authors tuned
_RMS_OF_ADAM = 0.2  # so that one learning rate suits both


def orthogonalised(matrix: Tensor) -> Tensor:
    """Return the matrix with its singular values brought near one."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    x, (a, b, c) = matrix / (matrix.square().sum().sqrt() + 1e-7), _QUINTIC
    for _ in range(_ITERATIONS):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


class Muon(torch.optim.Optimizer):
    """Steps each matrix along its orthogonalised Nesterov momentum."""

    def __init__(self, matrices: Iterable[Tensor], weight_decay: float) -> None:
        super().__init__(matrices, {"lr": 0.0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for matrix in (x for x in group["params"] if x.grad is not None):
            mean = self.state[matrix].setdefault("mean", torch.zeros_like(matrix))
            mean.lerp_(matrix.grad, 1 - _MOMENTUM)
            direction = orthogonalised(matrix.grad.lerp(mean, _MOMENTUM))
            matrix.mul_(1 - group["lr"] * group["weight_decay"])
            matrix.sub_(direction, alpha=group["lr"] * _RMS_OF_ADAM * math.sqrt(max(matrix.shape)))
