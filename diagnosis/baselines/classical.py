"""scikit-learn's classifiers and XGBoost, on a table or on statistics of windows."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from ...twin.core.extras import require_extra
from ...twin.core.progress import Progress
from ...twin.scenario.fields import Positive, Section
from ..core.diagnoser import Diagnoser, Scores
from ..data.spec import Floats32
from .boosted import check_booster
from .summaries import summary_of

if TYPE_CHECKING:
    from ..data.dataset import Dataset

_LEAST_PROBABILITY = 1e-3  # no vote among a few trees or neighbours rules a class out
_NEVER_SEEN = -30.0


class Classical(Diagnoser):
    """A method writes `estimator`. It sees a table's rows, or the statistics of windows."""

    @abstractmethod
    def estimator(self, seed: int, rows: int) -> Any:
        """Return an unfitted classifier."""

    def tabulate(self, x: Floats32) -> Floats32:
        """Double precision, rounded once, gives the same table in any runtime."""
        return x if self.spec.features else summary_of(x, self.spec, np.float64)

    def learn(self, train: "Dataset", validation: "Dataset", seed: int, progress: Progress) -> None:
        self.seen, y = np.unique(train.y, return_inverse=True)
        self.fitted = self.estimator(seed % 2**32, len(y)).fit(self.tabulate(train.x), y)

    def scores(self, table: Floats32) -> Any:
        return np.log(self.fitted.predict_proba(table) + _LEAST_PROBABILITY)

    def logits(self, x: Floats32) -> Scores:
        logits = np.full((len(x), len(self.spec.classes)), _NEVER_SEEN)
        logits[:, self.seen] = self.scores(self.tabulate(x))
        return logits

    def as_module(self) -> Any:
        from .exporting import classical_module, scores_of

        scores = scores_of(self.fitted, _LEAST_PROBABILITY)
        return classical_module(self.spec, scores, self.seen, _NEVER_SEEN)

    def state(self) -> dict[str, Any]:
        return {"estimator": self.fitted, "seen": self.seen}

    def restore(self, state: Mapping[str, Any]) -> None:
        self.fitted, self.seen = state["estimator"], state["seen"]
        self.logits(self.any_row())  # so that parts which do not fit show now

    def any_row(self) -> Floats32:
        return np.random.default_rng(0).standard_normal((1, *self.spec.shape), np.float32)


class DecisionTree(Classical):
    """One decision tree, whose splits are chosen by entropy."""

    name = "tree"

    class Settings(Section):
        """What `--set` can change in this method."""

        depth: int | None = Field(None, ge=1)

    def estimator(self, seed: int, rows: int) -> Any:
        depth = self.settings.depth
        return DecisionTreeClassifier(criterion="entropy", max_depth=depth, random_state=seed)


class RandomForest(Classical):
    """A random forest of decision trees."""

    name = "random_forest"

    class Settings(Section):
        """What `--set` can change in this method."""

        trees: int = Field(200, ge=1)
        depth: int | None = Field(None, ge=1)

    def estimator(self, seed: int, rows: int) -> Any:
        trees, depth = self.settings.trees, self.settings.depth
        return RandomForestClassifier(trees, max_depth=depth, random_state=seed)


class Knn(Classical):
    """The k nearest neighbours in standardised features, which vote by inverse distance."""

    name = "knn"

    class Settings(Section):
        """What `--set` can change in this method."""

        neighbours: int = Field(5, ge=1)

    def estimator(self, seed: int, rows: int) -> Any:
        neighbours = min(self.settings.neighbours, rows)
        voter = KNeighborsClassifier(neighbours, weights="distance", algorithm="brute")
        return make_pipeline(StandardScaler(), voter)


class Svm(Classical):
    """A support vector machine with a Gaussian kernel, on standardised features."""

    name = "svm"

    class Settings(Section):
        """What `--set` can change in this method."""

        c: Positive = 100.0
        gamma: Positive | None = None  # by default, one over the number of features

    def estimator(self, seed: int, rows: int) -> Any:
        machine = SVC(C=self.settings.c, gamma=self.settings.gamma or "scale")
        return make_pipeline(StandardScaler(), machine)

    def scores(self, table: Floats32) -> Any:
        """Margins, which the temperature then calibrates."""
        margins = self.fitted.decision_function(table)
        return np.column_stack([-margins, margins]) if margins.ndim == 1 else margins


class XgBoost(Classical):
    """Gradient-boosted trees. It needs the extra `xgboost`."""

    name = "xgboost"

    class Settings(Section):
        """What `--set` can change in this method."""

        trees: int = Field(100, ge=1)
        depth: int = Field(5, ge=1)
        learning_rate: Positive = 0.2

    def estimator(self, seed: int, rows: int) -> Any:
        require_extra("xgboost", "the method xgboost")
        from xgboost import XGBClassifier

        return XGBClassifier(
            n_estimators=self.settings.trees,
            max_depth=self.settings.depth,
            learning_rate=self.settings.learning_rate,
            colsample_bytree=0.5,
            max_bin=64,
            random_state=seed,
        )

    def state(self) -> dict[str, Any]:
        trees = np.frombuffer(self.fitted.get_booster().save_raw("ubj"), np.uint8)
        return {"trees": trees, "seen": self.seen}

    def restore(self, state: Mapping[str, Any]) -> None:
        self.fitted, self.seen = self.estimator(0, 0), state["seen"]
        width = self.tabulate(self.any_row()).shape[1]
        check_booster(state["trees"].tobytes(), width, len(self.seen))
        self.fitted.load_model(bytearray(state["trees"]))
        self.logits(self.any_row())
