"""Bodies that turn node features (n, 10, features) into one vector a window."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from ..data.spec import Spec
from .features import BASIC_FEATURES, GLOBAL_FEATURES, VSG_FEATURES, PhysicalFeatures
from .heads import Parts, PerUnitCompress
from .nodes import NODES, TYPE_OF_NODE, edges

WIDTHS = (96, 72, 48)
BODY_WIDTH = NODES * WIDTHS[-1]
_DENSE_WIDTHS = (BODY_WIDTH, 48, 32, 24)
_NEIGHBOUR_STEP = 0.5  # the paper's two coefficients, whose values its text does not give
_RESIDUAL = 0.3


class HeterogeneousGraph(nn.Module):
    """A projection for each node type, then three convolutions over the scaled relations.

    Without `is_typed`, all nodes are of one type and all edges of one relation.
    """

    edges: Tensor
    types: Tensor

    def __init__(self, features: int, is_typed: bool, learn_scales: bool) -> None:
        super().__init__()
        joined = edges() if is_typed else edges().amax(2, keepdim=True)
        self.register_buffer("edges", joined, persistent=False)
        self.register_buffer("types", torch.tensor(TYPE_OF_NODE) * is_typed, persistent=False)
        types, bound = int(self.types.max()) + 1, features**-0.5
        weights = torch.empty(types, features, features).uniform_(-bound, bound)
        self.type_weights = nn.Parameter(weights)
        self.type_biases = nn.Parameter(torch.zeros(types, 1, features))
        self.log_scales = nn.Parameter(torch.zeros(joined.shape[2]), requires_grad=learn_scales)
        self.layers = _layers(features)

    def propagation(self) -> Tensor:
        """Return each edge's share of all that enters its node, over (target, source)."""
        strengths = self.edges @ self.log_scales.exp()
        return strengths / strengths.sum(1, keepdim=True)

    def forward(self, x: Tensor) -> Tensor:
        weights = self.type_weights.index_select(0, self.types)
        biases = self.type_biases.index_select(0, self.types)
        nodes = torch.baddbmm(biases, x.transpose(0, 1), weights).relu()  # nodes first
        propagation = self.propagation()
        for layer in self.layers:
            own = layer(nodes)
            by_node = own.flatten(1)
            updated = torch.addmm(by_node, propagation, by_node, alpha=_NEIGHBOUR_STEP).relu()
            nodes = torch.add(updated.view_as(own), own, alpha=_RESIDUAL)
        return nodes.transpose(0, 1).flatten(1)


class Gcn(nn.Module):
    """Kipf and Welling's convolution on the same edges, with one kind of node and of edge."""

    propagation: Tensor

    def __init__(self, features: int) -> None:
        super().__init__()
        joined = edges().amax(2) + torch.eye(NODES)
        degree = joined.sum(1)
        self.register_buffer("propagation", joined / degree.outer(degree).sqrt(), persistent=False)
        self.layers = _layers(features)

    def forward(self, x: Tensor) -> Tensor:
        for layer in self.layers:
            x = layer(self.propagation @ x).relu()
        return x.flatten(1)


class GraphSage(nn.Module):
    """Each node beside the mean of its neighbours, which are too few to need sampling."""

    averaging: Tensor

    def __init__(self, features: int) -> None:
        super().__init__()
        joined = edges().amax(2)
        self.register_buffer("averaging", joined / joined.sum(1, keepdim=True), persistent=False)
        self.layers = _layers(features, inputs=2)

    def forward(self, x: Tensor) -> Tensor:
        for layer in self.layers:
            x = layer(torch.cat([x, self.averaging @ x], dim=2)).relu()
        return x.flatten(1)


class NodeLstm(nn.Module):
    """Reads the nodes one after another, with no graph."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(features, WIDTHS[-1], batch_first=True)

    def forward(self, x: Tensor) -> Tensor:
        states: Tensor = self.lstm(x)[0]
        return states.flatten(1)


def _layers(features: int, inputs: int = 1) -> nn.ModuleList:
    return nn.ModuleList(nn.Linear(inputs * a, b) for a, b in pairwise((features, *WIDTHS)))


class _Columns(nn.Module):
    def __init__(self, kept: list[int]) -> None:
        super().__init__()
        self.kept = kept

    def forward(self, x: Tensor) -> Tensor:
        return x if len(self.kept) == x.shape[2] else x[:, :, self.kept]


def node_parts(spec: Spec, settings: Any, body: Callable[[int], nn.Module]) -> Parts:
    """Return the chosen features, a body for that many, and three dense layers."""
    is_kept = [True] * len(BASIC_FEATURES) + [settings.vsg_features] * len(VSG_FEATURES)
    is_kept += [settings.global_features] * len(GLOBAL_FEATURES)
    kept = [column for column, keep in enumerate(is_kept) if keep]
    features = PhysicalFeatures(spec, settings.inertia_s, settings.droop_pu)
    trunk = nn.Sequential(PerUnitCompress(NODES, len(kept)), body(len(kept)))
    neck = nn.Sequential()
    for inputs, outputs in pairwise(_DENSE_WIDTHS):
        neck += nn.Sequential(
            nn.Linear(inputs, outputs),
            nn.BatchNorm1d(outputs),
            nn.ReLU(),
            nn.Dropout(settings.dropout),
        )
    chosen = nn.Sequential(features, _Columns(kept))
    return Parts(chosen, trunk, BODY_WIDTH, neck, _DENSE_WIDTHS[-1])
