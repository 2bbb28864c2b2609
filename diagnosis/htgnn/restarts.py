"""The paper's training: Adam with an L2 penalty, clipped, on a cosine that restarts."""

import math

import torch
from pydantic import Field
from torch import nn

from ...twin.core.errors import InputError
from ...twin.scenario.fields import Section
from ..training.loop import Trainer

_LOWEST_SHARE = 0.01  # of the first learning rate


class WarmRestarts(Trainer):
    """A trainer with Adam, whose learning rate follows a cosine that restarts."""

    largest_gradient = 1.5

    class Settings(Section):
        """What `--set` can change in this trainer."""

        period: int = Field(50, ge=1)  # epochs

    def optimisers(self, parameters: list[nn.Parameter]) -> list[torch.optim.Optimizer]:
        if self.model.settings.optimiser == "muon":
            raise InputError("the trainer warm_restarts is Adam's; muon needs trainer=plain")
        penalty = self.model.settings.weight_decay
        return [torch.optim.Adam(parameters, weight_decay=penalty, fused=True)]

    def learning_rate(self, done: float) -> float:
        phase = done * self.epochs / self.settings.period % 1
        shape = _LOWEST_SHARE + (1 - _LOWEST_SHARE) * (1 + math.cos(math.pi * phase)) / 2
        return float(self.model.settings.learning_rate * shape)
