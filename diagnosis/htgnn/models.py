"""VSG-PI-HTGNN, the baselines that share its features and training, and the phasor network."""

from abc import abstractmethod
from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from ...twin.scenario.fields import NonNegative, Positive
from .multi_task import HeadSettings, MultiTask

if TYPE_CHECKING:
    from torch import nn

    from .heads import Parts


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


class NodeClassifier(MultiTask):
    """Node features, a body, and three dense layers."""

    Settings: ClassVar[type[PaperSettings]] = PaperSettings

    @abstractmethod
    def body(self, features: int) -> "nn.Module":
        """Return a module from (n, nodes, features) to (n, BODY_WIDTH)."""

    def parts(self) -> "Parts":
        from .graph import node_parts

        return node_parts(self.spec, self.settings, self.body)


class Htgnn(NodeClassifier):
    """VSG-PI-HTGNN, the physics-informed heterogeneous temporal graph neural network."""

    name = "htgnn"

    class Settings(PaperSettings):
        """What `--set` can change in this method."""

        heterogeneous: bool = True
        learn_scales: bool = True

    def body(self, features: int) -> "nn.Module":
        from .graph import HeterogeneousGraph

        return HeterogeneousGraph(features, self.settings.heterogeneous, self.settings.learn_scales)


class PhyGcn(NodeClassifier):
    """A baseline: a plain graph convolutional network on the physics-informed features."""

    name = "phygcn"

    def body(self, features: int) -> "nn.Module":
        from .graph import Gcn

        return Gcn(features)


class GcnBaseline(PhyGcn):
    """A baseline: a graph convolutional network on the basic node features."""

    name = "gcn"
    Settings = _PlainSettings


class GraphSageBaseline(NodeClassifier):
    """A baseline: a GraphSAGE network on the basic node features."""

    name = "graphsage"
    Settings = _PlainSettings

    def body(self, features: int) -> "nn.Module":
        from .graph import GraphSage

        return GraphSage(features)


class PhyLstm(NodeClassifier):
    """A baseline: a long short-term memory network on the physics-informed features."""

    name = "phy_lstm"

    def body(self, features: int) -> "nn.Module":
        from .graph import NodeLstm

        return NodeLstm(features)


class PhasorNet(MultiTask):
    """A dense network on sequence phasors, turned so that the faulted phase does not matter."""

    name = "phasor_net"

    class Settings(HeadSettings):
        """What `--set` can change in this method."""

        epochs: int = Field(150, ge=1)
        patience: int = Field(150, ge=1)
        batch_size: int = Field(128, ge=1)
        learning_rate: Positive = 5e-3
        weight_decay: NonNegative = 0.05
        width: int = Field(128, ge=1, le=4096)
        dropout: NonNegative = Field(0.3, lt=1)

    def parts(self) -> "Parts":
        from .phasor_net import phasor_parts

        return phasor_parts(self.spec, self.settings.width, self.settings.dropout)
