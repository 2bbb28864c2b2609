"""A dense network for tables, and a 1D CNN and a BiLSTM for windows."""

from typing import TYPE_CHECKING

from pydantic import Field

from ..neural import TorchDiagnoser, TorchSettings

if TYPE_CHECKING:
    from torch import nn


class NeuralNetwork(TorchDiagnoser):
    """A dense network on a table's features, or on the statistics of each window."""

    is_traceable = True
    name = "neural_network"

    class Settings(TorchSettings):
        """What `--set` can change in this method."""

        width: int = Field(128, ge=1, le=4096)
        epochs: int = Field(40, ge=1)

    def build(self) -> "nn.Module":
        from .modules import dense

        return dense(self.spec, self.settings.width)


class _WaveSettings(TorchSettings):
    width: int = Field(48, ge=1, le=1024)


class Cnn(TorchDiagnoser):
    """A convolutional network on the samples of each window."""

    is_traceable = True
    name = "cnn"
    Settings = _WaveSettings

    def build(self) -> "nn.Module":
        from .modules import convolutional

        return convolutional(self.spec, self.settings.width)


class BiLstm(TorchDiagnoser):
    """A bidirectional long short-term memory (LSTM) network on each window."""

    is_traceable = True
    name = "bilstm"
    Settings = _WaveSettings

    def build(self) -> "nn.Module":
        from .modules import recurrent

        return recurrent(self.spec, self.settings.width)
