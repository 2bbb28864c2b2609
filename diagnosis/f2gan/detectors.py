"""One-class detectors. Each learns from real rows alone, and scores a real row higher.

Torch and scikit-learn are imported where they are used, since a stored model needs neither.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...twin.core.arrays import Floats
from ...twin.core.progress import Progress
from ..core.graph import NODES, Graph
from .settings import GanSettings

_LEAST_VARIANCE = 1e-5  # in standardised features
_ROWS_A_COMPONENT = 40
TAIL_DEGREES = 8.0
BEYOND_RANGE = 5.0  # logits lost for each half range


class Lesson(NamedTuple):
    """Standardised real rows, and their classes."""

    x: Floats
    y: NDArray[np.int64]
    seed: int
    progress: Progress


class Detector(ABC):
    """All that it has learnt is in `parts`, as arrays or estimators, which a model file keeps."""

    def __init__(self) -> None:
        self.parts: dict[str, Any] = {}

    @abstractmethod
    def learn(self, lesson: Lesson) -> Mapping[str, Any]:
        """Return the parts."""

    @abstractmethod
    def score(self, x: Floats) -> Floats:
        """Return how real each standardised row looks, on any scale."""

    def restore(self, parts: Mapping[str, Any]) -> None:
        self.parts = dict(parts)


class Adversarial(Detector):
    """The discriminator of an unconditional GAN. Its score is the logit of D(x)."""

    def __init__(self, game: GanSettings) -> None:
        super().__init__()
        self.game = game

    def learn(self, lesson: Lesson) -> Mapping[str, Any]:
        import torch

        from ..training.loop import seeded
        from .adversarial import Players, play

        x, game = lesson.x, self.game
        centre = np.median(x, axis=0)
        spread = 2 * np.median(np.abs(x - centre), axis=0).clip(1e-3)
        low, high = np.arcsinh((np.stack([x.min(0), x.max(0)]) - centre) / spread)
        ends = (high + low) / 2, (high - low).clip(1e-6) / 2
        self.parts = {"range": np.stack([centre, spread, *ends])}
        rows, one_class = torch.from_numpy(self._ranged(x)), torch.zeros(len(x), dtype=torch.long)
        with seeded(lesson.seed):
            players = Players.new(x.shape[1], 1, game, is_bounded=True)
            network = play(players, rows, one_class, game, lesson.progress).discriminator
        return self.parts | {name: part.numpy() for name, part in network.state_dict().items()}

    def _ranged(self, x: Floats) -> NDArray[np.float32]:
        """Map the training rows to -1..1, so that a few transients do not take up the range."""
        centre, spread, middle, half = self.parts["range"]
        return np.asarray((np.arcsinh((x - centre) / spread) - middle) / half, np.float32)

    def restore(self, parts: Mapping[str, Any]) -> None:
        super().restore(parts)
        shape = parts["range"].shape[1:]
        if NODES not in parts:
            from ..core.tracing import traced

            self.parts |= traced(self.network(), shape).parts()
        self._graph = Graph.from_parts(self.parts, self.parts, shape, 1)

    def network(self) -> Any:
        """Return the discriminator in torch."""
        from ..training.loop import module_with
        from .adversarial import Verdicts

        weights = {name: x for name, x in self.parts.items() if name.startswith(("hidden", "out"))}
        return module_with(lambda: Verdicts(self.parts["range"].shape[1], 1, self.game), weights)

    def score(self, x: Floats) -> Floats:
        """No generated row lies beyond the range, so D has learnt nothing about what does."""
        rows = self._ranged(x)
        inside = rows.clip(-1, 1)
        logit = self._graph(inside)[:, 0]
        return np.asarray(logit - BEYOND_RANGE * np.abs(rows - inside).sum(axis=1), float)


class Mixture(Detector):
    """Up to so many Gaussians for each class. The score is the likeliest one's log-density.

    It is taken with Student's tails, so that a row a little beyond the training rows is not lost.
    """

    def __init__(self, components: int) -> None:
        super().__init__()
        self.components = components

    def learn(self, lesson: Lesson) -> Mapping[str, Any]:
        from ..core.mixtures import fit_mixture

        fits = []
        for label in np.unique(lesson.y):
            rows = lesson.x[lesson.y == label]
            count = min(self.components, len(rows) // _ROWS_A_COMPONENT + 1)
            fits.append(fit_mixture(rows, count, lesson.seed, _LEAST_VARIANCE))
        means, whiteners, weights = (
            np.concatenate([getattr(fit, name) for fit in fits])
            for name in ("means_", "precisions_cholesky_", "weights_")
        )
        return {
            "whiteners": np.concatenate(whiteners, axis=1),
            "centres": np.einsum("kd,kde->ke", means, whiteners),
            "peaks": np.log(weights) + np.linalg.slogdet(whiteners)[1],
        }

    def squared_distances(self, x: Floats) -> Floats:
        centres = self.parts["centres"]
        offsets = (x @ self.parts["whiteners"]).reshape(len(x), *centres.shape) - centres
        return np.asarray(np.einsum("nkd,nkd->nk", offsets, offsets))

    def score(self, x: Floats) -> Floats:
        fall = (TAIL_DEGREES + x.shape[1]) / 2 * np.log1p(self.squared_distances(x) / TAIL_DEGREES)
        return np.asarray((self.parts["peaks"] - fall).max(axis=1))


class Mahalanobis(Mixture):
    """The distance to the nearest class."""

    def __init__(self) -> None:
        super().__init__(components=1)

    def score(self, x: Floats) -> Floats:
        return np.asarray(-np.log1p(self.squared_distances(x).min(axis=1)))


class Estimated(Detector):
    """A scikit-learn estimator that scores samples."""

    def score(self, x: Floats) -> Floats:
        return np.asarray(self.parts["estimator"].score_samples(x))


class Isolation(Estimated):
    """A detector that scores a row by an isolation forest."""

    def learn(self, lesson: Lesson) -> Mapping[str, Any]:
        from sklearn.ensemble import IsolationForest

        rows = min(len(lesson.x), 1024)
        forest = IsolationForest(max_samples=rows, random_state=lesson.seed % 2**32)
        return {"estimator": forest.fit(lesson.x)}


class SupportVectors(Estimated):
    """A detector that scores a row by a one-class support vector machine."""

    def learn(self, lesson: Lesson) -> Mapping[str, Any]:
        from sklearn.svm import OneClassSVM

        return {"estimator": OneClassSVM(nu=0.01, gamma=0.25).fit(lesson.x)}
