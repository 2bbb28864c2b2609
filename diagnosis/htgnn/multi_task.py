"""Diagnosers that name the fault, and also estimate its position and severity."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, cast

from numpy.typing import ArrayLike

from ...twin.scenario.fields import NonNegative
from ..core.diagnoser import Scores
from ..data.spec import Floats32
from ..neural import TorchDiagnoser, TorchSettings
from . import TARGETS, blind_spots

if TYPE_CHECKING:
    from torch import Tensor

    from ..core.layers import Pipeline
    from ..data.dataset import Dataset
    from ..training.loop import TrainingBatch
    from .heads import Heads, Parts


class HeadSettings(TorchSettings):
    """The settings of training, and the weights of the further heads' losses."""

    auxiliary_weight: NonNegative = 0.0
    target_weight: NonNegative = 5.0  # of position and severity; 0 leaves them out


class MultiTask(TorchDiagnoser):
    """A diagnoser that names the fault, and also estimates its position and severity."""

    Settings: ClassVar[type[HeadSettings]] = HeadSettings
    is_traceable = True
    module: "Pipeline"
    silence = blind_spots.REASON
    set_names: ClassVar[dict[str, str]] = {blind_spots.LOST_SOURCE: blind_spots.ANY_LOST_SOURCE}

    @abstractmethod
    def parts(self) -> "Parts":
        """Return the untrained modules that lead up to the heads."""

    def build(self) -> "Pipeline":
        from ..core.layers import Pipeline
        from .heads import Heads

        parts = self.parts()
        return Pipeline(parts.features, Heads(parts, len(self.spec.classes)))

    @property
    def heads(self) -> "Heads":
        return cast("Heads", self.module.network)

    def prepare(self, train: "Dataset") -> None:
        super().prepare(train)
        if self.settings.target_weight:
            for column, name in enumerate(TARGETS):
                if name in train.rows:
                    self.heads.has_target[train.y[train.rows[name].notna()], column] = True

    def loss(self, batch: "TrainingBatch") -> "Tensor":
        weights = self.settings.auxiliary_weight, self.settings.target_weight
        return self.heads.loss(self.features(batch), batch, *weights)

    def are_blind(self, x: Floats32, proba: Scores, lanes: Any, memory: Any) -> Any:
        """Say which of an observer's looks must not count; `memory` has a number for each lane."""
        return blind_spots.are_blind(self.spec, x, proba, lanes, memory)

    def embed(self, x: ArrayLike) -> Scores:
        from ..core.layers import in_parts

        heads, features = self.heads, self.module.features
        return in_parts(lambda x: heads.neck(heads.trunk(features(x))), self.checked(x)).numpy()

    def predict_targets(self, x: ArrayLike) -> dict[str, Scores]:
        """An estimate is NaN where the likeliest class has no such quantity."""
        from ..core.layers import in_parts

        heads, features = self.heads, self.module.features
        estimates = in_parts(lambda x: heads.estimates(features(x)), self.checked(x)).numpy()
        return {
            name: column.clip(0, 1) if name.endswith("_pu") else column
            for name, column, classes in zip(TARGETS, estimates.T, heads.has_target.T, strict=True)
            if classes.any()
        }
