"""What fitted estimators compute, in torch, which is their way to ONNX.

Trees and votes jump where rounding crosses a limit, so these round where scikit-learn does, and
are otherwise in double precision.
"""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

Formula = Callable[[Tensor], Tensor]


class Tree(NamedTuple):
    """Arrays over the nodes. A row above the threshold goes right; a leaf's child is -1."""

    left: Any
    right: Any
    features: Any
    thresholds: Any
    values: Any  # over (node, value)

    @classmethod
    def of(cls, tree: Any, values: Any) -> "Tree":
        return cls(tree.children_left, tree.children_right, tree.feature, tree.threshold, values)

    @property
    def depth(self) -> int:
        nodes, depth = np.array([0]), 0
        while len(nodes := nodes[self.left[nodes] >= 0]):
            nodes, depth = np.concatenate([self.left[nodes], self.right[nodes]]), depth + 1
        return depth


def leaves(trees: Sequence[Tree]) -> Formula:
    """Map (row, feature) to the leaves' values, over (row, tree, value)."""
    roots, children = np.cumsum([0, *(len(tree.left) for tree in trees[:-1])]), []
    for root, tree in zip(roots, trees, strict=True):
        pairs = np.column_stack([tree.left, tree.right])  # a leaf becomes its own child
        children.append(root + np.where(pairs < 0, np.arange(len(pairs))[:, None], pairs))
    firsts, child_of = torch.tensor(roots), torch.tensor(np.concatenate(children).ravel())
    features = torch.tensor(np.concatenate([tree.features.clip(0) for tree in trees], dtype=int))
    thresholds = torch.tensor(np.concatenate([tree.thresholds for tree in trees], dtype=float))
    values = torch.tensor(np.concatenate([tree.values for tree in trees], dtype=float))
    depth = max(tree.depth for tree in trees)

    def formula(x: Tensor) -> Tensor:
        x, nodes = x.float().double(), firsts.expand(x.shape[0], -1)
        for _ in range(depth):
            is_right = x.gather(1, features[nodes]) > thresholds[nodes]
            nodes = child_of[2 * nodes + is_right.long()]
        return values[nodes]

    return formula


def standardised(scaler: Any, x: Tensor) -> Tensor:
    return (x - torch.tensor(scaler.mean_).float()) / torch.tensor(scaler.scale_).float()


def squared_distances(x: Tensor, points: Any) -> Tensor:
    x, points = x.double(), points.astype(float)
    lengths = (x * x).sum(dim=1, keepdim=True) + torch.tensor(np.square(points).sum(axis=1))
    return lengths - x @ torch.tensor(2 * points.T)


def kernels(machine: Any, x: Tensor) -> Tensor:
    """Return a support vector machine's Gaussian kernel, over (row, support vector)."""
    return (-float(machine._gamma) * squared_distances(x, machine.support_vectors_)).exp()


def margins(machine: Any, x: Tensor) -> Tensor:
    """Return each class's wins against the others, with ties broken as `SVC` breaks them."""
    count = len(machine.n_support_)
    owner, pairs = np.repeat(range(count), machine.n_support_), list(combinations(range(count), 2))
    # libsvm keeps, for each vector, its weights against the other classes in their order.
    own = [machine._dual_coef_[:, owner == k] for k in range(count)]
    parts = torch.split(kernels(machine, x), machine.n_support_.tolist(), dim=1)
    sums = torch.cat([part @ torch.tensor(w.T) for part, w in zip(parts, own, strict=True)], dim=1)
    firsts, seconds = np.array(pairs).T
    decisions = sums[:, torch.tensor(firsts * (count - 1) + seconds - 1)]
    decisions = decisions + sums[:, torch.tensor(seconds * (count - 1) + firsts)]
    decisions = decisions + torch.tensor(machine._intercept_)
    if count == 2:
        return torch.cat([decisions, -decisions], dim=1)
    signs = torch.tensor(np.eye(count)[firsts] - np.eye(count)[seconds])
    wins = torch.tensor(np.arange(count) * 1.0) + (decisions >= 0).double() @ signs
    totals = decisions @ signs
    return wins + totals / (3 * (totals.abs() + 1))


def neighbours_votes(voter: Any, x: Tensor) -> Tensor:
    """Return the classes' shares among the nearest rows, weighted by inverse distance."""
    squares, nearest = squared_distances(x, voter._fit_X).topk(voter.n_neighbors, largest=False)
    weights = 1 / squares.clamp(min=1e-24).sqrt()
    votes = torch.tensor(np.eye(len(voter.classes_)))[torch.tensor(voter._y).long()[nearest]]
    return (weights[..., None] * votes).sum(dim=1) / weights.sum(dim=1, keepdim=True)
