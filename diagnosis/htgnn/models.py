"""VSG-PI-HTGNN, and the baselines that share its features, classifier and training."""

from abc import abstractmethod
from itertools import pairwise
from typing import ClassVar

from pydantic import Field
from torch import Tensor, nn

from ...twin.scenario.fields import NonNegative, Positive
from .features import BASIC_FEATURES, GLOBAL_FEATURES, VSG_FEATURES, PhysicalFeatures
from .graph import BODY_WIDTH, Gcn, GraphSage, HeterogeneousGraph, NodeLstm
from .heads import HeadSettings, MultiTask, Parts, PerUnitCompress
from .nodes import NODES

_DENSE_WIDTHS = (BODY_WIDTH, 48, 32, 24)


class PaperSettings(HeadSettings):
    """The settings of training that the VSG-PI-HTGNN paper gives."""

    epochs: int = Field(150, ge=1)
    batch_size: int = Field(32, ge=4)  # batch normalisation needs two rows, in the last one too
    learning_rate: Positive = 4e-4
    weight_decay: NonNegative = 2e-4
    patience: int = Field(80, ge=1)
    trainer: str = "warm_restarts"
    auxiliary_weight: NonNegative = 0.25
    dropout: NonNegative = Field(0.3, lt=1)
    vsg_features: bool = True
    global_features: bool = True
    inertia_s: Positive = 1.0  # the converter's, for the swing equation's residual
    droop_pu: Positive = 0.01


class _PlainSettings(PaperSettings):
    vsg_features: bool = False
    global_features: bool = False


class _Columns(nn.Module):
    def __init__(self, kept: list[int]) -> None:
        super().__init__()
        self.kept = kept

    def forward(self, x: Tensor) -> Tensor:
        return x if len(self.kept) == x.shape[2] else x[:, :, self.kept]


class NodeClassifier(MultiTask):
    """Node features, a body, and three dense layers."""

    Settings: ClassVar[type[PaperSettings]] = PaperSettings

    @abstractmethod
    def body(self, features: int) -> nn.Module:
        """Return a module from (n, nodes, features) to (n, BODY_WIDTH)."""

    def parts(self) -> Parts:
        settings = self.settings
        is_kept = [True] * len(BASIC_FEATURES) + [settings.vsg_features] * len(VSG_FEATURES)
        is_kept += [settings.global_features] * len(GLOBAL_FEATURES)
        kept = [column for column, keep in enumerate(is_kept) if keep]
        features = PhysicalFeatures(self.spec, settings.inertia_s, settings.droop_pu)
        trunk = nn.Sequential(PerUnitCompress(NODES, len(kept)), self.body(len(kept)))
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


class Htgnn(NodeClassifier):
    """VSG-PI-HTGNN, the physics-informed heterogeneous temporal graph neural network."""

    name = "htgnn"

    class Settings(PaperSettings):
        """What `--set` can change in this method."""

        heterogeneous: bool = True
        learn_scales: bool = True

    def body(self, features: int) -> nn.Module:
        return HeterogeneousGraph(features, self.settings.heterogeneous, self.settings.learn_scales)


class PhyGcn(NodeClassifier):
    """A baseline: a plain graph convolutional network on the physics-informed features."""

    name = "phygcn"

    def body(self, features: int) -> nn.Module:
        return Gcn(features)


class GcnBaseline(PhyGcn):
    """A baseline: a graph convolutional network on the basic node features."""

    name = "gcn"
    Settings = _PlainSettings


class GraphSageBaseline(NodeClassifier):
    """A baseline: a GraphSAGE network on the basic node features."""

    name = "graphsage"
    Settings = _PlainSettings

    def body(self, features: int) -> nn.Module:
        return GraphSage(features)


class PhyLstm(NodeClassifier):
    """A baseline: a long short-term memory network on the physics-informed features."""

    name = "phy_lstm"

    def body(self, features: int) -> nn.Module:
        return NodeLstm(features)
