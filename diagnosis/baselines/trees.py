"""Fitted decision trees as a torch module, which is the way to ONNX."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn


class Trees(nn.Module):
    """Maps (row, feature) to the trees' mean probabilities. A leaf is its own child."""

    roots: Tensor
    children_of: Tensor
    features: Tensor
    thresholds: Tensor
    values: Tensor

    def __init__(self, trees: Sequence[Any]) -> None:
        super().__init__()
        self.depth = max(tree.max_depth for tree in trees)
        roots, children = np.cumsum([0, *(tree.node_count for tree in trees[:-1])]), []
        for root, tree in zip(roots, trees, strict=True):
            pairs = np.column_stack([tree.children_left, tree.children_right])
            children.append(root + np.where(pairs < 0, np.arange(len(pairs))[:, None], pairs))
        parts = {
            "roots": roots,
            "children_of": np.concatenate(children).ravel(),
            "features": np.concatenate([tree.feature.clip(0) for tree in trees]),
            "thresholds": np.concatenate([tree.threshold for tree in trees]),
            "values": np.concatenate([tree.value[:, 0] for tree in trees]).astype(np.float32),
        }
        for name, values in parts.items():
            self.register_buffer(name, torch.from_numpy(values))

    def forward(self, x: Tensor) -> Tensor:
        x, nodes = x.double(), self.roots.expand(x.shape[0], -1)
        for _ in range(self.depth):
            is_right = x.gather(1, self.features[nodes]) > self.thresholds[nodes]
            nodes = self.children_of[2 * nodes + is_right.long()]
        return self.values[nodes].mean(dim=1)


class Votes(nn.Module):
    """Gives the logits of all classes, from the probabilities of those that training held."""

    places: Tensor
    unseen: Tensor

    def __init__(self, seen: Any, classes: int, least: float, never: float) -> None:
        super().__init__()
        self.least = least
        self.register_buffer("places", torch.eye(classes)[torch.from_numpy(seen)])
        self.register_buffer("unseen", never * (1 - self.places.sum(dim=0)))

    def forward(self, proba: Tensor) -> Tensor:
        return (proba + self.least).log() @ self.places + self.unseen
