"""The general recipe's method: a dense network on each sensor's offsets and harmonics."""

from typing import TYPE_CHECKING, Literal

from pydantic import Field

from ...twin.scenario.fields import Positive, Share
from ..neural import TorchDiagnoser, TorchSettings

if TYPE_CHECKING:
    from torch import Tensor

    from ..training.loop import TrainingBatch
    from .harmonic_layers import HarmonicLayers


class HarmonicNetwork(TorchDiagnoser):
    """A dense network on offsets and harmonics, which learns each fault on every phase."""

    is_traceable = True
    module: "HarmonicLayers"
    name = "harmonic_network"

    class Settings(TorchSettings):
        """What `--set` can change in this method."""

        width: int = Field(128, ge=1, le=4096)
        symmetric: bool = True  # whether windows are also learnt negated and with phases renamed
        noise_pu: Share = 0.01  # the most that is added to a window, anew in each epoch
        optimiser: Literal["adamw", "muon"] = "muon"
        epochs: int = Field(30, ge=1)
        batch_size: int = Field(256, ge=1)
        learning_rate: Positive = 0.01

    def build(self) -> "HarmonicLayers":
        from .harmonic_layers import HarmonicLayers

        return HarmonicLayers(self.spec, self.settings.width, self.settings.symmetric)

    def loss(self, batch: "TrainingBatch") -> "Tensor":
        if self.module.training:
            x, y = self.module.varied(batch["x"], batch["y"], self.settings.noise_pu)
            batch = batch | {"x": x, "y": y}
        return super().loss(batch)
