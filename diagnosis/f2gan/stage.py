"""A one-class detector with its scaling and its threshold."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ...twin.core.arrays import Floats
from ...twin.core.progress import Progress
from ..data.spec import Floats32
from .detectors import Detector, Lesson

if TYPE_CHECKING:
    from ..data.dataset import Dataset

_SURE_LOGIT = 7.0  # of the median real row
_FEWEST_HELD_OUT = 20
_FEWEST_BELOW = 3


class DetectorStage:
    """A detector of forged rows, with the scaling and the threshold that it has learnt."""

    def __init__(self, detector: Detector) -> None:
        self.detector = detector

    def learn(
        self,
        train: "Dataset",
        held_out: "Dataset",
        passes: float | None,
        seed: int,
        progress: Progress,
    ) -> None:
        """Set the threshold so that a share of held-out real rows `passes`; with None, at zero."""
        x = train.x.astype(float)
        self.mean, self.deviation = x.mean(0), np.where(np.ptp(x, axis=0) > 0, x.std(0), 1.0)
        self.detector.restore(self.detector.learn(Lesson(self._scaled(x), train.y, seed, progress)))
        self.threshold, self.slope = 0.0, 1.0
        if passes is not None:
            scores = self.margin((held_out if len(held_out) >= _FEWEST_HELD_OUT else train).x)
            self.threshold = _low_quantile(scores, 1 - passes) - 1e-6
            self.slope = _SURE_LOGIT / (float(np.median(scores)) - self.threshold)

    def margin(self, x: Floats32) -> Floats:
        """Return a logit that is positive for the rows that pass."""
        return (self.detector.score(self._scaled(x)) - self.threshold) * self.slope

    def _scaled(self, x: Floats32 | Floats) -> Floats:
        return np.asarray((x - self.mean) / self.deviation)

    def state(self) -> dict[str, Any]:
        scaling = np.stack([self.mean, self.deviation])
        rule = np.array([self.threshold, self.slope])
        return {"scaling": scaling, "rule": rule} | self.detector.parts

    def restore(self, state: dict[str, Any]) -> None:
        self.mean, self.deviation = state.pop("scaling")
        self.threshold, self.slope = state.pop("rule")
        self.detector.restore(state)


def _low_quantile(scores: Floats, share: float) -> float:
    """A share that only a row or two would decide is found by extending an exponential tail."""
    if share * len(scores) >= _FEWEST_BELOW:
        return float(np.quantile(scores, share))
    low, higher = np.quantile(scores, [0.05, 0.25])
    return float(low - (higher - low) * max(np.log(0.05 / share) / np.log(0.25 / 0.05), 0))
